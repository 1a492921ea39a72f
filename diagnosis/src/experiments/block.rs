//! The block of settings that ends `explain`: whether its runs prove it, and how it is worded.

use firstcall_report::trace::caches::{BYTECODE, CACHES, Cache, DRIVER};
use firstcall_report::trace::{CacheOutcome, SettingsBlock};
use firstcall_report::{Change, Nanos, stats, text};

use super::Remedy;
use crate::evidence::Program;
use crate::{Finding, Impact, Line, Status};

/// One run of each kind settles a difference of this share and size.
const LARGE: (f64, Nanos) = (0.2, Nanos::from_millis(100));
/// A smaller one needs `PAIRS` runs of each kind, and all of one must be quicker than all of the other.
const SMALL: (f64, Nanos) = (0.03, Nanos::from_millis(30));
const PAIRS: usize = 3;
/// A block that takes up to this many times as long as the usual caches does about as well.
const LEVEL: f64 = 1.1;

/// What the runs say of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockGain {
    Untested,
    /// It beats the next start as things are.
    Faster,
    /// It beats a first start. The next start as things are finds the usual caches filled.
    KeepsSpeed,
    /// More runs could tell.
    InDoubt,
    Slower,
    None,
}

impl BlockGain {
    pub fn of(block: &SettingsBlock) -> Self {
        let (with, without) = (&block.with_block_ns[..], &block.unchanged_ns[..]);
        if block.settings.is_empty() {
            return Self::None;
        }
        if with.is_empty() {
            return Self::Untested;
        }
        let is_repeated = with.len().min(without.len()) >= PAIRS;
        let beats = |quick: &[Nanos], slow: &[Nanos]| {
            let (Some(short), Some(long)) = (stats::median(quick), stats::median(slow)) else {
                return false;
            };
            let (share, least) = if is_repeated { SMALL } else { LARGE };
            let saving = long.saturating_sub(short);
            saving >= least
                && saving.as_f64() >= share * long.as_f64()
                && quick.iter().max() < slow.iter().min()
        };
        // The usual caches are at work, and the block does about as well.
        let first = block.first_start_ns.as_slice();
        let is_level = || {
            let both = stats::median(with).zip(stats::median(without));
            both.is_none_or(|(own, usual)| {
                beats(without, first) && own.as_f64() <= LEVEL * (usual + LARGE.1).as_f64()
            })
        };
        if beats(with, without) {
            Self::Faster
        } else if beats(without, with) && is_repeated {
            Self::Slower
        } else if beats(with, first) && is_level() {
            Self::KeepsSpeed
        } else if is_repeated {
            Self::None
        } else {
            Self::InDoubt
        }
    }

    pub fn is_proven(self) -> bool {
        matches!(self, Self::Faster | Self::KeepsSpeed)
    }

    pub fn is_refuted(self) -> bool {
        matches!(self, Self::Slower | Self::None)
    }
}

/// A block that is proven, or not yet refuted.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockAdvice {
    pub is_proven: bool,
    /// The waits that were measured, as a sentence, which is empty if there are none.
    pub waits: String,
    /// What they mean.
    pub meaning: String,
    /// Known only on the machine itself.
    pub folder: Option<String>,
    pub shell: Vec<Line>,
    /// Empty on Windows, and where the folder is not known.
    pub dockerfile: Vec<Line>,
    /// The folder's size, and when it goes stale.
    pub upkeep: String,
}

impl BlockAdvice {
    pub(crate) fn of(program: &Program) -> Option<Self> {
        let block = program.run.block.as_ref()?;
        let gain = BlockGain::of(block);
        let meaning = match gain {
            BlockGain::Slower | BlockGain::None => return None,
            BlockGain::Faster => "They keep what a first start compiles.",
            BlockGain::KeepsSpeed if block.unchanged_ns.is_empty() => {
                "They keep what a first start compiles. The next start without them was not timed."
            }
            BlockGain::KeepsSpeed => {
                "The caches that the command has now do about as well. These settings keep that speed \
                 where those are lost, as in a new container."
            }
            BlockGain::InDoubt => "The runs so far cannot tell their gain from noise.",
            BlockGain::Untested => {
                "From the second start with them, they should keep what this one compiled, even in a \
                 new container. Only a whole run of `--experiments` can prove that."
            }
        };
        Some(Self {
            is_proven: gain.is_proven(),
            waits: waits(block),
            meaning: meaning.to_owned(),
            folder: program
                .local
                .block
                .as_ref()
                .map(|local| local.folder.plain.clone()),
            shell: Line::of_block(program, block),
            dockerfile: Line::dockerfile_of_block(program, block),
            upkeep: upkeep(block),
        })
    }

