//! The body of a POST, read within the limits, and the address that it came from.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequest, Request};
use axum::http::StatusCode;
use firstcall_report::{Error as FileError, limits};
use futures_util::TryStreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::problem::{Problem, Result};
use super::{App, proxies};
use crate::ingest::Sender;

/// A form adds some lines to the file that it carries.
const BODY_BYTES: usize = limits::FILE_BYTES + 4096;
/// An oversized body is read this far and thrown away. Most clients send all of it before they
/// look at the answer, and would otherwise see a broken connection and no reason.
const DRAINED_BYTES: usize = 32 * limits::FILE_BYTES;
/// Several times a real report. Only larger bodies wait for a permit, so a crowd of them can neither
/// fill the memory nor keep real reports out.
const USUAL_BYTES: usize = 128 * 1024;
static LARGE_BODIES: Semaphore = Semaphore::const_new(8);

pub(super) struct Submission {
    pub(super) body: Vec<u8>,
    pub(super) from: Sender,
    _permit: Option<SemaphorePermit<'static>>,
}

impl FromRequest<App> for Submission {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        let peer = peer
            .ok_or_else(|| Problem::internal("a request has no address"))?
            .ip();
        let from = proxies::sender(peer, &request, &app.site.trusted_proxies);
        let mut submission = Self {
            body: Vec::new(),
            from,
            _permit: None,
        };
        let timeout = app.site.client_timeout;
        let mut length = 0;
        let reading = submission.read(request.into_body(), &mut length);
        match tokio::time::timeout(timeout, reading).await {
            _ if length > BODY_BYTES => Err(FileError::TooLarge.into()),
            Ok(Ok(())) => Ok(submission),
            Ok(Err(_)) => Err(FileError::Truncated.into()),
            Err(_) => {
                let detail = format!("the body did not arrive within {} s", timeout.as_secs());
                Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail))
            }
        }
    }
}

impl Submission {
    async fn read(
        &mut self,
        body: Body,
        length: &mut usize,
    ) -> std::result::Result<(), axum::Error> {
        let mut chunks = body.into_data_stream();
        while *length <= DRAINED_BYTES
            && let Some(chunk) = chunks.try_next().await?
        {
            *length += chunk.len();
            if *length > BODY_BYTES {
                (self.body, self._permit) = (Vec::new(), None);
                continue;
            }
            if *length > USUAL_BYTES && self._permit.is_none() {
                self._permit = LARGE_BODIES.acquire().await.ok();
            }
            self.body.extend_from_slice(&chunk);
        }
        Ok(())
    }
}
