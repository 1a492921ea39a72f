//! The links from one page of rows to the next.

use std::ops::Range;

use askama::Template;
use serde::Deserialize;

use crate::web::context::RequestContext;
use crate::web::problem::{Problem, Result};
use crate::web::query::{self, UpTo};
use crate::web::query_string::QueryString;

const ROWS_ON_A_PAGE: usize = 25;

#[derive(Template)]
#[template(path = "parts/pager.html")]
pub(in crate::web) struct Pager {
    previous: Option<String>,
    next: Option<String>,
    words: [&'static str; 2],
    position: String,
}

#[derive(Deserialize)]
struct PageQuery {
    #[serde(default, deserialize_with = "query::optional")]
    page: Option<UpTo<65_535>>,
}

impl Pager {
    /// The rows of the page that the URL asks for.
    pub(in crate::web) fn rows(params: &QueryString) -> Result<Range<usize>> {
        let PageQuery { page } = params.read()?;
        let page = page.map_or(1, |page| page.0 as usize);
        Ok((page - 1) * ROWS_ON_A_PAGE..page * ROWS_ON_A_PAGE)
    }

    /// Only the first page may be empty.
    pub(in crate::web) fn check(rows: &Range<usize>, has_any: bool) -> Result<()> {
        if !has_any && rows.start > 0 {
            return Err(Problem::not_found("this list has fewer pages than that"));
        }
        Ok(())
    }

    /// For rows that are paged by a cursor, and so have no page numbers.
    pub(in crate::web) fn by_time(newest: Option<String>, older: Option<String>) -> Self {
        Self {
            previous: newest,
            next: older,
            words: ["Newest", "Older"],
            position: String::new(),
        }
    }

    pub(in crate::web) fn new(
        context: &RequestContext,
        rows: &Range<usize>,
        more: bool,
        total: Option<usize>,
    ) -> Self {
        let page = rows.start / ROWS_ON_A_PAGE + 1;
        let last = total.map(|total| total.div_ceil(ROWS_ON_A_PAGE).max(1));
        let link = |page: usize| {
            context
                .params
                .with("page", &page.to_string())
                .link(&context.path)
                + "#listing"
        };
        Self {
            previous: (page > 1).then(|| link(page - 1)),
            next: more.then(|| link(page + 1)),
            words: ["Previous", "Next"],
            position: last.map_or(format!("Page {page}"), |last| {
                format!("Page {page} of {last}")
            }),
        }
    }
}
