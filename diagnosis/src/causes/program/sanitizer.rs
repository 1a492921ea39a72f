use firstcall_report::cuda_error as code;

use crate::causes::prelude::*;

pub(crate) static CAUSE: Cause = Cause {
    id: "sanitizer",
    name: "AddressSanitizer holds CUDA's address range",
    clause: "AddressSanitizer protects the address range that CUDA needs",
    class: Class::Local,
    mechanism: "AddressSanitizer forbids a gap in the address space, and CUDA reserves part of \
        that gap as it starts. It then gives error 2.",
    symptoms: &[
        "out of memory at the first call, with -fsanitize=address",
        "CUDA does not start under ASan",
    ],
    errors: Errors {
        usually: &[],
        often: &[Cuda(2)],
        sometimes: &[],
    },
    detection: "`firstcall explain -- COMMAND` sees error 2 in a program that has loaded libasan.",
    checks: &[Check::BY_EXPLAINING],
    fix: "Leave the gap unprotected, with protect_shadow_gap=0 in ASAN_OPTIONS.",
    needs: Needs::Nothing,
    guides: &[],
    trade_off: None,
    undo: None,
    example: Some("facebook/openzl#903"),
    rules: &[&OfProgram(Stage::Start(Layer::Memory), find)],
};

fn find(program: &Program) -> Option<Finding> {
    if !program.error_is(&[code::OUT_OF_MEMORY]) || !program.trace()?.has_loaded("libasan") {
        return None;
    }
    let fix = Fix::in_shell(CAUSE.fix, Line::unprotect_shadow_gap());
    Some(Finding::suspected(&CAUSE, "The program has loaded libasan.").with_fix(fix))
}
