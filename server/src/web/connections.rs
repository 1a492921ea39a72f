//! Accepts connections, drops those that stall, and lets the rest finish when the server stops.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::serve::Listener;
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use nix::sys::resource::{Resource, getrlimit};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_io_timeout::TimeoutStream;

/// The request line and the headers together; more gets status 431. It is also the size of a
/// connection's buffer.
const HEAD_BYTES: usize = 32 * 1024;
/// With the limit on each request's body, this bounds the memory that clients can occupy.
const MOST_CONNECTIONS: u64 = 512;
/// File descriptors that are left for the database, downloads and the log.
const RESERVED_FILES: u64 = 96;
/// A connection is never closed for another within this time of its last use.
const GRACE: Duration = Duration::from_millis(250);
const BEING_SERVED: u64 = u64::MAX;

/// A client has `timeout` to send a request's head, and as long to take any more of a response.
pub(super) async fn serve(
    mut listener: TcpListener,
    router: Router,
    timeout: Duration,
    stop: impl Future<Output = ()>,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(timeout)
        .max_header_size(HEAD_BYTES)
        .max_buf_size(HEAD_BYTES);
    let graceful = GracefulShutdown::new();
    let mut stop = pin!(stop);
    let mut open = OpenConnections::new();
    let started = Instant::now();
    loop {
        // This `accept` retries after errors, such as having no file descriptor left.
        let (socket, peer) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        tokio::select! {
            () = open.make_room() => {}
            () = &mut stop => break,
        }
        let _ = socket.set_nodelay(true);
        let mut socket = TimeoutStream::new(socket);
        socket.set_write_timeout(Some(timeout));

        let last_used = LastUsed::now(started);
        let router = TowerToHyperService::new(router.clone());
        let used = last_used.clone();
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            // Nothing that the client does can delay the response to a request without a body.
            if request.body().is_end_stream() {
                used.micros.store(BEING_SERVED, Relaxed)
            } else {
                used.touch()
            }
            let responded = used.clone();
            let used = used.clone();
            let on_frame = move |frame| {
                used.touch();
                frame
            };
            router.call(request).map_ok(move |response| {
                responded.touch();
                response.map(|body| body.map_frame(on_frame))
            })
        });
        let connection =
            graceful.watch(http.serve_connection(TokioIo::new(Box::pin(socket)), service));
        let task = tokio::spawn(async {
            if let Err(error) = connection.await {
                tracing::debug!(%error, "a connection broke off");
            }
        });
        open.tasks.push((task, last_used));
    }
    drop(listener);
    graceful.shutdown().await;
}

struct OpenConnections {
    tasks: Vec<(JoinHandle<()>, LastUsed)>,
    limit: usize,
}

impl OpenConnections {
    fn new() -> Self {
        let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
        let limit = files
            .saturating_sub(RESERVED_FILES)
            .clamp(8, MOST_CONNECTIONS);
        Self {
            tasks: Vec::new(),
            limit: limit as usize,
        }
    }

    /// At the limit, closes the connection that has gone unused for the longest, or waits until
    /// there is one. Refusing the new one instead would let idle connections keep everyone out.
    async fn make_room(&mut self) {
        while self.tasks.len() >= self.limit {
            self.tasks.retain(|(task, _)| !task.is_finished());
            let unused = self
                .tasks
                .iter()
                .filter_map(|(task, last_used)| Some((last_used.unused_for()?, task)));
            match unused.max_by_key(|(time, _)| *time) {
                _ if self.tasks.len() < self.limit => break,
                Some((time, task)) if time > GRACE => {
                    task.abort();
                    tokio::task::yield_now().await;
                }
                _ => tokio::time::sleep(GRACE / 10).await,
            }
        }
    }
}

/// When a connection was opened, began a request, or took part of a response. The bytes of an
/// unfinished request do not count, since sending them slowly is how a client would hold on.
#[derive(Clone)]
struct LastUsed {
    epoch: Instant,
    micros: Arc<AtomicU64>,
}

impl LastUsed {
    fn now(epoch: Instant) -> Self {
        let micros = Arc::default();
        let last_used = Self { epoch, micros };
        last_used.touch();
        last_used
    }

    /// `None` while the server is working on its request.
    fn unused_for(&self) -> Option<Duration> {
        let micros = Some(self.micros.load(Relaxed)).filter(|micros| *micros != BEING_SERVED)?;
        Some(
            self.epoch
                .elapsed()
                .saturating_sub(Duration::from_micros(micros)),
        )
    }

    fn touch(&self) {
        let micros = self.epoch.elapsed().as_micros();
        self.micros.store(micros as u64, Relaxed);
    }
}
