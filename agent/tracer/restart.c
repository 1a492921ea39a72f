#include "restart.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

// A restart adds two variables at the end: the tunable, and this one with the process's name.
static const char RESTARTED[] = "FIRSTCALL_RESTARTED=";
static const char TUNABLE[] = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=";

// Linux allows 6 MiB for the arguments, the environment and the pointers to them.
static const word MOST_BYTES = 8 << 20;

static int argument_count;
static char **environment;
static bool restarted;

void restart_prepare(int count, char **variables) {
    argument_count = count;
    environment = variables;
    char **end = variables;
    while (*end)
        end++;
    const char *name = end - variables >= 2 ? strip_prefix(end[-1], RESTARTED) : 0;
    if (!name || !*name)
        return;
    restarted = true;
    system_call(SYS_prctl, PR_SET_NAME, (word)name, 0, 0, 0);
    // Children must not inherit the reserve. The list cannot get shorter, because some runtimes
    // look for the auxiliary vector at its end.
    end[-1] = end[-2] = (char *)RESTARTED;
}

bool restart_has_happened(void) { return restarted; }

// Gives the number of bytes, or 0 if they cannot be read.
static word read_command_line(char *text) {
    long file = system_call(SYS_openat, (word)AT_FDCWD, (word) "/proc/self/cmdline",
                            O_RDONLY | O_CLOEXEC, 0, 0);
    word length = 0;
    long got;
    while ((got = system_call(SYS_read, (word)file, (word)text + length, MOST_BYTES - length, 0,
                              0)) > 0)
        length += (word)got;
    system_call(SYS_close, (word)file, 0, 0, 0, 0);
    return got ? 0 : length;
}

// With a null `tunable`, the tracer is left out. `text` has room for two times MOST_BYTES.
static void execute(char *text, char *tunable, char *mark) {
    static char program[4096];
    // The arguments of main lack the loader's own, where that was run as a command.
    word length = read_command_line(text);
    char **arguments = (char **)(text + MOST_BYTES), **next = arguments;
    for (word n = 0; n < length; n++)
        if (!n || !text[n - 1])
            *next++ = text + n;
    // Before Linux 4.2, a long command line is cut off.
    if (!length || text[length - 1] || next - arguments < argument_count)
        return;
    char **variables = ++next;
    for (char **variable = environment; *variable; variable++)
        if (!strip_prefix(*variable, RESTARTED) &&
            (tunable || !strip_prefix(*variable, "LD_AUDIT=")))
            *next++ = *variable;
    next[0] = tunable;
    next[1] = mark;
    if (system_call(SYS_readlinkat, (word)AT_FDCWD, (word) "/proc/self/exe", (word)program,
                    sizeof program - 1, 0) > 0)
        system_call(SYS_execve, (word)program, (word)arguments, (word)variables, 0, 0);
}

static void restart(char *tunable, char *mark) {
    long memory = system_call(SYS_mmap, 0, 2 * MOST_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, (word)-1);
    if (memory < 0)
        return;
    execute((char *)memory, tunable, mark);
    system_call(SYS_munmap, (word)memory, 2 * MOST_BYTES, 0, 0, 0);
}

// Gives the end of the copy.
static char *copy(char *to, const char *text) {
    while (*text)
        *to++ = *text++;
    return to;
}

void restart_with_spare_tls(word bytes) {
    static char tunable[sizeof TUNABLE + 20], mark[sizeof RESTARTED + 16];
    char *digit = copy(tunable, TUNABLE);
    for (word rest = bytes; rest; rest /= 10)
        digit++;
    for (word rest = bytes; rest; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    // Without the name, the new process would not know that it has been restarted.
    if (!system_call(SYS_prctl, PR_GET_NAME, (word)copy(mark, RESTARTED), 0, 0, 0))
        restart(tunable, mark);
}

void restart_untraced(void) { restart(0, 0); }
