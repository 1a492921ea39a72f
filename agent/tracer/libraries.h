// The libraries that the loader has mapped.
#pragma once

#include <link.h>

#include "system.h"

// The loader calls these two under its own lock.
void libraries_add(const struct link_map *library, const char *name);
void libraries_remove(const struct link_map *library);

// An entry of the dynamic section, as a number or as an address. It is 0 if there is none.
word libraries_number(const struct link_map *library, Elf64_Sxword tag);
void *libraries_table(const struct link_map *library, Elf64_Sxword tag);

// The address of the symbol `name` of `type`, such as STT_FUNC, or null.
void *libraries_symbol(const struct link_map *library, int type, const char *name);

// Reads the file's first program header of `type` that holds `address`, which is 0 for any.
bool libraries_segment(const struct link_map *library, word type, word address,
                       Elf64_Phdr *segment);

// The name of the file that holds a module's image, or null for one that was made in memory.
const char *libraries_owner(const void *image);

// The address of the program's `environ`, or null if it was not found.
char ***libraries_environ(void);

// Has the program's C library call `in_child` in the child of each later fork.
void libraries_on_fork(void (*in_child)(void));

// Points the library's symbols at their wrappers, before anything has been bound to them. That
// catches every kind of reference on every glibc. la_symbind64 would miss code built with
// -fno-plt, and before glibc 2.35 whatever is opened with RTLD_NOW, as Python's modules are.
bool libraries_redirect(const struct link_map *library);
