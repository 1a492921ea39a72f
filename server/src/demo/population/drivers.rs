//! Invented driver releases, and the regressions planted in them.

use firstcall_report::Platform;

use std::ops::Range;

const BRANCHES: [usize; 6] = [570, 575, 580, 590, 595, 610];
const JETSON_RELEASES: [&str; 2] = ["540.7.0", "540.8.0"];

/// The kinds of work that a planted regression slows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    Init,
    SynchronousCall,
    Jit,
}

struct PlantedRegression {
    work: Work,
    factor: f64,
    platforms: &'static [Platform],
    /// Indices into [`BRANCHES`].
    branches: Range<usize>,
}

const PLANTED: &[PlantedRegression] = &[
    // Start-up gets slow, and is mended two branches later.
    PlantedRegression {
        work: Work::Init,
        factor: 3.2,
        platforms: &[Platform::Linux],
        branches: 2..4,
    },
    // Each call that waits for the GPU costs more, which shows most in LU.
    PlantedRegression {
        work: Work::SynchronousCall,
        factor: 2.6,
        platforms: &[Platform::Windows, Platform::Wsl2],
        branches: 3..4,
    },
    // Not fixed yet.
    PlantedRegression {
        work: Work::Jit,
        factor: 1.4,
        platforms: &[Platform::Linux, Platform::Windows],
        branches: 5..6,
    },
];

#[derive(Clone, Debug)]
pub(super) struct Release {
    pub(super) version: String,
    platform: Platform,
    branch: usize,
}

impl Release {
    /// The newest of `releases` when `progress` (0 to 1) of the history has passed.
    pub(super) fn at(progress: f64, releases: usize, platform: Platform) -> Self {
        let newest = |count: usize| ((progress * count as f64) as usize).min(count - 1);
        let number = newest(releases);
        let branch = number * BRANCHES.len() / releases;
        let major = BRANCHES[branch];
        let minor = 13 + number;
        let version = match platform {
            Platform::Linux | Platform::Gvisor => {
                format!("{major}.{}.{:02}", 200 + minor, 1 + number * 4 % 9)
            }
            Platform::Windows | Platform::Wsl2 | Platform::Wsl1 => format!("{}.{minor}", major + 4),
            Platform::Jetson => JETSON_RELEASES[newest(JETSON_RELEASES.len())].to_owned(),
        };
        Self {
            version,
            platform,
            branch,
        }
    }

    /// How many times longer than usual `work` takes on this release.
    pub(super) fn cost_of(&self, work: Work) -> f64 {
        let planted = PLANTED.iter().filter(|regression| {
            regression.work == work
                && regression.platforms.contains(&self.platform)
                && regression.branches.contains(&self.branch)
        });
        planted.map(|regression| regression.factor).product()
    }
}
