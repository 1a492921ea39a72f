//! Draws preview images without starving the rest: one at a time, each once, behind a short queue.

use std::sync::Arc;

use axum::body::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::problem::{Problem, Result};
use crate::web::picture::Preview;

/// Different pictures that may wait. Requests for the same one share a place.
const QUEUE: usize = 32;
const KEPT_BYTES: u64 = 8 << 20;
const USUAL_BYTES: u64 = 50_000;

pub(super) struct PictureRenderer {
    drawing: Arc<Semaphore>,
    queue: Semaphore,
    /// By a digest of what the picture shows, so nothing here can be out of date, and a deleted
    /// report's picture cannot be asked for.
    drawn: Cache<[u8; 32], Bytes, PictureSize>,
}

#[derive(Clone)]
struct PictureSize;

impl Weighter<[u8; 32], Bytes> for PictureSize {
    fn weight(&self, _: &[u8; 32], png: &Bytes) -> u64 {
        png.len() as u64
    }
}

impl PictureRenderer {
    pub(super) fn new() -> Self {
        Self {
            drawing: Arc::new(Semaphore::new(1)),
            queue: Semaphore::new(QUEUE),
            drawn: Cache::with_weighter(
                (KEPT_BYTES / USUAL_BYTES) as usize,
                KEPT_BYTES,
                PictureSize,
            ),
        }
    }

    pub(super) async fn png(&self, preview: Preview) -> Result<Bytes> {
        let digest: [u8; 32] = Sha256::digest(format!("{preview:?}")).into();
        self.drawn
            .get_or_insert_async(&digest, self.draw(preview))
            .await
    }

    async fn draw(&self, preview: Preview) -> Result<Bytes> {
        let busy = |_| Problem::busy("too many pictures are waiting to be drawn");
        let _place = self.queue.try_acquire().map_err(busy)?;
        let permit = self.drawing.clone().acquire_owned().await;
        let drawing = tokio::task::spawn_blocking(move || {
            // Held by the thread, which goes on drawing if the visitor leaves.
            let _permit = permit;
            preview.png()
        });
        let png = drawing
            .await
            .map_err(Problem::internal)?
            .map_err(Problem::internal)?;
        Ok(png.into_boxed_slice().into())
    }
}

#[cfg(test)]
mod tests {
    use axum::http::StatusCode;
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_new_pictures_and_still_serves_known_ones() {
        let pictures = PictureRenderer::new();
        let preview = |figure: usize| Preview {
            figure: figure.to_string(),
            ..Preview::default()
        };
        let known = pictures.png(preview(0)).await.unwrap();

        let _in_use = pictures.drawing.acquire().await.unwrap();
        let mut waiting: Vec<_> = (1..=QUEUE)
            .map(|n| Box::pin(pictures.png(preview(n))))
            .collect();
        assert!(
            waiting
                .iter_mut()
                .all(|picture| picture.now_or_never().is_none())
        );
        let refused = pictures.png(preview(QUEUE + 1)).await.unwrap_err();
        assert_eq!(refused.status, StatusCode::SERVICE_UNAVAILABLE);
        assert_eq!(pictures.png(preview(0)).await.unwrap(), known);
    }
}
