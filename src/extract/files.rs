//! Extracts from files on every core, and gives the records in the order of the input.
//!
//! A WARC file is cut into parts by size. Each thread finds the first record of its part by its
//! look, and the result counts only if that is where the part before ended.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use regex::Regex;
use url::Url;

use super::Coverage;
use super::inputs::{self, Input, PageFile};
use super::task::{Done, Memory, SPOOL, Task, Worker};
use crate::fetch::FetchOptions;
use crate::memory::{Trimmer, default_limit};
use crate::output::Page;
use crate::parse::{Extractor, agent_token, robots_directives};
use crate::sets::default_temp_dir;
use crate::store;
use crate::warc::Reader;

const PART_BYTES: u64 = 1 << 20;
const FILES_PER_TASK: usize = 16;
/// The program itself.
const FIXED_BYTES: u64 = 12 << 20;
/// A thread's buffers, and the bodies and lines of its tasks that wait.
const THREAD_BYTES: u64 = 8 * SPOOL as u64;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileOptions {
    /// If there are any, only URLs that match one are extracted.
    pub only: Vec<Regex>,
    /// Where a folder of HTML, or a file's folder, is on the web. Without it, URLs begin `file:`.
    pub base_url: Option<Url>,
    /// Whose `X-Robots-Tag` rules count.
    pub user_agent: String,
    pub memory_limit: u64,
    /// The most threads that extract. The default is one a core.
    pub threads: usize,
    pub temp_dir: PathBuf,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self {
            only: Vec::new(),
            base_url: None,
            user_agent: FetchOptions::default().user_agent,
            memory_limit: default_limit(),
            threads: thread::available_parallelism().map_or(1, usize::from),
            temp_dir: default_temp_dir(),
        }
    }
}

impl FileOptions {
    pub(super) fn is_wanted(&self, url: &Url) -> bool {
        crate::output::is_among(&self.only, url)
    }

    pub(super) fn is_noindex(&self, header: &str) -> bool {
        robots_directives(header, agent_token(&self.user_agent)).noindex
    }
}

/// What became of the inputs' pages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Records that were written.
    pub pages: u64,
    /// Those of them that were too large or too deep to extract as asked.
    pub limited: u64,
    /// Responses with no record: not 2xx, of a type with nothing to extract, not matched by `only`,
    /// stored as a reference to an earlier one, or not HTTP.
    pub other_statuses: u64,
    pub other_types: u64,
    pub left_out: u64,
    pub revisits: u64,
    pub unreadable: u64,
    pub coverage: Coverage,
}

impl Report {
    fn add(&mut self, other: &Self) {
        self.pages += other.pages;
        self.limited += other.limited;
        self.other_statuses += other.other_statuses;
        self.other_types += other.other_types;
        self.left_out += other.left_out;
        self.revisits += other.revisits;
        self.unreadable += other.unreadable;
        self.coverage.add(&other.coverage);
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Input { path: PathBuf, cause: io::Error },
    #[error("cannot read {} past byte {offset}: {cause}", path.display())]
    Archive { path: PathBuf, offset: u64, cause: io::Error },
    #[error("{0}")]
    Scratch(io::Error),
    #[error("cannot write the records: {0}")]
    Output(io::Error),
}

impl Error {
    pub(super) fn input(path: &Path, cause: io::Error) -> Self {
        Self::Input { path: path.into(), cause }
    }

    pub(super) fn archive(path: &Path, offset: u64, cause: io::Error) -> Self {
        Self::Archive { path: path.into(), offset, cause }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Scratch(io::Error::other(error))
    }
}

/// A task's place in the output.
enum Turn {
    Task { done: Receiver<Done>, part: Option<(Arc<Path>, std::ops::Range<u64>, u64)> },
    Failed(Error),
}

/// Writes a line of JSON, a [`Page`], for each page of the `inputs`: crawls' directories, WARC
/// files, HTML files, folders of those, or `-` for standard input.
///
/// An input that cannot be read to its end goes to `on_error`, and the others are still read.
pub fn extract_files(
    inputs: &[PathBuf],
    extractor: &Extractor,
    options: &FileOptions,
    out: &mut impl io::Write,
    mut on_error: impl FnMut(Error),
) -> Result<Report, Error> {
    let usable = (options.memory_limit - options.memory_limit / 8).saturating_sub(FIXED_BYTES);
    let threads = (options.threads as u64).min(usable / 2 / THREAD_BYTES).max(1);
    // What a page may take does not depend on the cores, so neither does its record.
    let memory = Memory::new(usable / 2);
    let scratch = Arc::new((&options.temp_dir).into());
    let mut worker = Worker {
        extractor,
        options,
        memory: &memory,
        scratch,
        trimmer: Trimmer::new(options.memory_limit),
    };
    let (tasks, waiting) = sync_channel::<(Task, SyncSender<Done>)>(0);
    let (turns, in_order) = sync_channel(2 * threads as usize);
    let waiting = Mutex::new(waiting);
    thread::scope(|scope| {
        for _ in 0..threads {
            let (mut worker, waiting) = (worker.clone(), &waiting);
            scope.spawn(move || {
                let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).recv();
                while let Ok((task, done)) = next() {
                    let is_first = matches!(&task, Task::Part { part, .. } if part.start == 0);
                    _ = done.send(worker.run(task, is_first));
                }
            });
        }
        let divider = Divider { worker: worker.clone(), tasks, turns, files: Vec::new() };
        scope.spawn(|| divider.run(inputs));

        let mut report = Report::default();
        // Where the next record of the archive begins, unless it is damaged.
        let mut next_record = None;
        for turn in in_order {
            let (done, part) = match turn {
                Turn::Task { done, part } => (done.recv(), part),
                Turn::Failed(error) => {
                    on_error(error);
                    continue;
                }
            };
            // A thread that panicked ends the scope with its panic.
            let Ok(mut done) = done else { break };
            if let Some((path, part, end)) = part {
                let start = if part.start == 0 { Some(0) } else { next_record };
                let Some(start) = start.filter(|&start| start < part.end) else { continue };
                if start > 0 && done.span.as_ref().is_none_or(|span| span.start != start) {
                    done = worker.run(Task::Part { path, part: start..part.end, end }, true);
                }
                next_record = done.span.filter(|_| done.error.is_none()).map(|span| span.end);
            }
            done.lines.for_each(|block| out.write_all(block).map_err(Error::Output))?;
            report.add(&done.report);
            match done.error {
                Some(error @ Error::Scratch(_)) => return Err(error),
                error => error.into_iter().for_each(&mut on_error),
            }
        }
        out.flush().map_err(Error::Output).map(|()| report)
    })
}

