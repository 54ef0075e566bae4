//! Reading a body: decompression and the size limit.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::heavy::HeavyWork;
use super::result::JobError;
use crate::fetch::{Coding, Decoder, ErrorCode, Failure, Response, SMALL_BODY};
use crate::spill::Spool;
use crate::store;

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

thread_local! {
    /// Where this thread's bodies are decompressed into, a piece at a time.
    static DECODED: RefCell<Vec<u8>> = RefCell::new(vec![0; 32 << 10]);
}

/// Hands up to `limit` decoded bytes to `take`, and the bytes as sent to `wire`.
pub async fn read_body(
    heavy: &HeavyWork,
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
            window_memory = Some(heavy.reserve_window(response, bytes).await?);
        }
        let mut input = &chunk[..(sent_limit - received).min(chunk.len() as u64) as usize];
        received += chunk.len() as u64;
        if let Some(wire) = &mut wire {
            wire.append(input)?;
        }
        loop {
            if decoded > SMALL_BODY {
                response.reserve_large().await;
            }
            if decoded >= next_turn {
                next_turn += SLICE;
                tokio::task::yield_now().await;
            }
            let step = DECODED.with_borrow_mut(|buffer| {
                let piece = match &mut decoder {
                    None => std::mem::take(&mut input),
                    Some(decoder) => {
                        let step = decoder.step(&mut input, buffer);
                        &buffer[..step.map_err(|failure| Failure { status, ..failure })?]
                    }
                };
                let room = (limit - decoded).min(piece.len() as u64);
                decoded += room;
                Ok::<_, JobError>(match () {
                    () if piece.is_empty() => ControlFlow::Break(None),
                    () if take(&piece[..room as usize])?.is_break() => {
                        ControlFlow::Break(Some(End::Abandoned))
                    }
                    () if room < piece.len() as u64 => ControlFlow::Break(Some(End::Cut)),
                    () => ControlFlow::Continue(()),
                })
            });
            match step? {
                ControlFlow::Continue(()) => {}
                ControlFlow::Break(None) => break,
                ControlFlow::Break(Some(end)) => return Ok(end),
            }
        }
        if received > sent_limit {
            return Ok(End::Cut);
        }
    }
    if decoder.is_some_and(|decoder| decoder.is_cut_short()) {
        let failure = Failure::new(ErrorCode::IncompleteBody, "the compressed body stops short");
        return Err(Failure { status, ..failure }.into());
    }
    Ok(End::Whole)
}

/// Reads a body that nothing needs if it is short, since that keeps the connection open.
pub async fn discard(mut response: Response<'_>) {
    if response.declared_length().is_some_and(|length| length <= SMALL_BODY) {
        while let Ok(Some(_)) = response.chunk().await {}
    }
}