    pub fn status_label(&self) -> &'static str {
        if self.is_proven { "proven" } else { "untested" }
    }

    pub(crate) fn remedy(&self) -> Option<Remedy> {
        self.is_proven.then(|| Remedy {
            lines: self.shell.clone(),
            effect: format!("{} {} {}", self.waits, self.meaning, self.upkeep),
        })
    }
}

/// The sentence on a block that its runs have refuted.
pub(super) fn refuted(block: &SettingsBlock) -> Option<String> {
    let result = match BlockGain::of(block) {
        BlockGain::Slower => "Keeping the caches in one folder made the start slower",
        BlockGain::None => "No setting for a cache makes this start noticeably faster",
        _ => return None,
    };
    Some(format!("{result}. {}", waits(block)).trim().to_owned())
}

fn waits(block: &SettingsBlock) -> String {
    let figure = |what: &str, waits: &[Nanos]| {
        let runs = match waits.len() {
            1 => String::new(),
            count => format!(" (median of {count})"),
        };
        Some(format!("{what} took {}{runs}", stats::median(waits)?))
    };
    let figures = [
        figure("a first start", block.first_start_ns.as_slice()),
        figure("the next start as things are", &block.unchanged_ns),
        figure("the next start with the settings", &block.with_block_ns),
    ];
    let figures: Vec<String> = figures.into_iter().flatten().collect();
    if figures.is_empty() {
        return String::new();
    }
    text::capitalised(&text::and_list(&figures)) + "."
}

fn upkeep(block: &SettingsBlock) -> String {
    let mut reasons: Vec<&str> = Vec::new();
    let caches = CACHES.iter().filter(|cache| block.has(cache.variable));
    for reason in caches.flat_map(|cache| cache.goes_stale_with) {
        if !reasons.contains(reason) {
            reasons.push(reason);
        }
    }
    if reasons.is_empty() {
        return String::new();
    }
    let size = match block.cache_bytes {
        Some(bytes) if bytes >= 10 << 20 => format!("holds {} MiB, and ", bytes >> 20),
        Some(bytes) => format!("holds {} KiB, and ", bytes.div_ceil(1024)),
        None => String::new(),
    };
    format!(
        "The folder {size}goes stale with changes to {}. A start is then slow once, and adds to it. \
         It holds code that your program runs, so let nobody else write to it.",
        text::and_list(&reasons)
    )
}

impl Program<'_> {
    /// For a finding that keeping `cache` would mend. Adds what the block's runs showed of that.
    pub(crate) fn judge_fix_by_block(&self, mut finding: Finding, cache: &Cache) -> Finding {
        let Some(block) = &self.run.block else {
            return self.judge_fix_without_block(finding, cache);
        };
        let gain = BlockGain::of(block);
        if block.has(cache.variable) && !gain.is_refuted() {
            finding.fix = finding
                .fix
                .and("The settings for a faster start keep the cache.");
        }
        let Some(tried) = block.tried(cache) else {
            return finding;
        };
        let evidence = match tried.outcome {
            CacheOutcome::Helped if gain.is_proven() => {
                finding.status = Status::Proven;
                finding.fix_helped = Some(true);
                let Some(saved) = tried.saved_ns.min(finding.impact.time()) else {
                    return finding;
                };
                finding.impact = Impact::Time(saved);
                finding.saved_share = 1.0;
                return finding.with_evidence(format!("A filled cache saves {saved} of that."));
            }
            CacheOutcome::Helped if !gain.is_refuted() => return finding,
            CacheOutcome::SetAlready | CacheOutcome::Other => return finding,
            CacheOutcome::Helped | CacheOutcome::NoGain => {
                finding.fix_helped = Some(false);
                "A filled cache did not shorten the start.".to_owned()
            }
            CacheOutcome::Unused => format!(
                "The command put nothing where {} pointed, so it decides about this cache itself.",
                cache.variable
            ),
        };
        finding.with_evidence(evidence)
    }

    /// A report without a block may have an experiment with one kind of cache.
    fn judge_fix_without_block(&self, finding: Finding, cache: &Cache) -> Finding {
        let change = if cache == &BYTECODE {
            Change::BytecodeCache
        } else if cache == &DRIVER {
            Change::WorkingJitCache
        } else {
            Change::CompileCache
        };
        match self.experiment_with(&change) {
            Some(_) => self.judge_fix_by_experiment(finding, &change),
            None => finding,
        }
    }
}
