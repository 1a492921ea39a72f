//! Keeps each answer until the votes change, and answers conditional requests.
//!
//! An outdated answer is made again for whoever asks for it next, so a lone visitor sees the
//! present. While the server is busy making answers, it serves outdated ones for a limited time,
//! and renews them in the background, one at a time. So a crowd does not wait, however fast uploads
//! come. An answer that may show a deleted or hidden report is not served for longer than a second.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::{CacheControl, ETag, HeaderMapExt, IfNoneMatch};
use quick_cache::sync::Cache;
use quick_cache::{OptionsBuilder, Weighter};
use sha2::{Digest, Sha256};
use tracing::Instrument;

use super::pages::{AgentSystem, error};
use super::problem::Problem;
use super::workload::{Making, Renewal};
use super::{App, Site};
use crate::summaries::Changes;

/// The room for answers grows with the site, since each is then more work to make again.
const LEAST_BYTES: u64 = 8 << 20;
const BYTES_FOR_A_CONTRIBUTOR: u64 = 120;
/// An older answer is outdated in any case. Some depend on the date, or on a replica's lag.
const CURRENT_FOR: Duration = Duration::from_secs(30);
/// No answer is served for longer, however busy the server is.
const LONGEST_LIFE: Duration = Duration::from_secs(300);
/// How long one is served that may show a removed report. A replica lags by no more, either.
const LIFE_AROUND_A_REMOVAL: Duration = Duration::from_secs(1);

pub(super) struct ResponseCache {
    responses: Cache<Key, Arc<Stored>, ResponseSize>,
    /// The uploads that this server has taken. A list of reports shows them before the votes do.
    uploads: AtomicU64,
    /// How often the cache has been cleared.
    generation: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    generation: u64,
    uri: Box<str>,
    encodings: Option<Box<[u8]>>,
    /// A person gets an error as a page.
    is_for_a_person: bool,
    /// The address that links are made from, where each visitor has its own.
    asked_url: Option<String>,
    /// The home page offers the download for the visitor's system.
    system: Option<AgentSystem>,
}

struct Stored {
    response: axum::http::Response<Bytes>,
    tag: Option<ETag>,
    /// When work on it began, and the [`version`](ResponseCache::version) of that moment.
    begun_at: Instant,
    version: u64,
}

#[derive(Clone)]
struct ResponseSize;

impl Weighter<Key, Arc<Stored>> for ResponseSize {
    fn weight(&self, key: &Key, stored: &Arc<Stored>) -> u64 {
        const HEADERS: usize = 2048;
        (key.uri.len()
            + key.asked_url.as_ref().map_or(0, String::len)
            + key.encodings.as_ref().map_or(0, |value| value.len())
            + HEADERS
            + stored.response.body().len()) as u64
    }
}

impl ResponseCache {
    pub(super) fn new() -> Self {
        let options = OptionsBuilder::new()
            .estimated_items_capacity(4096)
            .weight_capacity(LEAST_BYTES)
            // Each shard must have room for a large response.
            .shards(2)
            // Answers are short-lived, so most of the room goes to the recent ones, not the popular.
            .hot_allocation(0.2)
            .build();
        let options = options.expect("the options are valid");
        Self {
            responses: Cache::with_options(
                options,
                ResponseSize,
                Default::default(),
                Default::default(),
            ),
            uploads: AtomicU64::new(0),
            generation: AtomicU64::new(0),
        }
    }

    /// For a deletion through this server, whose sender expects to see it at once.
    pub(super) fn clear(&self) {
        self.generation.fetch_add(1, Relaxed);
        self.responses.clear();
    }

    /// For an upload through this server.
    pub(super) fn outdate(&self) {
        self.uploads.fetch_add(1, Relaxed);
    }

    fn key(&self, request: &Request, site: &Site) -> Key {
        let headers = request.headers();
        let uri = Uri::path_and_query(request.uri());
        Key {
            generation: self.generation.load(Relaxed),
            uri: uri.map_or("", |uri| uri.as_str()).into(),
            encodings: (headers.get(ACCEPT_ENCODING).map(HeaderValue::as_bytes)).map(Into::into),
            is_for_a_person: error::is_for_a_person(request),
            asked_url: site.asked_url(headers),
            system: (request.uri().path() == "/").then(|| AgentSystem::of_visitor(headers)),
        }
    }

    /// The size is rounded to a megabyte, so that it seldom changes.
    fn resize(&self, contributors: u64) {
        let room = (LEAST_BYTES + BYTES_FOR_A_CONTRIBUTOR * contributors).next_multiple_of(1 << 20);
        if self.responses.capacity() != room {
            self.responses.set_capacity(room);
        }
    }

    fn version(&self, changes: Changes) -> u64 {
        changes.version + self.uploads.load(Relaxed)
    }

