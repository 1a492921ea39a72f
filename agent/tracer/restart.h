// Starts this process's program again, before any of its code has run.
#pragma once

#include "system.h"

// Takes the program's arguments. After a restart, it hides the traces of that from the program.
void restart_prepare(int count, char **variables);
bool restart_has_happened(void);

// These return only if they fail, as without /proc.
void restart_with_spare_tls(word bytes);
void restart_untraced(void);
