// The log: a file that every traced process maps. It needs no descriptor and no flush, so it
// survives forks, closed descriptors and SIGKILL. src/trace/linux/log.rs reads this layout.
#pragma once

#include "system.h"
#include "threads.h"

enum { HOOK_LIMIT = 128 };

enum kind {
    UNWRITTEN,
    // Facts.
    PROGRAM,       // a process has begun to run the program `detail`
    DRIVER_SOUGHT, // the loader was asked for libcuda
    DRIVER_LOADED, // and took the file `detail`
    SETTING,       // `detail` is NAME=VALUE, or empty at the start of a list of them
    LOADING_MODE,  // `output` is a CUmoduleLoadingMode
    UNTRACEABLE,   // the library `detail` could not be redirected, or cannot run with the tracer
    // Calls.
    INIT,
    PRIMARY_CONTEXT, // `input` is the device
    CONTEXT,         // likewise
    LOAD,
    LOOKUP,
    LAUNCH, // `output` is the device plus 1, or 0 if that is unknown
    JIT,
    COMPILE,
    ALLOCATION,
    // More facts.
    LIBRARY_SOUGHT, // the loader was asked for the GPU library `detail`
    LIBRARY_LOADED, // it has mapped the one at the path `detail`
    DRIVER_VERSION, // `output` is what cuDriverGetVersion gave
    FORKED,         // this process is a fork of one that had called cuInit
};

struct record {
    uint64_t start_ns;
    uint64_t end_ns; // 0 until the call returns
    uint64_t output; // the handle that the call gave
    uint64_t input;  // the handle that it was given
    uint32_t pid;
    uint32_t thread;
    uint32_t program; // the index of this process's PROGRAM record, which a fork inherits
    int32_t result;
    uint32_t kind;  // written last
    char text[108]; // the function's name and then a detail, each ending in a zero byte
};

void log_open(const char *path, const char *program);
bool log_is_open(void);
struct thread *log_threads(void);
// Tells the agent which function a number in the table of threads stands for.
void log_hook(hook_number number, const char *function);
// Null when the log is full.
struct record *log_begin(enum kind kind, const char *function, const char *detail, word input);
void log_end(struct record *record, int32_t result, word output);
void log_withdraw(struct record *record);
void log_fact(enum kind kind, const char *detail, word value);
// A fact whose detail is a path. Of a long one, the end is kept.
void log_path(enum kind kind, const char *path);
// The CUDA variables among `variables`, which may be null.
void log_settings(char **variables);
// Under --until-first-kernel, keeps this thread from going on until the agent has ended it.
void log_first_kernel(void);
