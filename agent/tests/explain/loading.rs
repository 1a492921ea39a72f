//! A command that runs alone runs under `explain`, whatever its libraries need of the loader.

use super::*;

/// The program prints what a restart could change.
const SHOW: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/prctl.h>
    char *get(void);
    int main(int count, char **words) {
        char name[16], line[80];
        prctl(PR_GET_NAME, name);
        printf("%s %s", name, fgets(line, sizeof line, stdin));
        while (*words) printf("[%s]", *words++);
        fflush(stdout);
        return *get() + system("./small-stack && ./program init");
    }"#;

/// Static TLS is taken out of each thread's stack, so a large reserve would make this fail.
const SMALL_STACK: &str = r#"
    #include <limits.h>
    #include <pthread.h>
    static void *work(void *unused) { volatile char used[5000]; used[0] = 0; return unused; }
    int main() {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
        return pthread_create(&thread, &small, work, 0) || pthread_join(thread, 0);
    }"#;

fn library(machine: &Machine, name: &str, source: &str, model: &str) {
    let flags = ["-shared", "-fPIC", &format!("-ftls-model={model}")];
    build(machine, &format!("lib/lib{name}.so"), source, &flags);
}

/// Checks that `script` works alone, and prints the same under `explain`. Gives the summary.
#[track_caller]
fn same_as_alone(machine: &Machine, script: &str) -> Value {
    let alone = machine.shell(script);
    let (ran, summary) = explain_words(machine, &["bash", "-c", script]);
    assert_eq!(ran.ended(0).stdout, alone.ended(0).stdout);
    summary
}

#[test]
fn each_sanitizers_program_runs_and_is_traced() {
    let machine = machine();
    for sanitizer in ["thread", "address", "leak", "undefined"] {
        let flag = format!("-fsanitize={sanitizer}");
        build(&machine, "checked", include_str!("program.c"), &[&flag]);
        // Older sanitizers crash by themselves under a recent kernel's address randomisation.
        let summary = same_as_alone(&machine, "setarch -R ./checked init retain launch");
        assert_eq!(summary["outcome"], "kernel_launched", "{sanitizer}");
    }
}

#[test]
fn libraries_with_much_thread_local_storage_load_and_their_children_are_unaffected() {
    let machine = machine();
    build(&machine, "small-stack", SMALL_STACK, &[]);
    for bytes in [2_000, 4_000, 5_000, 50_000, 5_000_000] {
        for name in ["get", "second"] {
            let source =
                format!("static __thread char big[{bytes}]; char *{name}(void) {{ return big; }}");
            library(&machine, name, &source, "initial-exec");
        }
        build(
            &machine,
            "user",
            SHOW,
            &["-Llib", "-Wl,--no-as-needed", "-lget", "-lsecond"],
        );
        let script = "ln -sf user link; printf '#!./user -x' >script; chmod +x script
            for name in ./link ./script; do echo input | $name 'a b' '' || exit; done
            echo input | $(ldd user | grep -o '/[^ ]*ld-[^ ]*' | tail -1) --library-path lib ./user a";
        let summary = same_as_alone(&machine, script);
        assert_eq!(items(&summary["processes"]).len(), 3, "{bytes}");
    }
}

#[test]
fn storage_that_only_the_executable_makes_static_gets_room() {
    let machine = machine();
    library(
        &machine,
        "big",
        "__thread char big[100000];",
        "global-dynamic",
    );
    let source = "extern __thread char big[]; int main() { return *big; }";
    build(&machine, "user", source, &["-Llib", "-lbig"]);
    same_as_alone(&machine, "./user");
}

#[test]
fn a_program_that_cannot_run_beside_the_tracer_runs_without_it() {
    let machine = machine();
    let aligned = "static __thread _Alignas(4096) char big[8]; char *get(void) { return big; }";
    library(&machine, "aligned", aligned, "initial-exec");
    let allocator = "void *__libc_malloc(unsigned long); __thread long calls;
        void *malloc(unsigned long size) { calls++; return __libc_malloc(size); }";
    library(&machine, "allocator", allocator, "global-dynamic");
    for name in ["aligned", "allocator"] {
        let summary = same_as_alone(&machine, &format!("LD_PRELOAD=lib{name}.so {START}"));
        assert_eq!(summary["outcome"], "not_traced", "{name}");
    }
}

#[test]
fn a_limit_on_file_sizes_costs_only_the_trace() {
    let script = "ulimit -f 1000; exec $0 explain sh -c 'sleep 0.2; exit 7'";
    Machine::new().shell(script).ended(7);
}
