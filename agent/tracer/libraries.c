#include "libraries.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "calls.h"

// The address range of each library's constants, from its start to its dynamic section. Entries are
// never reused, so other threads can read them while the loader adds more.
static struct extent {
    word start, end;
    char name[48];
} extents[2048];
static word extent_count;

// The program and its C library. Neither is ever unloaded.
static const struct link_map *executable, *libc;

void libraries_add(const struct link_map *library, const char *name) {
    if (!executable && !*library->l_name)
        executable = library;
    else if (!libc && strip_prefix(name, "libc.so"))
        libc = library;
    if (extent_count == sizeof extents / sizeof *extents)
        return;
    struct extent *extent = &extents[extent_count];
    extent->start = library->l_addr;
    extent->end = (word)library->l_ld;
    for (word n = 0; name[n] && n + 1 < sizeof extent->name; n++)
        extent->name[n] = name[n];
    __atomic_store_n(&extent_count, extent_count + 1, __ATOMIC_RELEASE);
}

void libraries_remove(const struct link_map *library) {
    for (word n = 0; n < extent_count; n++)
        if (extents[n].end == (word)library->l_ld)
            __atomic_store_n(&extents[n].end, 0, __ATOMIC_RELAXED);
}

const char *libraries_owner(const void *image) {
    // The runtime passes a __fatBinC_Wrapper_t (fatbinary_section.h): a magic number, a version,
    // and the image's address.
    if (image && strip_prefix(image, "\xb1\x43\x62\x46"))
        image = ((const void *const *)image)[1];
    for (word n = 0; image && n < __atomic_load_n(&extent_count, __ATOMIC_ACQUIRE); n++)
        if (extents[n].start <= (word)image &&
            (word)image < __atomic_load_n(&extents[n].end, __ATOMIC_RELAXED))
            return extents[n].name;
    return 0;
}

word libraries_number(const struct link_map *library, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

void *libraries_table(const struct link_map *library, Elf64_Sxword tag) {
    // glibc has made these absolute, unless the section is read-only.
    word address = libraries_number(library, tag);
    return (void *)(address && address < library->l_addr ? address + library->l_addr : address);
}

// ELF states the number of symbols only through its hash tables.
static word symbol_count(const struct link_map *library) {
    const uint32_t *table = libraries_table(library, DT_HASH);
    if (table)
        return table[1];
    if (!(table = libraries_table(library, DT_GNU_HASH)))
        return 0;
    const uint32_t *buckets = table + 4 + 2 * (word)table[2], *chains = buckets + table[0];
    word last = 0;
    for (word n = 0; n < table[0]; n++)
        last = buckets[n] > last ? buckets[n] : last;
    if (last < table[1])
        return 0;
    while (!(chains[last - table[1]] & 1))
        last++;
    return last + 1;
}

void *libraries_symbol(const struct link_map *library, int type, const char *name) {
    const Elf64_Sym *symbols = library ? libraries_table(library, DT_SYMTAB) : 0;
    const char *names = library ? libraries_table(library, DT_STRTAB) : 0;
    for (word n = symbols && names ? symbol_count(library) : 0; n--;) {
        if (ELF64_ST_TYPE(symbols[n].st_info) != type || symbols[n].st_shndx == SHN_UNDEF)
            continue;
        const char *rest = strip_prefix(names + symbols[n].st_name, name);
        if (rest && !*rest)
            return (void *)(library->l_addr + symbols[n].st_value);
    }
    return 0;
}

char ***libraries_environ(void) {
    // An executable that names the variable may hold a copy, which the C library then uses too.
    void *copy = libraries_symbol(executable, STT_OBJECT, "__environ");
    return copy ? copy : libraries_symbol(libc, STT_OBJECT, "__environ");
}

void libraries_on_fork(void (*in_child)(void)) {
    // glibc's function behind pthread_atfork. Its last argument ties the handlers to a library that
    // may be unloaded, and the tracer never is.
    int (*add)(void (*)(void), void (*)(void), void (*)(void), void *) =
        libraries_symbol(libc, STT_FUNC, "__register_atfork");
    if (add)
        add(0, 0, in_child, 0);
}

bool libraries_segment(const struct link_map *library, word type, word address,
                       Elf64_Phdr *segment) {
    static Elf64_Ehdr header;
    long file =
        system_call(SYS_openat, (word)AT_FDCWD, (word)library->l_name, O_RDONLY | O_CLOEXEC, 0, 0);
    if (file < 0)
        return false;
    bool found = false;
    if (system_call(SYS_pread64, (word)file, (word)&header, sizeof header, 0, 0) == sizeof header)
        for (word n = 0; n < header.e_phnum && !found; n++) {
            word offset = header.e_phoff + n * sizeof *segment;
            long size =
                system_call(SYS_pread64, (word)file, (word)segment, sizeof *segment, offset, 0);
            found = size == sizeof *segment && segment->p_type == type &&
                    (!address || address - library->l_addr - segment->p_vaddr < segment->p_memsz);
        }
    system_call(SYS_close, (word)file, 0, 0, 0, 0);
    return found;
}

// Calls mprotect without knowing the page size: it tries each size until the start is aligned.
static bool protect(word start, word end, word rights) {
    for (word page = 4096; page <= 65536; page *= 4)
        if (!system_call(SYS_mprotect, start & -page, end - (start & -page), rights, 0, 0))
            return true;
    return false;
}

bool libraries_redirect(const struct link_map *library) {
    static Elf64_Phdr segment;
    Elf64_Sym *first = libraries_table(library, DT_SYMTAB);
    const char *names = libraries_table(library, DT_STRTAB);
    if (!first || !names || !libraries_segment(library, PT_LOAD, (word)first, &segment))
        return false;
    Elf64_Sym *end = first + symbol_count(library);
    word rights = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                  (segment.p_flags & PF_X ? PROT_EXEC : 0);
    // The mapping is private, so the file and other processes are not affected. The old rights are
    // requested too, so that a security policy that would refuse to restore them fails now.
    if (first == end || !protect((word)first, (word)end, rights | PROT_WRITE))
        return false;
    for (Elf64_Sym *symbol = first; symbol < end; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF) {
            word address = library->l_addr + symbol->st_value;
            calls_note(names + symbol->st_name, address);
            symbol->st_value = calls_wrap(names + symbol->st_name, address) - library->l_addr;
        }
    protect((word)first, (word)end, rights);
    return true;
}
