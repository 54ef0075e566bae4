//! Reads inputs on every thread, and cuts them into batches of keys.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::keys::{Key, Parser, plain_int, words};
use super::threads::{lock, on_threads};
use super::{BadKey, Error, Keys, Options, Progress};
use crate::lines::{Block, MAX_LINE_BYTES, Reader, USUAL_WINDOW};

const BATCH_KEYS: usize = 8192;
/// More than a block can hold.
const POSITIONS_A_BLOCK: u64 = 2 * MAX_LINE_BYTES as u64;

/// A list, which is opened when its turn comes.
pub struct Input {
    open: Box<dyn FnOnce() -> io::Result<Reader> + Send>,
    pub(super) bytes: Option<u64>,
    /// Its name and its zstd window, if that is known to be larger than usual.
    pub(super) window: Option<(String, u64)>,
}

impl Input {
    pub fn new(open: impl FnOnce() -> io::Result<Reader> + Send + 'static) -> Self {
        Self { open: Box::new(open), bytes: None, window: None }
    }

    pub fn file(path: PathBuf) -> Self {
        let bytes = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        // An error shows when the file is opened for good.
        let window = bytes.and_then(|_| large_window(&Reader::open(&path).ok()?));
        Self { bytes, window, ..Self::new(move || Reader::open(&path)) }
    }

    /// Opens it ahead of its turn, which shows its window.
    pub(super) fn open_now(&mut self) -> io::Result<()> {
        let reader =
            std::mem::replace(&mut self.open, Box::new(|| Err(io::ErrorKind::NotFound.into())))()?;
        self.window = large_window(&reader);
        self.open = Box::new(|| Ok(reader));
        Ok(())
    }
}

fn large_window(reader: &Reader) -> Option<(String, u64)> {
    (reader.window() > USUAL_WINDOW).then(|| (reader.name().to_owned(), reader.window()))
}

/// Keys that follow each other in an input.
#[derive(Default)]
pub(super) struct Batch {
    pub numbers: Vec<u64>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    first_position: u64,
}

impl Batch {
    /// Each key that is not in `numbers`, after a position that grows through the inputs.
    pub fn keys(&self) -> impl Iterator<Item = (u64, &[u8])> + Clone {
        let mut start = 0;
        self.ends.iter().enumerate().map(move |(index, &end)| {
            let key = &self.bytes[std::mem::replace(&mut start, end)..end];
            (self.first_position + index as u64, key)
        })
    }

    #[inline]
    fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    fn restart(&mut self, first_position: u64) {
        self.numbers.clear();
        self.bytes.clear();
        self.ends.clear();
        self.first_position = first_position;
    }
}

/// Breaks with `Ok` once it needs no more keys, and with an error when it cannot go on.
pub(super) type Flow = ControlFlow<Result<(), Error>>;

pub(super) struct Scan<'a> {
    pub options: &'a Options,
    pub progress: &'a Progress,
    /// Whether numbers go to [`Batch::numbers`]. If not, their bytes are keys like any other.
    pub numbers_apart: bool,
}

