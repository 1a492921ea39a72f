//! The options for the block of settings: `--experiments`, `--cache-dir` and `--env-file`.

use anyhow::{Result, bail};
use firstcall_diagnosis::experiments::BlockGain;
use firstcall_report::trace::{CacheOutcome, TracedRun};

use super::args::ExplainArgs;
use crate::files::output::OutputFile;
use crate::trace::block::{self, BlockFolder, env_file};
use crate::trace::experiments::{self, Experiments};
use crate::trace::{Runner, Surroundings};

/// The block's folder, or a clause that says why there is none.
pub(super) type FolderOrWhy = Result<BlockFolder, String>;

/// Fails only if an option needs the folder.
pub(super) fn folder(args: &ExplainArgs) -> Result<FolderOrWhy> {
    let found = BlockFolder::find(args.cache_dir.as_deref(), &args.command);
    let found =
        found.map_err(|error| format!("{error:#}; name a folder of your own with --cache-dir"));
    match found {
        Err(why) if args.cache_dir.is_some() || args.env_file.is_some() => bail!(why),
        found => Ok(found),
    }
}

/// Gives `first` its block, and `facts` the other experiments.
pub(super) fn find(
    args: &ExplainArgs,
    runner: &Runner,
    first: &mut TracedRun,
    facts: &mut Surroundings,
    folder: &FolderOrWhy,
) -> Experiments {
    let mut done = Experiments::default();
    if args.experiments {
        // A program may be reading the summary there.
        let is_parsed = args.json && args.output.is_none() && !console::user_attended_stderr();
        done = experiments::run(runner, first, facts, folder.as_ref().ok(), !is_parsed);
    }
    facts.report.experiments = std::mem::take(&mut done.paired);
    let folder = match folder {
        Ok(folder) => folder,
        Err(why) => {
            if args.experiments {
                done.notes
                    .push(format!("No settings were tried, since {why}."));
            }
            return done;
        }
    };
    facts.local.block = Some(folder.local());
    first.block = done.block.take();
    if first.block.is_none() && !done.has_failed {
        first.block = block::untested(first, folder);
    }
    let tried = first.block.iter().flat_map(|block| &block.tried);
    let set_already = tried.filter(|cache| cache.outcome == CacheOutcome::SetAlready);
    done.notes.extend(set_already.map(|cache| {
        format!(
            "Keep {} as you have set it. Another folder is no faster.",
            cache.variable
        )
    }));
    let offered = first
        .block
        .iter()
        .filter(|block| !BlockGain::of(block).is_refuted());
    let replaced = offered.flat_map(|block| folder.replaced_by(block));
    done.notes
        .extend(replaced.map(|name| format!("The settings replace your own {name}.")));
    done
}

/// The file has no new setting if none helps, and is left as it was if that is not known.
pub(super) fn write(file: &OutputFile, first: &TracedRun, folder: &BlockFolder) -> Result<()> {
    match first
        .block
        .as_ref()
        .map(|block| (block, BlockGain::of(block)))
    {
        Some((block, gain)) if gain.is_proven() => {
            file.write(&env_file::text(&block.settings, folder))
        }
        Some((_, gain)) if gain.is_refuted() => file.write(&env_file::text(&[], folder)),
        _ => bail!(
            "{} was not written, since no settings could be proven",
            file.path().display()
        ),
    }
}
