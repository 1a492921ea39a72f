//! The sentences on how a listing's rows differ.

use super::{ListedGroup, Listing};
use crate::identity::{Filter, Series};
use crate::regressions::model::{ChangeVerdict, LikeForLike};
use crate::regressions::ranking::ends;
use crate::web::context::RequestContext;
use crate::web::parts::ranking;
use crate::web::problem::Result;
use crate::web::words;

/// Two rows that the analysis has not compared are compared at once, if they have at most this many votes.
const MOST_VOTES_COMPARED: u64 = 20_000;

impl Listing {
    /// Sentences on how the groups differ, and on those that always fail.
    pub(in crate::web) async fn gap(
        &self,
        context: &RequestContext,
        filter: &Filter,
        series: &Series,
    ) -> Result<Option<String>> {
        let failing = self.rows.iter().filter(|row| row.figures.always_fails());
        let failing: Vec<_> = failing.map(ListedGroup::phrase).collect();
        let ends = self.ends(context, filter, series).await?;
        let sentences = ends
            .into_iter()
            .chain(ranking::always_failing(series, &failing));
        Ok(sentences.reduce(|all, next| format!("{all} {next}")))
    }

    /// Compares the groups with the highest and the lowest median.
    async fn ends(
        &self,
        context: &RequestContext,
        filter: &Filter,
        series: &Series,
    ) -> Result<Option<String>> {
        let [by] = self.by[..] else { return Ok(None) };
        let rows = self
            .rows
            .iter()
            .map(|row| (&*row.names[0].key, &row.figures));
        let Some(ends) = ends(rows.collect()) else {
            return Ok(None);
        };
        let names = context.names()?;
        let keys = ends.map(|end| end.key);
        let [fast, slow] = ends.map(|end| end.median);
        let [fast_phrase, slow_phrase] = keys.map(|key| names.get(by, key).phrase());
        let caveat = if ends.iter().any(|end| end.figures.provisional()) {
            " So far this is provisional."
        } else {
            ""
        };
        let ratio = words::ratio(slow, fast);
        let raw = format!(
            "{} takes {slow} with {slow_phrase}, {} the {fast} with {fast_phrase}.{caveat}",
            words::subject(series),
            words::longer(ratio)
        );
        let mut medians = self.rows.iter().filter_map(|row| row.figures.median());
        let chosen = format!("{fast_phrase} has the lowest median and {slow_phrase} the highest");
        let chosen = if medians.all(|median| (fast..=slow).contains(&median)) {
            words::capitalised(&chosen)
        } else {
            format!("Provisional rows aside, {chosen}")
        };
        let mixed = format!("{chosen}, but each row mixes different machines.");
        let rankings = context.app.summaries.rankings();
        let is_site_wide = *filter == Filter::counted() && series.is_headline();
        let mut rankings = rankings.iter().filter(|_| is_site_wide);
        let alike = if let Some(known) = rankings.find(|one| one.by == by && one.keys == keys) {
            known.comparison.clone()
        } else if ends[0].figures.votes + ends[1].figures.votes <= MOST_VOTES_COMPARED {
            context
                .ask(|votes| LikeForLike::of(&votes.select(filter), by, keys, series, &names))
                .await?
        } else {
            return Ok(Some(format!(
                "{mixed} To rank them like for like, compare them."
            )));
        };
        let agrees = alike.verdict == ChangeVerdict::Slower
            && alike
                .failures
                .is_none_or(|failures| failures.failure_rates == Some([0.0; 2]))
            && alike
                .times
                .is_some_and(|times| words::longer(times.ratio) == words::longer(ratio));
        Ok(Some(if agrees {
            format!("{raw} That holds {}.", ranking::shared(&alike, &names))
        } else {
            let sentence = ranking::sentence(&alike, [&fast_phrase, &slow_phrase], series, &names);
            format!("{mixed} {sentence}")
        }))
    }
}