/// Cuts the inputs into tasks. Its methods return false once no one waits for results.
struct Divider<'a> {
    worker: Worker<'a>,
    tasks: SyncSender<(Task, SyncSender<Done>)>,
    turns: SyncSender<Turn>,
    files: Vec<PageFile>,
}

impl Divider<'_> {
    fn run(mut self, inputs: &[PathBuf]) {
        let base_url = self.worker.options.base_url.as_ref();
        let read = |path: &PathBuf| {
            inputs::for_each(path, base_url, &mut |input| self.add(input))
                .unwrap_or_else(|error| self.fail(error))
        };
        _ = inputs.iter().all(read) && self.send_files();
    }

    fn send(&self, task: Task) -> bool {
        let (sender, done) = sync_channel(1);
        let part = match &task {
            Task::Part { path, part, end } => Some((Arc::clone(path), part.clone(), *end)),
            _ => None,
        };
        self.turns.send(Turn::Task { done, part }).is_ok()
            && self.tasks.send((task, sender)).is_ok()
    }

    fn send_files(&mut self) -> bool {
        let files = std::mem::take(&mut self.files);
        files.is_empty() || self.send(Task::Files(files))
    }

    fn fail(&mut self, error: Error) -> bool {
        self.send_files() && self.turns.send(Turn::Failed(error)).is_ok()
    }

    fn add(&mut self, input: Input) -> bool {
        let sent = match input {
            Input::Page(file) => {
                self.files.push(file);
                return self.files.len() < FILES_PER_TASK || self.send_files();
            }
            _ if !self.send_files() => return false,
            Input::Archive { path, end } => self.archive(&path, end),
            Input::Stream { path, bytes } => self.stream(&path, bytes),
        };
        sent.unwrap_or_else(|error| self.fail(error))
    }

    fn archive(&mut self, path: &Arc<Path>, end: u64) -> Result<bool, Error> {
        let open = || File::open(path).map(|file| file.take(end));
        // A file that is compressed as a whole can only be read from its start.
        let second = || {
            let mut reader = Reader::new(open()?, 0)?;
            reader.next_record().and_then(|_| reader.next_offset())
        };
        if second().is_ok_and(|offset| offset.is_none()) {
            return self.stream(path, open().map_err(|cause| Error::input(path, cause))?);
        }
        let part = |start: u64| Task::Part {
            path: Arc::clone(path),
            part: start..end.min(start + PART_BYTES),
            end,
        };
        Ok((0..end).step_by(PART_BYTES as usize).all(|start| self.send(part(start))))
    }

    fn stream(&mut self, path: &Path, mut input: impl Read) -> Result<bool, Error> {
        let fail = |cause| Error::input(path, cause);
        let start = inputs::first_bytes(&mut input).map_err(fail)?;
        let input = start.as_slice().chain(input);
        let (mut bodies, mut report, mut size) = (Vec::new(), Report::default(), 0);
        if !inputs::is_archive(&start) {
            let url = self.worker.options.base_url.clone();
            let mut page = Page::new(url.as_ref().map(Url::to_string).unwrap_or_default(), None, 0);
            page.content_type = Some("text/html".into());
            page.stamp();
            return Ok(self.send(Task::Bodies(
                vec![self.worker.read(page, url, input).map_err(fail)?],
                report,
            )));
        }
        let mut reader = Reader::new(input, 0).map_err(fail)?;
        loop {
            let next = reader.next_record().and_then(|record| {
                record.map(|record| self.worker.body(&record, &mut reader, &mut report)).transpose()
            });
            let Ok(Some(body)) = next else {
                let goes_on = self.send(Task::Bodies(bodies, report));
                return next.map(|_| goes_on).map_err(fail);
            };
            size += body.as_ref().map_or(0, |body| body.size());
            bodies.extend(body);
            if size >= SPOOL as u64 {
                size = 0;
                if !self
                    .send(Task::Bodies(std::mem::take(&mut bodies), std::mem::take(&mut report)))
                {
                    return Ok(false);
                }
            }
        }
    }
}
