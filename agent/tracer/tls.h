// Room for the thread-local storage (TLS) of the libraries that a program is linked to.
//
// Under LD_AUDIT, glibc sizes static TLS before it has seen them, so one that needs much of it
// (ThreadSanitizer: 767 KiB) would fail to load. A large reserve for every program is no answer,
// because it is taken out of each thread's stack. So a program that needs more is started again
// with as much as it needs, or else without the tracer.
#pragma once

#include <link.h>

#include "system.h"

void tls_start(char **variables);

// Does not return if the program must start again.
void tls_add(const struct link_map *library, const char *name);

// The libraries of the start are all loaded. Later ones get what is left, as without the tracer.
void tls_finish(void);
