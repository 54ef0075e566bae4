//! ParseResult a body: decompression, the size limit and the memory that they need.

use std::ops::ControlFlow;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::{JobError, Worker};
use crate::fetch::{Coding, Decoder, ErrorCode, Failure, Response, SMALL_BODY};
use crate::store::{self, Spool};

pub const WINDOW: usize = 32 << 10;
/// Decoded bytes between two turns for the thread's other requests.
const SLICE: u64 = 1 << 20;

/// Why reading stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// The body is longer than the limit.
    Cut,
    /// The reader wanted no more.
    Abandoned,
}

/// Pays for a decoder's window. The next window may be on another thread, so dropping this makes
/// sure that the allocator does not keep the last.
struct WindowMemory<'a> {
    worker: &'a Worker,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Drop for WindowMemory<'_> {
    fn drop(&mut self) {
        self.worker.trimmer.borrow_mut().make_room();
    }
}

impl Worker {
    /// Hands up to `limit` decoded bytes to `take`, and the bytes as sent to `wire`.
    pub(super) async fn read_body(
        &self,
        response: &mut Response<'_>,
        limit: u64,
        mut wire: Option<&mut Spool>,
        mut take: impl FnMut(&[u8]) -> Result<ControlFlow<()>, store::Error>,
    ) -> Result<End, JobError> {
        let status = Some(response.status());
        let coding = Coding::of(response.headers());
        if response.head_bytes() > SMALL_BODY / 2 {
            response.reserve_large().await;
        }
        // Declared before the decoder, so that it is dropped after it.
        let mut window_memory = None;
        let mut decoder = coding.map(Decoder::new);
        // Compressed bytes that decode to nothing must end too.
        let sent_limit = limit.saturating_add(coding.map_or(0, |_| limit / 8 + 1024));
        let (mut received, mut decoded, mut next_turn) = (0, 0, SLICE);
        while let Some(chunk) = response.chunk().await? {
            if window_memory.is_none()
                && let Some(bytes) = coding.and_then(|coding| coding.large_window(*chunk.first()?))
            {
                window_memory = Some(self.reserve_window(response, bytes).await?);
            }
            let mut input = &chunk[..(sent_limit - received).min(chunk.len() as u64) as usize];
            received += chunk.len() as u64;
            if let Some(wire) = &mut wire {
                wire.write(input)?;
            }
            loop {
                if decoded > SMALL_BODY {
                    response.reserve_large().await;
                }
                if decoded >= next_turn {
                    next_turn += SLICE;
                    tokio::task::yield_now().await;
                }
                let mut window = self.window.borrow_mut();
                let piece = match &mut decoder {
                    None => std::mem::take(&mut input),
                    Some(decoder) => {
                        let step = decoder.step(&mut input, &mut window);
                        &window[..step.map_err(|failure| Failure { status, ..failure })?]
                    }
                };
                if piece.is_empty() {
                    break;
                }
                let room = (limit - decoded).min(piece.len() as u64);
                decoded += room;
                if take(&piece[..room as usize])?.is_break() {
                    return Ok(End::Abandoned);
                }
                if room < piece.len() as u64 {
                    return Ok(End::Cut);
                }
            }
            if received > sent_limit {
                return Ok(End::Cut);
            }
        }
        if decoder.is_some_and(|decoder| decoder.is_cut_short()) {
            let failure =
                Failure::new(ErrorCode::IncompleteBody, "the compressed body stops short");
            return Err(Failure { status, ..failure }.into());
        }
        Ok(End::Whole)
    }

    async fn reserve_window(
        &self,
        response: &mut Response<'_>,
        bytes: u64,
    ) -> Result<WindowMemory<'_>, Failure> {
        if !self.context.slots.reclaim_window_memory() {
            // To wait here would keep this request's memory, which may be the very memory needed.
            let failure = Failure::new(ErrorCode::BadEncoding, "no memory to decompress it yet");
            return Err(Failure { is_stale: true, is_final: false, ..failure });
        }
        // Always in this order, or two bodies could each hold what the other waits for.
        response.reserve_large().await;
        Ok(WindowMemory { worker: self, _permit: self.reserve_heavy(bytes).await })
    }

    /// Waits for `bytes` of the memory for heavy work, or for all of it if that is less.
    pub(super) async fn reserve_heavy(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        let permits = (bytes.min(self.context.budget.heavy_bytes) >> 10).min(u32::MAX.into());
        let memory = Arc::clone(&self.context.heavy).acquire_many_owned(permits as u32).await.ok();
        if bytes > self.context.options.memory_limit / 8 {
            self.trimmer.borrow_mut().make_room();
        }
        memory
    }
}

/// Reads a body that nothing needs if it is short, since that keeps the connection open.
pub async fn discard(mut response: Response<'_>) {
    if response.declared_length().is_some_and(|length| length <= SMALL_BODY) {
        while let Ok(Some(_)) = response.chunk().await {}
    }
}
