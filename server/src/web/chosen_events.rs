//! The regressions and improvements that a query chooses.

use super::context::RequestContext;
use super::problem::Result;
use super::selection::{SeriesChoice, check_key};
use crate::domain::advice::DriverKnowledge;
use crate::domain::publication::Published;
use crate::domain::{Dimension, Filter, Series, Setup};

/// The events and changes that `card`, `platform` and `metric` ask for.
pub(super) struct ChosenEvents {
    pub(super) filter: Filter,
    /// The card with its generation, or nothing.
    machine: Setup,
    /// `None` stands for every series.
    pub(super) series: Option<Series>,
    /// A metric without `params` stands for every series of it.
    is_whole_metric: bool,
}

impl ChosenEvents {
    pub(super) async fn from(context: &RequestContext) -> Result<Self> {
        let (params, mut filter, mut series) = (&context.params, Filter::counted(), None);
        for dimension in [Dimension::Card, Dimension::Platform] {
            if let Some(key) = params.get(dimension.name()) {
                check_key(params, dimension)?;
                filter = filter.with(dimension, key);
            }
        }
        let wanted = SeriesChoice::from(params)?;
        if params.get("metric").is_some() {
            series = Some(
                context
                    .ask(|votes| wanted.resolve(&votes.select(&filter)))
                    .await?,
            );
        }
        let names = context.names().await?;
        Ok(Self {
            filter,
            machine: params
                .get("card")
                .map(|card| names.setup_of_card(card))
                .unwrap_or_default(),
            series,
            is_whole_metric: wanted.is_whole_metric(),
        })
    }

    pub(super) fn card(&self) -> Option<&str> {
        self.filter.setup.get(Dimension::Card)
    }

    pub(super) fn platform(&self) -> Option<&str> {
        self.filter.setup.get(Dimension::Platform)
    }

    pub(super) fn takes(&self, series: &Series) -> bool {
        let fits = |own: &Series| {
            own == series || (self.is_whole_metric && own.metric_id() == series.metric_id())
        };
        self.series.as_ref().is_none_or(fits)
    }

    pub(super) fn among<'a>(
        &self,
        knowledge: &'a DriverKnowledge,
    ) -> impl Iterator<Item = &'a Published> {
        knowledge.events.iter().filter(|Published { event, .. }| {
            self.platform()
                .is_none_or(|platform| platform == event.platform)
                && event
                    .findings
                    .iter()
                    .any(|one| self.takes(&one.series) && one.concerns(&self.machine))
        })
    }
}
