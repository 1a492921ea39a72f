//! What this is, how to take part, and what is new.

use askama::Template;
use axum::http::HeaderMap;
use axum::http::header::{USER_AGENT, VARY};
use firstcall_diagnosis::HEALTHY_FIRST_CALL;

use super::download::{AgentSystem, Offer};
use super::list::{self, FOR_BRANCHES};
use super::subject::group_preview;
use super::{NamedTable, Page, Rendered, View, render};
use crate::identity::{Dimension, Filter};
use crate::regressions::model::EventKind;
use crate::web::context::RequestContext;
use crate::web::parts::{Branches, Entries, Figure, Headline, Listing, events};
use crate::web::picture::Preview;
use crate::web::query_string::QueryString;
use crate::web::selection::SeriesChoice;

const CARDS: usize = 6;
const REGRESSIONS: usize = 3;
const ENTRIES: usize = 6;
/// Some of the latest reports may have names that are not listed yet.
const RECENT_READ: i64 = 30;

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    page: Page,
    server: &'a str,
    downloads: Option<Offer<'a>>,
    headline: Headline,
    branches: Branches,
    chart: Option<Figure>,
    regressions: Option<Entries>,
    /// The first analysis is still under way, so an empty list says nothing.
    is_starting: bool,
    recent: Option<Entries>,
}

impl View for Home<'_> {
    fn page(&self) -> &Page {
        &self.page
    }

    fn tables(&mut self) -> Vec<NamedTable<'_>> {
        self.branches.tables()
    }
}

pub(super) async fn show(context: RequestContext, headers: HeaderMap) -> Rendered {
    let store = context.store();
    let filter = Filter::counted();
    let names = context.names()?;
    let wanted = SeriesChoice::from(&QueryString::default())?;
    let by = [Dimension::Card];
    let (series, [mut total, cards, by_driver]) = context
        .ask(|votes| {
            let votes = votes.select(&filter);
            let series = wanted.resolve(&votes);
            (
                series.clone(),
                votes.groups_by_each([&[][..], &by, FOR_BRANCHES].map(Some), &series),
            )
        })
        .await?;
    let total = total.pop().map(|all| all.figures);
    let cards = Listing::new(&by, cards, &names);

    let headline = match &total {
        Some(figures) => Headline::typical(&series, "", figures),
        None => Headline {
            sentence: format!("On a healthy machine, the first CUDA call takes {HEALTHY_FIRST_CALL}."),
            figure: Some(HEALTHY_FIRST_CALL.to_owned()),
            note: "That is from public threads and our own runs, with one GPU. This site has no figure of its own yet.".to_owned(),
        },
    };
    let branches = list::branches(
        &context,
        &filter,
        &series,
        &names,
        by_driver,
        QueryString::default(),
    );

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
        headline,
        branches: branches.in_brief(),
        chart: cards.leaders(&context, &series, CARDS),
        regressions: events::list(regressions.into_iter().take(REGRESSIONS), &names),
        is_starting: context.knowledge_if_ready().is_none(),
        recent: Entries::of_reports(&latest, None, &names, ENTRIES),
    };
    let mut response = render(&context, view).await?;
    response.headers_mut().append(VARY, USER_AGENT.into());
    Ok(response)
}
