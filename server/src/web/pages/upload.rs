//! Uploading a saved report from a browser, for a GPU machine that has no network.

use std::convert::Infallible;

use askama::Template;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};

use super::{Page, Rendered, html};
use crate::ingest::Receipt;
use crate::web::context::RequestContext;
use crate::web::problem::{Problem, Result};
use crate::web::submission::Submission;
use crate::web::words;

const SENT_A_KEY: &str = "That is your secret key, not a report. Whoever has it can sign and delete \
    reports as you. It reached this server, which has not kept it. The command “firstcall list” \
    shows where your reports are.";

#[derive(Template)]
#[template(path = "upload.html")]
struct Upload {
    page: Page,
    refusal: Option<String>,
    /// Given back, so that a refusal loses nothing.
    pasted: String,
}

#[derive(Template)]
#[template(path = "receipt.html")]
struct ReceiptPage<'a> {
    page: Page,
    receipt: &'a Receipt,
    link: String,
    delete_line: String,
}

#[derive(Default)]
struct Form {
    /// `None` where no file was chosen, as opposed to an empty one.
    file: Option<Vec<u8>>,
    pasted: String,
}

pub(super) async fn show(context: RequestContext) -> Rendered {
    form_page(&context, None, String::new())
}

pub(super) async fn take(
    context: RequestContext,
    headers: HeaderMap,
    submission: Result<Submission>,
) -> Rendered {
    let mut form = Form::default();
    let uploading = async {
        let submission = submission?;
        form = Form::read(&headers, &submission.body).await.map_err(|_| {
            bad_form(
                "the form did not arrive as multipart/form-data; a program can use /api/v1/reports",
            )
        })?;
        Ok::<_, Problem>(context.app.upload(form.report()?, submission.from).await?)
    };
    match uploading.await {
        Ok(receipt) => receipt_page(&context, &receipt),
        Err(problem) => {
            let mut refusal = words::capitalised(&problem.detail) + ".";
            if form.file.as_deref().is_some_and(holds_key) || holds_key(form.pasted.as_bytes()) {
                refusal = SENT_A_KEY.to_owned();
                form.pasted.clear();
            }
            Ok(problem.shown_as(form_page(&context, Some(refusal), form.pasted)?))
        }
    }
}

/// Whether `text` has the secret member of a JSON Web Key, even in a partial copy. `forms.js` makes
/// the same test. Without its zero bytes, UTF-16 reads as ASCII.
fn holds_key(text: &[u8]) -> bool {
    let mut text = text.to_vec();
    text.retain(|byte| *byte != 0 && !byte.is_ascii_whitespace());
    text.windows(5).any(|part| part == br#""d":""#)
}

fn form_page(context: &RequestContext, refusal: Option<String>, pasted: String) -> Rendered {
    let description = "For a GPU machine with no network: run firstcall there, and bring the signed file that it saves.";
    html(&Upload {
        page: Page::new(context, "Upload a report", description),
        refusal,
        pasted,
    })
}

fn receipt_page(context: &RequestContext, receipt: &Receipt) -> Rendered {
    let title = match (receipt.hidden, receipt.is_new) {
        (true, _) => "The report is stored, but this server's operator has hidden it",
        (false, true) => "The report is published",
        (false, false) => "The report was published before",
    };
    let site = &context.site;
    let about = [receipt.run.card_label().to_owned(), receipt.run.software()];
    html(&ReceiptPage {
        page: Page::private(
            site,
            &context.path,
            title,
            about.join(", ").trim_end_matches(", "),
        ),
        receipt,
        link: site.permalink(receipt.id),
        delete_line: format!(
            "firstcall delete {} --server '{}'",
            receipt.id, site.public_url
        ),
    })
}

fn bad_form(detail: &str) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "invalid_form", detail)
}

impl Form {
    async fn read(headers: &HeaderMap, body: &[u8]) -> multer::Result<Self> {
        let kind = headers
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok());
        let boundary = multer::parse_boundary(kind.unwrap_or_default())?;
        let body = futures_util::stream::iter([Ok::<_, Infallible>(body.to_vec())]);
        let mut fields = multer::Multipart::new(body, boundary);
        let mut form = Self::default();
        while let Some(field) = fields.next_field().await? {
            let is_named = field.file_name().is_some_and(|name| !name.is_empty());
            match field.name() {
                Some("file") => {
                    let file = field.bytes().await?;
                    form.file = (is_named || !file.is_empty()).then(|| file.into());
                }
                Some("pasted") => form.pasted = field.text().await?,
                _ => {}
            }
        }
        Ok(form)
    }

    fn report(&self) -> Result<&[u8]> {
        match (&self.file, self.pasted.trim()) {
            (Some(file), "") => Ok(file),
            (Some(_), _) => Err(bad_form(
                "both a file and pasted text were given; send one at a time",
            )),
            (None, "") => Err(bad_form("choose a file, or paste its content")),
            (None, pasted) => Ok(pasted.as_bytes()),
        }
    }
}
