//! A short list of links, each with a line beneath and a figure beside it.

use askama::Template;
use firstcall_report::{ReportId, Timestamp};

use super::Tag;
use crate::identity::Names;
use crate::votes::StoredRun;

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

    pub(in crate::web) fn first(mut self, count: usize) -> Self {
        self.items.truncate(count);
        self
    }

    /// Leaves out the reports with a name that is not listed yet.
    pub(in crate::web) fn of_reports(
        reports: &[(ReportId, StoredRun)],
        names: &Names,
    ) -> Option<Self> {
        Self::new(
            reports
                .iter()
                .filter(|(_, run)| run.is_listed(names))
                .map(|(id, run)| {
                    let date = Timestamp::from_second(run.measured_at).unwrap_or_default();
                    let mut note = format!("{} · {}", run.software(), date.strftime("%-d %b %Y"));
                    let (value, tag) = match run.lead() {
                        Some((series, Ok(median))) => {
                            if !series.is_headline() {
                                note = format!("{} · {note}", series.label());
                            }
                            (
                                median.to_string(),
                                (!run.counted).then_some(Tag::plain("not counted")),
                            )
                        }
                        Some((_, Err(_))) => (
                            String::new(),
                            Some(Tag {
                                word: "failed",
                                class: "slower",
                            }),
                        ),
                        None => (String::new(), Some(Tag::plain("not counted"))),
                    };
                    let note = crate::web::words::capitalised(&note);
                    Item {
                        title: run.card_label().to_owned(),
                        link: format!("/r/{id}"),
                        note,
                        value,
                        tag,
                    }
                }),
        )
    }
}