impl Scan<'_> {
    /// Calls `take` from every thread. Of several reasons to stop, the one that comes first in
    /// the input is returned, whichever thread met its own first.
    pub fn run(
        &self,
        inputs: Vec<Input>,
        take: &(dyn Fn(&Batch) -> Flow + Sync),
    ) -> Result<(), Error> {
        let source = Mutex::new(Source { waiting: inputs.into_iter(), open: None, blocks: 0 });
        let stops = on_threads(self.options.threads.get(), || {
            let mut parser = Parser::new(self.options.keys);
            let (mut block, mut batch) = (Block::default(), Batch::default());
            loop {
                let (number, read) = lock(&source).read(&mut block);
                let flow = match read {
                    Ok(name) => {
                        batch.restart(number * POSITIONS_A_BLOCK);
                        self.cut(&name?, &block, &mut parser, &mut batch, take)
                    }
                    Err(error) => Flow::Break(Err(Error::Read(error))),
                };
                if let Flow::Break(outcome) = flow {
                    lock(&source).close();
                    return Some((number, outcome));
                }
            }
        });
        let first = stops.into_iter().flatten().min_by_key(|(number, _)| *number);
        first.map_or(Ok(()), |(_, outcome)| outcome)
    }

    fn cut(
        &self,
        input: &str,
        block: &Block,
        parser: &mut Parser,
        batch: &mut Batch,
        take: &dyn Fn(&Batch) -> Flow,
    ) -> Flow {
        let Options { keys, field, skip_invalid, .. } = *self.options;
        let longest_key = self.options.longest_key();
        let (mut lines, mut skipped) = (0, 0);
        let mut add = |batch: &mut Batch, line: u64, text: Result<&[u8], BadKey>| {
            let error = match text.and_then(|text| parser.parse(text)) {
                Ok(Key::Bytes(key)) if key.len() > longest_key => {
                    Error::KeyTooLong { input: input.to_owned(), line, bytes: key.len() }
                }
                Ok(key) => {
                    match key {
                        Key::Bytes(key) => batch.push(key),
                        Key::Number(number) if self.numbers_apart => batch.numbers.push(number),
                        Key::Number(number) => batch.push(&number.to_be_bytes()),
                    }
                    if batch.ends.len() == BATCH_KEYS {
                        take(batch)?;
                        batch.restart(batch.first_position + BATCH_KEYS as u64);
                    }
                    return Flow::Continue(());
                }
                Err(_) if skip_invalid => {
                    skipped += 1;
                    return Flow::Continue(());
                }
                Err(cause) => Error::Invalid { input: input.to_owned(), line, cause },
            };
            take(batch)?;
            Flow::Break(Err(error))
        };
        let lines_are_ints = keys == Keys::Int && field.is_none() && self.numbers_apart;
        for (line, text) in block.lines() {
            lines += 1;
            if lines_are_ints && let Some(number) = plain_int(text) {
                batch.numbers.push(number);
                continue;
            }
            match field {
                _ if text.trim_ascii_start().is_empty() => {}
                None if keys == Keys::Word => {
                    words(text).try_for_each(|word| add(batch, line, Ok(word)))?
                }
                None => add(batch, line, Ok(text))?,
                Some(field) => {
                    add(
                        batch,
                        line,
                        words(text).nth(field.get() - 1).ok_or(BadKey::NoField(field)),
                    )?;
                }
            }
        }
        self.progress.lines_read.fetch_add(lines, Relaxed);
        self.progress.lines_skipped.fetch_add(skipped, Relaxed);
        take(batch)
    }
}

/// The blocks of all inputs, in order.
struct Source {
    waiting: std::vec::IntoIter<Input>,
    open: Option<(Arc<str>, Reader)>,
    blocks: u64,
}

impl Source {
    /// The block's number, and the name of its input unless all are read.
    fn read(&mut self, block: &mut Block) -> (u64, io::Result<Option<Arc<str>>>) {
        self.blocks += 1;
        (self.blocks, self.read_next(block).inspect_err(|_| self.close()))
    }

    fn read_next(&mut self, block: &mut Block) -> io::Result<Option<Arc<str>>> {
        loop {
            if let Some((name, reader)) = &mut self.open
                && reader.read_block(block)?
            {
                return Ok(Some(Arc::clone(name)));
            }
            self.open = None;
            let Some(input) = self.waiting.next() else { return Ok(None) };
            let reader = (input.open)()?;
            if let (None, Some((name, _))) = (input.window, large_window(&reader)) {
                let advice = "give it as a file, or decompress it first";
                return Err(io::Error::other(format!("{name} has a long zstd window; {advice}")));
            }
            self.open = Some((reader.name().into(), reader));
        }
    }

    fn close(&mut self) {
        (self.waiting, self.open) = Default::default();
    }
}
