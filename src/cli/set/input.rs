//! From arguments to inputs.

use std::io::{self, BufWriter, PipeReader, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use crate::cli::exit::Failure;
use crate::inspect::StoredCrawl;
use crate::lines::Reader;
use crate::sets::Input;

/// Checks each input at once, so that a mistyped name does not end an hour's work.
#[derive(Default)]
pub(super) struct Opener {
    has_stdin: bool,
}

impl Opener {
    pub fn open(&mut self, path: &Path) -> Result<Input, Failure> {
        if path.as_os_str() == "-" {
            if std::mem::replace(&mut self.has_stdin, true) {
                return Err(Failure::usage("standard input can be read only once"));
            }
            return Ok(Input::new(Reader::stdin));
        }
        let name = path.display().to_string();
        if path.is_dir() {
            let crawl = StoredCrawl::open(path)?;
            return Ok(Input::new(move || Reader::new(name, FetchedUrls::start(crawl)?)));
        }
        // Opening would wait for the writer of a named pipe.
        rustix::fs::access(path, rustix::fs::Access::READ_OK)
            .map_err(|error| Failure::failed(format!("cannot read {name}: {error}")))?;
        Ok(Input::file(path.to_owned()))
    }

    pub fn open_all(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>, Failure> {
        paths.iter().map(|path| self.open(path)).collect()
    }
}

/// A crawl's fetched URLs, one a line.
struct FetchedUrls {
    lines: PipeReader,
    lister: Option<JoinHandle<io::Result<()>>>,
}

impl FetchedUrls {
    fn start(crawl: StoredCrawl) -> io::Result<Self> {
        let (lines, pipe) = io::pipe()?;
        let lister = std::thread::Builder::new().spawn(move || {
            let mut pipe = BufWriter::with_capacity(64 << 10, pipe);
            let listed = crawl.for_each_fetched_url(|url| match writeln!(pipe, "{url}") {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            });
            listed.map_err(io::Error::other).and(pipe.flush())
        })?;
        Ok(Self { lines, lister: Some(lister) })
    }
}

impl Read for FetchedUrls {
    /// Ends with the lister's error, if it had one.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.lines.read(buffer)?;
        if let Some(lister) = self.lister.take_if(|_| read == 0 && !buffer.is_empty()) {
            lister.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(read)
    }
}
