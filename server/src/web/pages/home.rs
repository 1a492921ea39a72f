//! What this is, how to take part, and what is new.

use askama::Template;
use axum::http::HeaderMap;
use axum::http::header::{USER_AGENT, VARY};

use super::download::{AgentSystem, Offer};
use super::subject::group_preview;
use super::{Page, Rendered, View, render};
use crate::identity::{Dimension, Filter};
use crate::regressions::model::EventKind;
use crate::web::context::RequestContext;
use crate::web::parts::{Entries, Figure, KeyFigure, KeyFigures, Listing, events};
use crate::web::picture::Preview;
use crate::web::query_string::QueryString;
use crate::web::selection::SeriesChoice;
use crate::web::words;

const CARDS: usize = 10;
const ENTRIES: usize = 6;
/// Some of the latest reports may have names that are not listed yet.
const RECENT_READ: i64 = 30;

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    page: Page,
    server: &'a str,
    downloads: Option<Offer<'a>>,
    totals: KeyFigures,
    chart: Option<Figure>,
    regressions: Option<Entries>,
    /// The first analysis is still under way, so an empty list says nothing.
    is_starting: bool,
    is_empty: bool,
    recent: Option<Entries>,
}

impl View for Home<'_> {
    fn page(&self) -> &Page {
        &self.page
    }
}

pub(super) async fn show(context: RequestContext, headers: HeaderMap) -> Rendered {
    let store = context.store();
    let filter = Filter::counted();
    let names = context.names().await?;
    let wanted = SeriesChoice::from(&QueryString::default())?;
    let by = [Dimension::Card];
    let (series, [mut total, cards]) = context
        .ask(|votes| {
            let votes = votes.select(&filter);
            let series = wanted.resolve(&votes);
            (
                series.clone(),
                [&[][..], &by].map(|by| votes.groups(by, &series)),
            )
        })
        .await?;
    let total = total.pop().map(|all| all.figures);
    let cards = Listing::new(&by, cards, &names);

    let mut totals = Vec::new();
    if let Some(figures) = &total {
        let title = format!("Typical {}", series.label().to_lowercase());
        totals.extend(KeyFigure::median(title, figures));
        let listed = |dimension| names.in_order(dimension).len();
        let counts = [
            ("Cards", cards.len()),
            ("Drivers", listed(Dimension::Driver)),
            ("Operating systems", listed(Dimension::Os)),
        ];
        totals.extend(counts.map(|(title, count)| KeyFigure {
            title: title.to_owned(),
            value: words::number(count as u64),
            note: String::new(),
        }));
    }

    let knowledge = context.knowledge_if_ready().unwrap_or_default();
    let mut regressions: Vec<_> = knowledge.events.iter().collect();
    regressions.retain(|published| published.event.kind() != EventKind::Faster);
    regressions.sort_by_key(|published| !published.event.is_confirmed());
    let description = "How long CUDA takes to start and to answer, compared by card, driver and operating system.";
    let page = Page::new(&context, "How long does CUDA take to start?", description);
    let preview = match &total {
        Some(figures) => group_preview(
            "All cards",
            &page.title,
            &series,
            Some(figures),
            cards.bars(),
        ),
        None => Preview {
            title: page.title.clone(),
            figure: "cuInit(0)".to_owned(),
            caption: "timed by card, driver and operating system".to_owned(),
            verdict: "Is yours normal?".to_owned(),
            ..Preview::default()
        },
    };
    let latest = store.recent(None, RECENT_READ).await?;
    let view = Home {
        page: page.pictured(&context, preview, "", description),
        server: &context.site.public_url,
        downloads: Offer::of(&context.site, AgentSystem::of_visitor(&headers)),
        totals: KeyFigures { figures: totals },
        chart: cards.leaders(&context, &series, CARDS),
        regressions: events::list(regressions.into_iter().take(ENTRIES), &names),
        is_starting: context.knowledge_if_ready().is_none(),
        is_empty: latest.is_empty(),
        recent: Entries::of_reports(&latest, &names).map(|recent| recent.first(ENTRIES)),
    };
    let mut response = render(&context, view).await?;
    response.headers_mut().append(VARY, USER_AGENT.into());
    Ok(response)
}
