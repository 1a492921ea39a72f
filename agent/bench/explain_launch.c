// Prints the median cost of one cuLaunchKernel in nanoseconds, for explain_overhead.py. It finds
// its functions as the CUDA runtime does, and needs no toolkit.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A batch is too short to fill the launch queue, so the GPU's pace stays out of the figure.
// Processes differ more than batches do, so a run is brief and the time goes into more runs.
enum { BATCHES = 101, LAUNCHES = 200 };

static const char PTX[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry empty() { ret; }\n";

typedef int Function();
static int (*resolve)(const char *, Function **, int, unsigned long);

static Function *find(const char *name) {
    Function *function = NULL;
    if (resolve(name, &function, 11040, 0))
        exit(2);
    return function;
}

static void check(int error) {
    if (error) {
        fprintf(stderr, "CUDA error %d\n", error);
        exit(1);
    }
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *kernel;
    if (!driver || !(resolve = dlsym(driver, "cuGetProcAddress")))
        return 2;
    Function *launch = find("cuLaunchKernel"), *wait = dlsym(driver, "cuCtxSynchronize");
    check(find("cuInit")(0));
    check(find("cuDevicePrimaryCtxRetain")(&context, 0));
    check(((Function *)dlsym(driver, "cuCtxSetCurrent"))(context));
    check(((Function *)dlsym(driver, "cuModuleLoadData"))(&module, PTX));
    check(((Function *)dlsym(driver, "cuModuleGetFunction"))(&kernel, module, "empty"));
    double each[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_ns();
        for (int n = 0; n < LAUNCHES; n++)
            check(launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        each[batch] = (now_ns() - start) / LAUNCHES;
        check(wait());
    }
    qsort(each, BATCHES, sizeof *each, ascending);
    printf("%.1f\n", each[BATCHES / 2]);
}
