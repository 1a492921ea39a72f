//! A short list of links, each with a line beneath and a figure beside it.

use askama::Template;
use firstcall_report::{ReportId, Timestamp};

use super::Tag;
use crate::identity::{Names, Series};
use crate::votes::StoredRun;
use crate::web::words;

#[derive(Template)]
#[template(path = "parts/entries.html")]
pub(in crate::web) struct Entries {
    items: Vec<Item>,
}

pub(in crate::web) struct Item {
    pub(in crate::web) title: String,
    pub(in crate::web) link: String,
    pub(in crate::web) note: String,
    pub(in crate::web) value: String,
    pub(in crate::web) tag: Option<Tag>,
}

impl Entries {
    /// `None` without items.
    pub(in crate::web) fn new(items: impl IntoIterator<Item = Item>) -> Option<Self> {
        let items: Vec<_> = items.into_iter().collect();
        (!items.is_empty()).then_some(Self { items })
    }

    /// The first `most` of the reports whose names are all listed. Each shows its figure for
    /// `series`, or without one its leading figure.
    pub(in crate::web) fn of_reports(
        reports: &[(ReportId, StoredRun)],
        series: Option<&Series>,
        names: &Names,
        most: usize,
    ) -> Option<Self> {
        let listed = reports.iter().filter(|(_, run)| run.is_listed(names));
        Self::new(
            listed
                .take(most)
                .map(|(id, run)| Item::of_report(*id, run, series)),
        )
    }
}

impl Item {
    fn of_report(id: ReportId, run: &StoredRun, series: Option<&Series>) -> Self {
        let date = Timestamp::from_second(run.measured_at).unwrap_or_default();
        let mut notes = vec![run.software(), date.strftime("%-d %b %Y").to_string()];
        let shown = match series {
            Some(series) => run.attempt(series).map(|attempt| (series, attempt)),
            None => run.lead(),
        };
        let mut value = String::new();
        let mut tag = (!run.counted).then_some(Tag::plain("not counted"));
        match shown {
            Some((series, Ok(median))) => {
                value = median.to_string();
                if !series.is_headline() {
                    notes.insert(0, series.label());
                }
            }
            Some((_, Err(error))) => {
                notes.insert(0, error.clone());
                tag = Some(Tag::FAILED);
            }
            None => {}
        }
        notes.retain(|note| !note.is_empty());
        Self {
            title: run.card_label().to_owned(),
            link: format!("/r/{id}"),
            note: words::capitalised(&notes.join(" · ")),
            value,
            tag,
        }
    }
}
