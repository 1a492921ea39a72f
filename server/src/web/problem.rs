//! Errors as RFC 9457 problem documents. On a page's route, `pages::error` shows them as HTML.

use std::any::Any;
use std::fmt::Display;

use axum::Json;
use axum::http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use firstcall_report::Error as FileError;
use serde::Serialize;
use utoipa::ToSchema;

use crate::ingest::Refusal;
use crate::store;
use crate::summaries::Stale;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";
/// Long enough for Postgres to restart.
const RETRY_SECONDS: u64 = 5;

pub(super) type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub(super) status: StatusCode,
    /// Stable: programs branch on it.
    pub(super) code: &'static str,
    pub(super) detail: String,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

/// An error (RFC 9457). `code` is stable, and `detail` is for people.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct Document<'a> {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    code: &'static str,
    detail: &'a str,
}

impl Problem {
    pub(super) fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        Self {
            status,
            code,
            detail: detail.to_string(),
            header: None,
        }
    }

    pub(super) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub(super) fn bad_query(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_query", detail)
    }

    /// The cause goes to the log, not to the visitor.
    pub(super) fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        let detail = "the server failed; its log has the cause";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail)
    }

    pub(super) fn hidden() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "hidden",
            "this server's operator has hidden this report",
        )
    }

    pub(super) fn busy(why: &str) -> Self {
        let detail = format!("{why}; try again shortly");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "busy", detail).retry_after(RETRY_SECONDS)
    }

    pub(super) fn moved(place: &str) -> Self {
        let detail = format!("this card has another key now, at {place}");
        Self {
            header: place.parse().ok().map(|place| Box::new((LOCATION, place))),
            ..Self::new(StatusCode::PERMANENT_REDIRECT, "moved", detail)
        }
    }

    fn retry_after(self, seconds: u64) -> Self {
        Self {
            header: Some(Box::new((RETRY_AFTER, seconds.into()))),
            ..self
        }
    }

    /// Gives an answer that tells of this problem its status and headers.
    pub(super) fn shown_as(self, mut response: Response) -> Response {
        *response.status_mut() = self.status;
        response
            .headers_mut()
            .extend(self.header.as_deref().cloned());
        response.extensions_mut().insert(self);
        response
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let document = Json(Document {
            r#type: "about:blank",
            title: self.status.canonical_reason().unwrap_or_default(),
            status: self.status.as_u16(),
            code: self.code,
            detail: &self.detail,
        });
        let response = ([(CONTENT_TYPE, MEDIA_TYPE)], document).into_response();
        self.shown_as(response)
    }
}

impl From<Stale> for Problem {
    fn from(stale: Stale) -> Self {
        let cause = std::io::Error::other(stale);
        store::Error::Unavailable(cause.into()).into()
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        let store::Error::Unavailable(cause) = error else {
            return Self::internal(error);
        };
        tracing::warn!(%cause, "the database is unavailable");
        let detail = "the database is unavailable; try again shortly";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail).retry_after(RETRY_SECONDS)
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        let status = match error {
            FileError::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            FileError::Format(_) | FileError::Payload(_) | FileError::Limit { .. } => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.code(), error)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::File(error) => error.into(),
            Refusal::Store(error) => error.into(),
            Refusal::Synthetic => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "synthetic", refusal),
            Refusal::Demo => Self::new(StatusCode::FORBIDDEN, "demo", refusal),
            Refusal::Deleted => Self::new(StatusCode::GONE, "deleted", refusal),
            Refusal::Absent => Self::not_found(refusal),
            Refusal::NotOwner => Self::new(StatusCode::FORBIDDEN, "not_owner", refusal),
            Refusal::Proxy(_) => {
                tracing::warn!(
                    "an upload was refused; name its proxy with --trusted-proxy, and have it set X-Forwarded-For"
                );
                Self::new(StatusCode::FORBIDDEN, "unknown_proxy", refusal)
            }
            Refusal::TooMany(limit) => {
                let seconds = limit.retry_after.as_secs() + 1;
                let detail = format!("{limit}; the next is taken in {seconds} s");
                Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail)
                    .retry_after(seconds)
            }
        }
    }
}

pub(super) async fn no_route() -> Problem {
    Problem::not_found("there is nothing at this address")
}

pub(super) async fn wrong_method(method: Method) -> Problem {
    let detail = format!("this address does not take {method}");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
}

pub(super) fn panicked(_: Box<dyn Any + Send>) -> Response {
    Problem::internal("a handler panicked").into_response()
}
