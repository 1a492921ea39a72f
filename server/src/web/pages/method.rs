//! How the figures are made. Its numbers are the constants that the code uses.

use askama::Template;
use firstcall_report::catalogue::Section;
use firstcall_report::{settings, validity};

use super::{Page, Rendered, html};
use crate::identity::Setup;
use crate::regressions::model::method;
use crate::votes::{self, peers};
use crate::web::context::RequestContext;

#[derive(Template)]
#[template(path = "method.html")]
struct Method {
    page: Page,
    like_conditions: String,
    settings: Vec<&'static str>,
}

impl Method {
    /// 0.005 as "0.5%".
    fn percent(&self, share: f64) -> String {
        format!("{}%", (share * 1000.0).round() / 10.0)
    }
}

pub(super) async fn show(context: RequestContext) -> Rendered {
    let description = "A contributor has one vote for each set-up, groups are summed up by their median, and every figure shows the count behind it.";
    let changing = settings::ALL
        .iter()
        .filter(|setting| setting.can_change_timings());
    html(&Method {
        page: Page::new(&context, "How the figures are made", description),
        like_conditions: Setup::LIKE_CONDITIONS
            .map(|dimension| dimension.noun())
            .join(", "),
        settings: changing.map(|setting| setting.name).collect(),
    })
}
