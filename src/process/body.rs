//! Reading a body: decompression and the size limit.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::heavy::HeavyWork;
use super::result::JobError;
use crate::fetch::{Chunk, Coding, Decoder, ErrorCode, Failure, Response, SMALL_BODY};
use crate::spill::Spool;
use crate::store;

/// Decoded bytes between two turns for the thread's other requests.
const SLICE: u64 = 1 << 20;
/// What each spool of a body that waits for a slow server keeps in memory.
pub const PARKED_BYTES: usize = 16 << 10;

/// Why reading stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// The body is longer than the limit.
    Cut,
    /// The reader wanted no more.
    Abandoned,
}

/// Takes a decoded body.
pub trait BodySink {
    /// Breaks if it wants no more.
    fn take(&mut self, bytes: &[u8]) -> Result<ControlFlow<()>, store::Error>;

    /// Whether any of its spools has more than [`PARKED_BYTES`].
    fn is_large(&self) -> bool;

    /// Moves to disk what it keeps.
    fn park(&mut self) -> Result<(), store::Error>;
}

impl BodySink for Spool {
    fn take(&mut self, bytes: &[u8]) -> Result<ControlFlow<()>, store::Error> {
        self.append(bytes).map(ControlFlow::Continue)
    }

    fn is_large(&self) -> bool {
        self.len() > PARKED_BYTES as u64
    }

    fn park(&mut self) -> Result<(), store::Error> {
        self.shrink_to(PARKED_BYTES)
    }
}

thread_local! {
    /// Where this thread's bodies are decompressed into, a piece at a time.
    static DECODED: RefCell<Vec<u8>> = RefCell::new(vec![0; 32 << 10]);
}

/// Hands up to `limit` decoded bytes to `sink`, and the bytes as sent to `wire`.
pub async fn read_body(
    heavy: &HeavyWork,
    response: &mut Response<'_>,
    limit: u64,
    wire: Option<&mut Spool>,
    sink: &mut impl BodySink,
) -> Result<End, JobError> {
    if response.has_large_head() {
        response.reserve_large().await;
    }
    let coding = Coding::of(response.headers());
    let mut output = Output { decoder: coding.map(Decoder::new), limit, decoded: 0, uncharged: 0 };
    // Compressed bytes that decode to nothing must end too.
    let sent_limit = limit.saturating_add(coding.map_or(0, |_| limit / 8 + 1024));
    let end = match coding.filter(|coding| coding.has_large_window()) {
        None => receive(response, sent_limit, wire, Some((&mut output, sink))).await?,
        Some(coding) => {
            let body = (response, sent_limit, wire);
            return Box::pin(decode_afterwards(heavy, body, coding, output, sink)).await;
        }
    };
    output.finish(end, response)
}

/// Reads up to `limit` bytes as they are sent, into `wire` and through `decoded`.
async fn receive<S: BodySink>(
    response: &mut Response<'_>,
    limit: u64,
    mut wire: Option<&mut Spool>,
    mut decoded: Option<(&mut Output, &mut S)>,
) -> Result<End, JobError> {
    let mut received = 0;
    loop {
        let needs_files = wire.as_ref().is_some_and(|wire| wire.is_large())
            || decoded.as_ref().is_some_and(|(_, sink)| sink.is_large());
        let chunk = match response.chunk(needs_files).await? {
            Chunk::Data(chunk) => chunk,
            Chunk::End => return Ok(End::Whole),
            Chunk::Park => {
                wire.as_mut().map_or(Ok(()), |wire| wire.park())?;
                if let Some((output, sink)) = &mut decoded {
                    output.uncharged = 0;
                    sink.park()?;
                }
                continue;
            }
        };
        let input = &chunk[..(limit - received).min(chunk.len() as u64) as usize];
        received += chunk.len() as u64;
        wire.as_mut().map_or(Ok(()), |wire| wire.append(input))?;
        if let Some((output, sink)) = &mut decoded
            && let Some(end) = output.push(input, response, *sink).await?
        {
            return Ok(end);
        }
        if received > limit {
            return Ok(End::Cut);
        }
    }
}

/// For a coding whose window takes megabytes, which no slow server may keep from the others.
async fn decode_afterwards<S: BodySink>(
    heavy: &HeavyWork,
    (response, sent_limit, wire): (&mut Response<'_>, u64, Option<&mut Spool>),
    coding: Coding,
    output: Output,
    sink: &mut S,
) -> Result<End, JobError> {
    let mut own = heavy.spool();
    let sent = wire.unwrap_or(&mut own);
    let received = receive::<S>(response, sent_limit, Some(sent), None).await;
    response.end();
    // The decoder is declared after its memory, so that it is dropped first.
    let mut memory = None;
    let (mut output, mut read, mut block) = (output, (0, 0), Vec::new());
    while sent.next_block(&mut read, &mut block)? {
        if memory.is_none()
            && let Some(bytes) = block.first().and_then(|&first| coding.large_window(first))
        {
            memory = Some(heavy.reserve_window(response, bytes).await?);
        }
        if let Some(end) = output.push(&block, response, sink).await? {
            return Ok(end);
        }
    }
    output.finish(received?, response)
}

/// Decodes a body for its sink.
struct Output {
    decoder: Option<Decoder>,
    limit: u64,
    decoded: u64,
    /// Decoded since the sink was last parked.
    uncharged: u64,
}

impl Output {
    /// Returns why no more is wanted, if none is.
    async fn push(
        &mut self,
        mut input: &[u8],
        response: &mut Response<'_>,
        sink: &mut impl BodySink,
    ) -> Result<Option<End>, JobError> {
        let status = Some(response.status());
        loop {
            if self.uncharged > SMALL_BODY {
                response.reserve_large().await;
            }
            let before = self.decoded;
            let step = DECODED.with_borrow_mut(|buffer| {
                let piece = match &mut self.decoder {
                    None => std::mem::take(&mut input),
                    Some(decoder) => {
                        let step = decoder.step(&mut input, buffer);
                        &buffer[..step.map_err(|failure| Failure { status, ..failure })?]
                    }
                };
                let room = (self.limit - self.decoded).min(piece.len() as u64);
                (self.decoded, self.uncharged) = (self.decoded + room, self.uncharged + room);
                Ok::<_, JobError>(match () {
                    () if piece.is_empty() => ControlFlow::Break(None),
                    () if sink.take(&piece[..room as usize])?.is_break() => {
                        ControlFlow::Break(Some(End::Abandoned))
                    }
                    () if room < piece.len() as u64 => ControlFlow::Break(Some(End::Cut)),
                    () => ControlFlow::Continue(()),
                })
            });
            if let ControlFlow::Break(end) = step? {
                return Ok(end);
            }
            if self.decoded / SLICE > before / SLICE {
                tokio::task::yield_now().await;
            }
        }
    }

    fn finish(self, end: End, response: &Response<'_>) -> Result<End, JobError> {
        if end == End::Whole && self.decoder.is_some_and(|decoder| decoder.is_cut_short()) {
            let failure =
                Failure::new(ErrorCode::IncompleteBody, "the compressed body stops short");
            return Err(Failure { status: Some(response.status()), ..failure }.into());
        }
        Ok(end)
    }
}

/// Reads a body that nothing needs if it is short, since that keeps the connection open.
pub async fn discard(mut response: Response<'_>) {
    if response.declared_length().is_some_and(|length| length <= SMALL_BODY) {
        while let Ok(Chunk::Data(_) | Chunk::Park) = response.chunk(false).await {}
    }
}
