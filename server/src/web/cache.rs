//! Lets a crowd share one response, and answers conditional requests.
//!
//! A response is shared only within the second in which work on it began. Nothing is therefore
//! ever invalidated: whatever is deleted or hidden, through whichever server, is gone from every
//! cache a second later. Only URLs in demand are kept at all, so a lone visitor sees the present.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::{CacheControl, ETag, HeaderMapExt, IfNoneMatch};
use quick_cache::Weighter;
use sha2::{Digest, Sha256};

use super::pages::AgentSystem;
use super::problem::Problem;
use super::{App, Site};

const PERIOD: Duration = Duration::from_secs(1);
const CAPACITY_BYTES: u64 = 16 << 20;
/// Requests in a period that put a URL in demand.
const IN_DEMAND: u32 = 10;
/// URLs share this many counts of demand. Two that share one are only kept sooner.
const COUNTS: usize = 4096;

pub(super) struct ResponseCache {
    responses: quick_cache::sync::Cache<Key, Arc<Stored>, ResponseSize>,
    /// The period of the latest request, and the number of recent requests.
    demand: Box<[Mutex<(u64, u32)>]>,
    hasher: foldhash::fast::RandomState,
    started: Instant,
    /// The period in which old responses were last removed.
    swept: AtomicU64,
    /// How often the cache has been cleared.
    generation: AtomicU64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    period: u64,
    generation: u64,
    uri: Box<str>,
    /// The request's headers that a response may depend on.
    varies_by: [Option<Box<[u8]>>; 2],
    /// The address that links are made from, where each visitor has its own.
    asked_url: Option<String>,
    /// The home page offers the download for the visitor's system.
    system: AgentSystem,
}

struct Stored {
    response: axum::http::Response<Bytes>,
    tag: Option<ETag>,
}

#[derive(Clone)]
struct ResponseSize;

impl Weighter<Key, Arc<Stored>> for ResponseSize {
    fn weight(&self, key: &Key, stored: &Arc<Stored>) -> u64 {
        const HEADERS: usize = 2048;
        let varied: usize = key
            .varies_by
            .iter()
            .flatten()
            .map(|value| value.len())
            .sum();
        (key.uri.len()
            + key.asked_url.as_ref().map_or(0, String::len)
            + varied
            + HEADERS
            + stored.response.body().len()) as u64
    }
}

impl ResponseCache {
    pub(super) fn new() -> Self {
        Self {
            // A low estimate of the items gives few shards, each with room for a large response.
            responses: quick_cache::sync::Cache::with_weighter(64, CAPACITY_BYTES, ResponseSize),
            demand: (0..COUNTS).map(|_| Mutex::default()).collect(),
            hasher: Default::default(),
            started: Instant::now(),
            swept: AtomicU64::new(0),
            generation: AtomicU64::new(0),
        }
    }

    /// For a deletion through this server, whose sender expects to see it at once.
    pub(super) fn clear(&self) {
        self.generation.fetch_add(1, Relaxed);
    }

    fn key(&self, request: &Request, site: &Site) -> Key {
        let period = (self.started.elapsed().as_millis() / PERIOD.as_millis()) as u64;
        if self.swept.load(Relaxed) < period && self.swept.fetch_max(period, Relaxed) < period {
            self.responses.retain(|key, _| key.period >= period);
        }
        let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
        let uri = Uri::path_and_query(request.uri());
        Key {
            period,
            generation: self.generation.load(Relaxed),
            uri: uri.map_or("", |uri| uri.as_str()).into(),
            varies_by: [ACCEPT, ACCEPT_ENCODING].map(|name| header(name).map(Into::into)),
            asked_url: site.asked_url(request.headers()),
            system: AgentSystem::of_visitor(request.headers()),
        }
    }

    /// Counts a request. Half of the last period's count is carried over.
    fn is_in_demand(&self, key: &Key) -> bool {
        let count = &self.demand[self.hasher.hash_one(&key.uri) as usize % COUNTS];
        let (period, requests) = &mut *count.lock().unwrap_or_else(PoisonError::into_inner);
        *requests = match key.period.saturating_sub(*period) {
            0 => requests.saturating_add(1),
            1 => *requests / 2 + 1,
            _ => 1,
        };
        *period = key.period.max(*period);
        *requests > IN_DEMAND
    }
}

/// A response that depends on more than its [`Key`], or that is a stream, must say `no-store`.
pub(super) async fn serve(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let cache = &app.cache;
    if !matches!(*request.method(), Method::GET | Method::HEAD) || request.uri().path() == "/readyz"
    {
        return next.run(request).await;
    }
    let key = cache.key(&request, &app.site);
    let in_demand = cache.is_in_demand(&key);
    let known = request.headers().typed_get();
    // Whoever asks while the response is being made waits for it here.
    let placeholder = match cache.responses.get_value_or_guard_async(&key).await {
        Ok(stored) => return stored.reply(known),
        Err(placeholder) => placeholder,
    };
    *request.method_mut() = Method::GET;
    let response = next.run(request).await;
    let policy = response.headers().typed_get::<CacheControl>();
    if policy.is_some_and(|policy| policy.no_store()) {
        return response;
    }
    let stored = match Stored::read(response).await {
        Ok(stored) => Arc::new(stored),
        Err(error) => return Problem::internal(error).into_response(),
    };
    let _ = placeholder.insert(stored.clone());
    if !in_demand || stored.response.status() != StatusCode::OK {
        cache.responses.remove(&key);
    }
    stored.reply(known)
}

impl Stored {
    async fn read(response: Response) -> Result<Self, axum::Error> {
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
        let response = Response::from_parts(parts, body);
        Ok(Self { response, tag })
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
