//! Request ids, the log's line for a request, and Prometheus metrics.
//!
//! Neither a client's address nor a query is ever recorded: a query may hold a delete token or a search.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tracing::Instrument;

use super::App;
use super::problem::{Problem, Result};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const SECONDS: [f64; 11] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0,
];

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Observer {
    /// Starts at a random number, so that the ids of several servers do not meet.
    next_id: AtomicU64,
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    problems: Family<Labels<1>, Counter>,
    database_up: Gauge,
    backlog: Gauge,
}

impl Observer {
    pub(super) fn new() -> Self {
        let mut observer = Self {
            next_id: getrandom::u64().unwrap_or_default().into(),
            registry: Registry::with_prefix("firstcall"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            problems: Family::default(),
            database_up: Gauge::default(),
            backlog: Gauge::default(),
        };
        let Self {
            registry,
            requests,
            seconds,
            problems,
            database_up,
            backlog,
            ..
        } = &mut observer;
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time until an answer's head is ready",
            seconds.clone(),
        );
        registry.register("problems", "Error answers, by their code", problems.clone());
        registry.register(
            "database_up",
            "Whether the database answers",
            database_up.clone(),
        );
        registry.register(
            "summary_backlog",
            "Changes to reports that the summaries do not show yet",
            backlog.clone(),
        );
        observer
    }

    fn next_id(&self) -> String {
        format!("{:016x}", self.next_id.fetch_add(1, Ordering::Relaxed))
    }

    /// Counts an answer, and gives it its id.
    fn record(
        &self,
        id: String,
        (method, route): (&str, String),
        seconds: f64,
        response: &mut Response,
    ) {
        let route = [("route", route)];
        self.seconds.get_or_create(&route).observe(seconds);
        let [route] = route;
        let labels = [
            route,
            ("method", method.to_owned()),
            ("status", response.status().as_str().to_owned()),
        ];
        self.requests.get_or_create(&labels).inc();
        if let Ok(id) = HeaderValue::try_from(id) {
            response.headers_mut().insert(REQUEST_ID, id);
        }
    }
}

pub(super) async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let observer = &app.observer;
    let started = Instant::now();
    let id = observer.next_id();
    // Labels come from fixed lists, or anyone could grow the registry without end.
    let method = match *request.method() {
        Method::GET => "GET",
        Method::HEAD => "HEAD",
        Method::POST => "POST",
        _ => "other",
    };
    let route = request.extensions().get::<MatchedPath>();
    let route = route.map_or("none", MatchedPath::as_str).to_owned();
    let uri = request.uri().clone();
    // At the level of errors, so that no filter lets through an event without its id.
    let span = tracing::error_span!("request", id);
    let mut response = next.run(request).instrument(span.clone()).await;

    let status = response.status().as_u16();
    let seconds = started.elapsed().as_secs_f64();
    let code = response
        .extensions()
        .get::<Problem>()
        .map(|problem| problem.code);
    // A path that fits no route may be a mangled delete link.
    let path = if route == "none" { "" } else { uri.path() };
    // A line for each of a crowd's reads would cost more than answering it.
    if method == "POST" || status >= 400 {
        tracing::info!(parent: &span, method, path, status, code, seconds, "answered");
    } else {
        tracing::debug!(parent: &span, method, path, status, seconds, "answered");
    }
    if let Some(code) = code {
        observer
            .problems
            .get_or_create(&[("code", code.to_owned())])
            .inc();
    }
    observer.record(id, (method, route), seconds, &mut response);
    response
}

/// Answers without the database too, since that is when an operator looks.
pub(super) async fn metrics(State(app): State<App>) -> Result<impl IntoResponse> {
    let observer = &app.observer;
    let backlog = app.summaries.backlog().await;
    observer.database_up.set(backlog.is_ok().into());
    if let Ok(backlog) = backlog {
        observer.backlog.set(backlog);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &observer.registry)
        .map_err(Problem::internal)?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store")], text))
}
