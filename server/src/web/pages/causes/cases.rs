//! Five threads on NVIDIA's developer forum, in our words. The figures are their authors'. They are
//! only ever quoted: none is a report, and none enters a comparison.

use firstcall_diagnosis::{Cause, causes};

pub(super) struct Case {
    pub(super) id: &'static str,
    pub(super) title: &'static str,
    pub(super) seen: &'static str,
    pub(super) figures: &'static [(&'static str, &'static str)],
    pub(super) answer: &'static str,
    /// What firstcall does about such a machine.
    pub(super) today: &'static str,
    cause_ids: &'static [&'static str],
}

impl Case {
    pub(super) fn causes(&self) -> Vec<&'static Cause> {
        self.cause_ids
            .iter()
            .filter_map(|id| causes::find(id))
            .collect()
    }
}

pub(super) static CASES: [Case; 5] = [
    Case {
        id: "slow-generation",
        title: "A new generation started ten times slower",
        seen: "On RHEL 5 with CUDA 3.0, starting the runtime took about a second and a half on every \
            Fermi card, and a tenth of that or less on older ones. A later driver, 270.26, brought \
            a delay of 4 s in device allocation.",
        figures: &[
            ("Seven older cards, driver 195.36.31", "0.05 to 0.15 s"),
            ("GTX 460, driver 195.36.31", "1.55 s"),
            ("GT 420, driver 260.19.44", "1.49 s"),
            ("GTX 580, driver 260.19.44", "1.43 s"),
            ("GTX 580 with CUDA 3.2", "5.5 s"),
        ],
        answer: "A driver bug, fixed in 270.41.06. Keeping the driver loaded, the stock advice, made \
            no difference.",
        today: "When persistence mode and a holder process explain nothing, firstcall points at the \
            driver, and this site says which release does better on the card.",
        cause_ids: &["slow-driver"],
    },
    Case {
        id: "thirteen-seconds",
        title: "Thirteen seconds on Linux, 0.3 on Windows",
        seen: "A GTX 980 Ti kept a processor core fully busy during its first call. A second card \
            showed in `lspci`, but not in `nvidia-smi`.",
        figures: &[
            ("First call, Ubuntu 14.10, driver 352.21", "13.37 s"),
            ("Second call, the same system", "3 µs"),
            ("First call, Windows 8.1, driver 353.30", "0.287 s"),
        ],
        answer: "nouveau was still loaded. Persistence mode did not help.",
        today: "firstcall looks for nouveau, and counts the cards at each step from the PCI bus to CUDA.",
        cause_ids: &["nouveau", "missing-card"],
    },
    Case {
        id: "stall",
        title: "Creating a context froze other work",
        seen: "While one context was created, other GPU work stood still. All four scheduling flags \
            behaved alike, and a sleep in place of the creation caused no stall.",
        figures: &[
            (
                "The same process, GTX 1050 Ti, Windows 10, driver 398.36",
                "200 to 250 ms",
            ),
            ("Other processes, GTX 1050 and GTX 1070", "200 to 250 ms"),
            ("GTX 970", "no stall"),
        ],
        answer: "It was never explained. The Multi-Process Service avoided it, up to its limit at the \
            time of 16 clients.",
        today: "firstcall times the longest pause of other work while a context is created, with a \
            sleep as the control.",
        cause_ids: &["context-stall", "driver-model"],
    },
    Case {
        id: "driver-regression",
        title: "A driver update made LU five times slower",
        seen: "An unblocked LU factorisation through cuBLAS, at N = 2000 on a GTX 260, slowed down \
            from driver 197.47 to 258.96. The toolkit's version made no difference.",
        figures: &[
            ("The whole, on Windows 7", "from 3,535 to 17,320 ms"),
            (
                "Its pivot searches (cublasIdamax)",
                "from 3,171 to 10,783 ms",
            ),
            (
                "Its one-element downloads (cublasGetVector)",
                "from 247 to 6,426 ms",
            ),
            ("The whole, on Windows XP", "from 2,481 to 3,169 ms"),
        ],
        answer: "The driver's cost for each synchronous call had grown. Going back to the old driver \
            restored the speed.",
        today: "firstcall runs the same factorisation, and this site compares each driver with the \
            one before it.",
        cause_ids: &["slow-driver", "driver-model"],
    },
    Case {
        id: "nothing-wrong",
        title: "Nothing was wrong",
        seen: "A program's first call took over a hundred times as long as those after it.",
        figures: &[("First call", "88.8 ms"), ("Later calls", "0.55 ms")],
        answer: "That is the normal cost of start-up. To keep it out of a timing, call `cudaFree(0)` \
            and run each kernel once before you start the clock.",
        today: "firstcall tells a healthy machine that it is healthy.",
        cause_ids: &[],
    },
];

#[test]
fn every_cause_of_a_case_exists() {
    for case in &CASES {
        assert_eq!(case.causes().len(), case.cause_ids.len(), "{}", case.id);
    }
}
