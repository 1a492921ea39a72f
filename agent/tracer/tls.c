#include "tls.h"

#include "libraries.h"
#include "log.h"
#include "restart.h"

// The relocation for a variable in static TLS, and a bound on glibc's own part of that block.
#if defined(__x86_64__)
enum { STATIC_RELOCATION = R_X86_64_TPOFF64, CONTROL_BLOCK = 2560 };
#else
enum { STATIC_RELOCATION = R_AARCH64_TLS_TPREL, CONTROL_BLOCK = 256 };
#endif

// What glibc keeps by default for libraries that are opened later.
static const word USUAL_SURPLUS = 1664;

static bool starting;
// The bytes of static TLS that the executable has, that libraries can have, and that they need.
static word executable_bytes, room, needed;
static word largest_alignment;

// The variables that the files so far expect in another library's static TLS.
static const char *imports[64];
static word import_count;

void tls_start(char **variables) {
    while (*variables)
        variables++;
    // The auxiliary vector follows the environment.
    const Elf64_Phdr *segments = 0;
    word count = 0;
    for (const Elf64_auxv_t *entry = (void *)(variables + 1); entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PHDR)
            segments = (const Elf64_Phdr *)entry->a_un.a_val;
        else if (entry->a_type == AT_PHNUM)
            count = entry->a_un.a_val;
    for (word n = 0; segments && n < count; n++)
        if (segments[n].p_type == PT_TLS)
            executable_bytes = segments[n].p_memsz;
    starting = true;
}

void tls_finish(void) { starting = false; }

static void measure_room(const struct link_map *loader) {
    void (*ask)(word *, word *) = libraries_symbol(loader, STT_FUNC, "_dl_get_tls_static_info");
    if (!ask)
        return;
    ask(&room, &largest_alignment);
    room -= executable_bytes + CONTROL_BLOCK;
}

// Whether the library's TLS must be static. Also notes the variables that it imports.
static bool must_be_static(const struct link_map *library) {
    const Elf64_Rela *relocations = libraries_table(library, DT_RELA);
    const Elf64_Sym *symbols = libraries_table(library, DT_SYMTAB);
    const char *names = libraries_table(library, DT_STRTAB);
    word count = libraries_number(library, DT_RELASZ) / sizeof *relocations;
    bool is_static = false;
    // The relative relocations come first, and are the most.
    for (word n = libraries_number(library, DT_RELACOUNT); n < count; n++) {
        if (ELF64_R_TYPE(relocations[n].r_info) != STATIC_RELOCATION)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[n].r_info)];
        if (symbol == symbols || symbol->st_shndx != SHN_UNDEF)
            is_static = true;
        else if (import_count < sizeof imports / sizeof *imports)
            imports[import_count++] = names + symbol->st_name;
    }
    return is_static;
}

static bool defines_an_import(const struct link_map *library) {
    for (word n = 0; n < import_count; n++)
        if (libraries_symbol(library, STT_TLS, imports[n]))
            return true;
    return false;
}

static void go_untraced(const char *library) {
    if (log_is_open())
        log_fact(UNTRACEABLE, library, 0);
    restart_untraced();
}

void tls_add(const struct link_map *library, const char *name) {
    static Elf64_Phdr segment;
    if (!starting)
        return;
    // The loader is announced before any library.
    if (!room && *library->l_name && strip_prefix(name, "ld"))
        measure_room(library);
    bool is_static = must_be_static(library);
    if (!room || !libraries_segment(library, PT_TLS, 0, &segment))
        return;
    if (!is_static && !defines_an_import(library)) {
        // Such TLS now comes from malloc, which this library's malloc would call without end.
        if (libraries_symbol(library, STT_FUNC, "malloc"))
            go_untraced(name);
        return;
    }
    needed += segment.p_memsz + segment.p_align;
    // A glibc without the tunable, as most before 2.32, has only the usual surplus.
    bool has_spare = room > 2 * USUAL_SURPLUS;
    if (segment.p_align > largest_alignment)
        go_untraced(name);
    else if (needed <= (has_spare ? room - USUAL_SURPLUS : room))
        return;
    else if (restart_has_happened() && !has_spare)
        go_untraced(name);
    else
        restart_with_spare_tls(room + needed + USUAL_SURPLUS);
}