    fn is_current(&self, stored: &Stored, changes: Changes) -> bool {
        stored.version == self.version(changes) && stored.begun_at.elapsed() < CURRENT_FOR
    }
}

/// A response that depends on more than its [`Key`] and the reports, or that is a stream, must say
/// `no-store`.
pub(super) async fn serve(State(app): State<App>, request: Request, next: Next) -> Response {
    let (cache, workload) = (&app.cache, &app.workload);
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let is_probe = matches!(request.uri().path(), "/readyz" | "/metrics");
    let changes = match app.summaries.changes() {
        Ok(changes) if is_read && !is_probe => changes,
        _ => return next.run(request).await,
    };
    let key = cache.key(&request, &app.site);
    let known = request.headers().typed_get();
    let making = match cache.responses.get(&key).filter(|it| it.is_alive(changes)) {
        None => workload.start_making(),
        Some(stored) if cache.is_current(&stored, changes) => return stored.reply(known),
        Some(outdated) => match workload.renew() {
            Renewal::Declined => return outdated.reply(known),
            Renewal::InBackground(making) => {
                tokio::spawn(make(app, making, key, changes, request, next).in_current_span());
                return outdated.reply(known);
            }
            Renewal::Now(making) => making,
        },
    };
    make(app, making, key, changes, request, next).await
}

/// Makes an answer and keeps it, or waits for another request that is making it.
async fn make(
    app: App,
    _making: Making,
    key: Key,
    changes: Changes,
    mut request: Request,
    next: Next,
) -> Response {
    let cache = &app.cache;
    let known = request.headers().typed_get();
    let may_serve = |stored: &Arc<Stored>| {
        stored.is_alive(changes) && (cache.is_current(stored, changes) || app.workload.is_busy())
    };
    // While an earlier answer may still be served, it stays. Otherwise others wait for this one.
    let mut placeholder = None;
    if !cache.responses.peek(&key).is_some_and(|it| may_serve(&it)) {
        cache.responses.remove_if(&key, |it| !may_serve(it));
        match cache.responses.get_value_or_guard_async(&key).await {
            // An answer that was begun before a removal may show the report, so a new one is made.
            Ok(stored) if changes.removed_at.is_some_and(|at| stored.begun_at < at) => {}
            Ok(stored) => return stored.reply(known),
            Err(empty) => placeholder = Some(empty),
        }
    }
    let (begun_at, version) = (Instant::now(), cache.version(changes));
    *request.method_mut() = Method::GET;
    let response = next.run(request).await;
    let policy = response.headers().typed_get::<CacheControl>();
    if policy.is_some_and(|policy| policy.no_store()) {
        return response;
    }
    let stored = match Stored::read(response, begun_at, version).await {
        Ok(stored) => Arc::new(stored),
        Err(error) => return Problem::internal(error).into_response(),
    };
    cache.resize(app.summaries.activity().contributors);
    let is_kept = stored.response.status() == StatusCode::OK;
    match placeholder {
        Some(placeholder) => drop(placeholder.insert(stored.clone())),
        None if is_kept => cache.responses.insert(key.clone(), stored.clone()),
        None => {}
    }
    if !is_kept {
        cache.responses.remove(&key);
    }
    stored.reply(known)
}

impl Stored {
    fn is_alive(&self, changes: Changes) -> bool {
        let is_near_removal = |removed_at| self.begun_at < removed_at + LIFE_AROUND_A_REMOVAL;
        let life = if changes.removed_at.is_some_and(is_near_removal) {
            LIFE_AROUND_A_REMOVAL
        } else {
            LONGEST_LIFE
        };
        self.begun_at.elapsed() < life
    }

    async fn read(
        response: Response,
        begun_at: Instant,
        version: u64,
    ) -> Result<Self, axum::Error> {
        let (mut parts, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await?;
        parts.headers.remove(CONTENT_LENGTH);
        let digest = data_encoding::BASE64URL_NOPAD.encode(&Sha256::digest(&body)[..12]);
        let tag: Option<ETag> = format!("W/\"{digest}\"").parse().ok();
        let tag = if parts.status == StatusCode::OK {
            tag
        } else {
            None
        };
        if let Some(tag) = tag.clone() {
            parts.headers.typed_insert(tag);
        }
        Ok(Self {
            // The body's buffer may be far larger than the body.
            response: Response::from_parts(parts, Bytes::copy_from_slice(&body)),
            tag,
            begun_at,
            version,
        })
    }

    fn reply(&self, known: Option<IfNoneMatch>) -> Response {
        let mut response = self.response.clone().map(Body::from);
        let tags = known.zip(self.tag.as_ref());
        if tags.is_some_and(|(known, tag)| !known.precondition_passes(tag)) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
            *response.body_mut() = Body::empty();
            response.headers_mut().remove(CONTENT_TYPE);
        }
        response
    }
}
