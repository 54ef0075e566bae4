use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use super::keys::write_decimal;
use super::threads::lock;
use super::{Error, Options, Progress};

const BLOCK_BYTES: usize = 64 << 10;

/// Where the threads' lines go.
pub(super) struct Output<'a> {
    pub options: &'a Options,
    pub progress: &'a Progress,
    pub out: Mutex<&'a mut (dyn Write + Send)>,
}

/// One thread's lines, which are written in whole blocks. The last needs [`Self::flush`].
pub(super) struct Printer<'a, 'o> {
    output: &'a Output<'o>,
    block: Vec<u8>,
    lines: u64,
}

impl<'a, 'o> Printer<'a, 'o> {
    pub fn new(output: &'a Output<'o>) -> Self {
        Self { output, block: Vec::new(), lines: 0 }
    }

    #[inline]
    pub fn key(&mut self, count: Option<u64>, key: &[u8]) -> Result<(), Error> {
        if let Some(count) = count {
            write_decimal(&mut self.block, count);
            self.block.push(b'\t');
        }
        let Options { keys, show, .. } = self.output.options;
        keys.write(&mut self.block, key, *show);
        self.end_line()
    }

    #[inline]
    pub fn number(&mut self, number: u64) -> Result<(), Error> {
        self.output.options.keys.write_number(&mut self.block, number);
        self.end_line()
    }

    #[inline]
    fn end_line(&mut self) -> Result<(), Error> {
        self.block.push(b'\n');
        self.lines += 1;
        if self.block.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        let mut out = lock(&self.output.out);
        out.write_all(&self.block).and_then(|()| out.flush()).map_err(Error::Write)?;
        self.output.progress.lines_written.fetch_add(std::mem::take(&mut self.lines), Relaxed);
        self.block.clear();
        Ok(())
    }
}
