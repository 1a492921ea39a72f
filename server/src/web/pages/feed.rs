//! Confirmed regressions, their fixes and improvements, as an Atom feed (RFC 4287).

use askama::Template;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use firstcall_report::Timestamp;

use crate::domain::publication::{Announcement, FeedEntry, Published};
use crate::web::chosen_events::ChosenEvents;
use crate::web::context::RequestContext;
use crate::web::params::Params;
use crate::web::parts::events;
use crate::web::problem::{Problem, Result};

const ENTRIES: usize = 50;

#[derive(Template)]
#[template(path = "changes.xml")]
struct Feed<'a> {
    site: &'a str,
    /// What every title starts with on a server of generated data.
    prefix: &'static str,
    own_link: String,
    page_link: String,
    updated: Timestamp,
    entries: Vec<Entry>,
}

struct Entry {
    id: String,
    title: String,
    link: String,
    summary: String,
    updated: Timestamp,
}

pub(super) async fn show(context: RequestContext) -> Result<impl IntoResponse> {
    let params = &context.params;
    let names = context.names().await?;
    let (chosen, knowledge) = (ChosenEvents::from(&context).await?, context.knowledge()?);
    let all = chosen.among(&knowledge).flat_map(|published| {
        published
            .entries
            .iter()
            .map(move |entry| (published, entry))
    });
    let is_of_card = |old: &Announcement| chosen.card().is_none_or(|card| card == old.card);
    let mut all: Vec<_> = all
        .filter(|(_, entry)| entry.announced_as.as_ref().is_none_or(is_of_card))
        .collect();
    all.sort_by_key(|(_, entry)| std::cmp::Reverse((entry.at, entry.is_fix)));
    all.truncate(ENTRIES);
    let entry = |&(Published { id, event, .. }, entry): &(&Published, &FeedEntry)| {
        let fix = event.fix().filter(|_| entry.is_fix);
        let headline = fix.map_or_else(
            || events::headline(event),
            |fix| events::fix_headline(event, fix),
        );
        let (id, link) = match &entry.announced_as {
            Some(old) => first_release_links(old),
            None => (
                events::link(*id) + if entry.is_fix { "#fix" } else { "" },
                events::link(*id),
            ),
        };
        Entry {
            id,
            title: format!(
                "{}, {}: {headline}",
                events::machines(event, &names),
                event.lead().series.label()
            ),
            link,
            summary: events::detail(event, fix.unwrap_or(event.lead().start), &names),
            updated: entry.at,
        }
    };
    let feed = Feed {
        site: &context.site.public_url,
        prefix: if context.site.demo {
            "Synthetic data: "
        } else {
            ""
        },
        own_link: params.link("/changes.atom"),
        page_link: params.link("/changes"),
        updated: all.first().map(|(_, entry)| entry.at).unwrap_or_default(),
        entries: all.iter().map(entry).collect(),
    };
    let xml = feed.render().map_err(Problem::internal)?;
    Ok(([(CONTENT_TYPE, "application/atom+xml; charset=utf-8")], xml))
}

/// The id and the link that the first release gave an entry.
fn first_release_links(old: &Announcement) -> (String, String) {
    let Announcement {
        card,
        platform,
        from,
        to,
        ..
    } = old;
    let list = Params::default()
        .with("card", card)
        .with("platform", platform)
        .link("/changes");
    let verdict = if old.is_slower { "slower" } else { "faster" };
    let page = Params::default()
        .with("metric", &old.series)
        .link(&format!("/changes/{card}/{platform}/{to}"));
    (format!("{list}#{from}-{to}-{verdict}"), page)
}
