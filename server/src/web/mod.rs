//! Everything that knows HTTP and HTML.

mod adviser;
mod api;
mod assessment;
mod assets;
mod cache;
mod chart;
mod chosen_events;
mod connections;
mod context;
mod deadline;
mod links;
mod observe;
mod pages;
mod parts;
mod picture;
mod pictures;
mod problem;
mod proxies;
mod query;
mod query_string;
mod selection;
mod site;
mod submission;
mod words;
mod workload;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::from_fn_with_state;
use tokio::net::TcpListener;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::predicate::{DefaultPredicate, NotForContentType, Predicate};
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::cors::{Any, CorsLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use crate::ingest::{Ingest, Receipt, Refusal, Sender};
use crate::store::Store;
use crate::summaries::Summaries;
pub(crate) use site::Site;

/// For every response that does not set its own. Pages need nothing inline or from elsewhere.
const DEFAULT_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // A link's query may hold a delete token or a search.
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-cache"),
];

/// Most responses are compressed for one reader, so speed matters more than size.
const GZIP_LEVEL: CompressionLevel = CompressionLevel::Precise(3);

struct Shared {
    site: Site,
    store: Store,
    summaries: Arc<Summaries>,
    ingest: Ingest,
    pictures: pictures::PictureRenderer,
    observer: observe::Observer,
    cache: cache::ResponseCache,
    workload: Arc<workload::Workload>,
}

type App = Arc<Shared>;

impl Shared {
    async fn upload(&self, file: &[u8], from: Sender) -> Result<Receipt, Refusal> {
        let turn = self.workload.turn_to_upload();
        let receipt = self.ingest.upload(file, from, turn).await?;
        self.cache.outdate();
        Ok(receipt)
    }
}

/// Serves until `stop` resolves and the requests under way are answered.
pub(crate) async fn serve(
    listener: TcpListener,
    site: Site,
    store: Store,
    summaries: Arc<Summaries>,
    ingest: Ingest,
    stop: impl Future<Output = ()>,
) {
    let timeout = site.client_timeout;
    let app = Arc::new(Shared {
        site,
        store,
        summaries,
        ingest,
        pictures: pictures::PictureRenderer::new(),
        observer: observe::Observer::new(),
        cache: cache::ResponseCache::new(),
        workload: workload::Workload::new().into(),
    });
    connections::serve(listener, router(app), timeout, stop).await;
}

fn router(app: App) -> Router {
    let mut router = Router::new()
        .merge(api::routes())
        .merge(pages::routes())
        .merge(assets::routes())
        .fallback(problem::no_route)
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(CatchPanicLayer::custom(problem::panicked))
        .layer(from_fn_with_state(deadline::slots(), deadline::bound));
    for (name, value) in DEFAULT_HEADERS {
        let value = HeaderValue::from_static(value);
        router = router.layer(SetResponseHeaderLayer::if_not_present(name, value));
    }
    // A download keeps its length, and costs no time to send.
    let compressible =
        DefaultPredicate::new().and(NotForContentType::const_new("application/octet-stream"));
    router
        .layer(open_to_reads())
        .layer(from_fn_with_state(app.clone(), pages::error::as_page))
        .layer(
            CompressionLayer::new()
                .quality(GZIP_LEVEL)
                .compress_when(compressible),
        )
        .layer(from_fn_with_state(app.clone(), cache::serve))
        .layer(from_fn_with_state(app.clone(), observe::observe))
        .with_state(app)
}

/// Everything here is public and nothing uses a cookie, so any site's script may read it.
fn open_to_reads() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::HEAD])
        .allow_headers(Any)
        .expose_headers(Any)
        .vary([])
}
