// The tracer's file is also a program, which src/trace/linux/witness.rs starts and describes.

#include <signal.h>

#include "system.h"

// A sender that signals processes one by one, as systemd does, may not have come to this one yet.
static const struct timespec PATIENCE = {.tv_nsec = 20000000};

void _start(void);

// All signals are blocked. For each signal's number on standard input, it takes that signal and
// answers with the sender's pid, or with -1 if none has come.
#if defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    static siginfo_t info;
    static int32_t number;
    while (system_call(SYS_read, 0, (word)&number, sizeof number, 0, 0) == sizeof number) {
        uint64_t set = (uint64_t)1 << (number - 1);
        long taken = system_call(SYS_rt_sigtimedwait, (word)&set, (word)&info, (word)&PATIENCE,
                                 sizeof set, 0);
        int32_t sender = taken > 0 ? info.si_pid : -1;
        system_call(SYS_write, 0, (word)&sender, sizeof sender, 0, 0);
    }
    system_call(SYS_exit_group, 0, 0, 0, 0, 0);
}
