//! One thread's share of the files: bodies in, lines of JSON out.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use jiff::Timestamp;
use url::Url;

use super::document::Survey;
use super::inputs::PageFile;
use super::{BodyKind, Coverage, Error, FileOptions, MAX_BODY, Report, Step};
use crate::disk::PinnedPath;
use crate::fetch::Coding;
use crate::memory::Trimmer;
use crate::output::Page;
use crate::parse::{Extractor, MediaType};
use crate::spill::Spool;
use crate::warc::{BodyEnd, Reader, Record, Response};

/// The most that a body, or a task's output, keeps in memory while it waits.
pub const SPOOL: usize = 512 << 10;

pub enum Task {
    /// The records that begin in this part of a WARC file that ends at `end`.
    Part {
        path: Arc<Path>,
        part: Range<u64>,
        end: u64,
    },
    Files(Vec<PageFile>),
    /// Bodies that were read from a stream, and what it skipped.
    Bodies(Vec<Body>, Report),
}

pub struct Body {
    /// With what its response says.
    page: Page,
    url: Option<Url>,
    bytes: Spool,
}

impl Body {
    /// About the memory that it holds, or more if it is on disk.
    pub fn size(&self) -> u64 {
        self.bytes.len() + 2048
    }
}

pub struct Done {
    pub lines: Spool,
    pub report: Report,
    /// For a part: where its first record was found, and where the one after its last begins.
    pub span: Option<Range<u64>>,
    /// What ended it early. The lines before that are good.
    pub error: Option<Error>,
}

/// Bytes that threads take turns to use.
pub struct Memory {
    total: u64,
    free: Mutex<u64>,
    returned: Condvar,
}

impl Memory {
    pub fn new(total: u64) -> Self {
        Self { total, free: total.into(), returned: Condvar::new() }
    }

    /// Runs `work` once `bytes`, or all there is, are free.
    fn lend<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> T {
        struct Loan<'a>(&'a Memory, u64);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += self.1;
                self.0.returned.notify_all();
            }
        }
        let (bytes, free) =
            (bytes.min(self.total), self.free.lock().unwrap_or_else(PoisonError::into_inner));
        *self
            .returned
            .wait_while(free, |free| *free < bytes)
            .unwrap_or_else(PoisonError::into_inner) -= bytes;
        let _loan = Loan(self, bytes);
        work()
    }
}

#[derive(Clone)]
pub struct Worker<'a> {
    pub extractor: &'a Extractor,
    pub options: &'a FileOptions,
    pub memory: &'a Memory,
    pub scratch: Arc<PinnedPath>,
    pub trimmer: Trimmer,
}

impl Worker<'_> {
    fn spool(&self) -> Spool {
        Spool::new(Arc::clone(&self.scratch), SPOOL)
    }

    /// `is_at_record` says that a part begins with a record, which then need not be searched for.
    pub fn run(&mut self, task: Task, is_at_record: bool) -> Done {
        let mut done =
            Done { lines: self.spool(), report: Report::default(), span: None, error: None };
        let result = match task {
            Task::Part { path, part, end } => self.part(&path, part, end, is_at_record, &mut done),
            Task::Files(files) => files.into_iter().try_for_each(|file| self.file(file, &mut done)),
            Task::Bodies(bodies, report) => {
                done.report = report;
                bodies.into_iter().try_for_each(|body| self.extract(body, &mut done))
            }
        };
        Done { error: result.err(), ..done }
    }

    fn part(
        &mut self,
        path: &Path,
        part: Range<u64>,
        end: u64,
        is_at_record: bool,
        done: &mut Done,
    ) -> Result<(), Error> {
        let fail = |cause| Error::input(path, cause);
        let file = File::open(path).map_err(fail)?;
        let start = if is_at_record {
            Some(part.start)
        } else {
            find_record(&file, &part).map_err(fail)?
        };
        let Some(start) = start else { return Ok(()) };
        (&file).seek(SeekFrom::Start(start)).map_err(fail)?;
        let mut reader = Reader::new(file.take(end - start), start).map_err(fail)?;
        let mut at = start;
        loop {
            done.span = Some(start..at);
            let damaged = move |cause| Error::archive(path, at, cause);
            let next = reader.next_offset().map_err(damaged)?;
            at = next.unwrap_or(at);
            done.span = Some(start..at);
            if next.is_some_and(|next| next >= part.end) {
                return Ok(());
            }
            let damaged = move |cause| Error::archive(path, at, cause);
            let Some(record) = reader.next_record().map_err(damaged)? else { return Ok(()) };
            if let Some(body) =
                self.body(&record, &mut reader, &mut done.report).map_err(damaged)?
            {
                self.extract(body, done)?;
            }
        }
    }

    /// The body in a record, if it has one to extract from.
    pub fn body(
        &self,
        record: &Record,
        block: &mut impl BufRead,
        report: &mut Report,
    ) -> io::Result<Option<Body>> {
        let is_bare = matches!(record.kind(), "resource" | "conversion");
        report.revisits += u64::from(record.kind() == "revisit");
        let url = record.target().and_then(|url| Url::parse(url).ok());
        let is_page = |url: &Url| {
            record.is_http_response()
                || is_bare && matches!(url.scheme(), "http" | "https" | "file")
        };
        let Some(url) = url.filter(is_page) else { return Ok(None) };
        if !self.options.is_wanted(&url) {
            report.left_out += 1;
            return Ok(None);
        }
        let response = match (!is_bare).then(|| Response::read(block)).transpose() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                report.unreadable += 1;
                return Ok(None);
            }
            response => response?,
        };
        let mut page = Page::new(url.to_string(), None, 0);
        (page.status, page.fetched_at) =
            (response.as_ref().map(|it| it.status), record.date().unwrap_or_default());
        let headers = response.as_ref().map_or(&record.fields, |it| &it.headers);
        page.set_headers(|name| headers.get(name).map(str::as_bytes));
        if page.status.is_some_and(|status| !(200..300).contains(&status)) {
            report.other_statuses += 1;
            return Ok(None);
        }
        let content_type = page.content_type.as_deref();
        if !MediaType::parse(content_type.unwrap_or_default()).may_be_html()
            && !BodyKind::is_wanted_text(self.extractor, content_type)
        {
            self.skip_type(&page, report);
            return Ok(None);
        }
        let Some(response) = response else { return self.read(page, Some(url), block).map(Some) };
        let robots =
            response.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("x-robots-tag"));
        page.noindex = robots.into_iter().any(|(_, value)| self.options.is_noindex(value));
        let has_window = matches!(response.coding(), Some(Coding::Brotli | Coding::Zstd));
        let mut bytes = self.spool();
        let read = || response.read_body(block, MAX_BODY + 1, &mut bytes);
        let end = self.memory.lend(if has_window { Coding::LARGEST_WINDOW } else { 0 }, read)?;
        page.truncated = record.is_truncated() || end != BodyEnd::Whole;
        Ok(Some(Body { page, url: Some(url), bytes }))
    }

    fn skip_type(&self, page: &Page, report: &mut Report) {
        report.other_types += 1;
        Coverage::of_other_type(self.extractor, page.content_type.as_deref())
            .inspect(|it| report.coverage.add(it));
    }

    /// A body that is all of `input`.
    pub fn read(&self, mut page: Page, url: Option<Url>, input: impl Read) -> io::Result<Body> {
        let mut bytes = self.spool();
        page.truncated = io::copy(&mut input.take(MAX_BODY + 1), &mut bytes)? > MAX_BODY;
        Ok(Body { page, url, bytes })
    }

    fn file(
        &mut self,
        PageFile { path, url, content_type }: PageFile,
        done: &mut Done,
    ) -> Result<(), Error> {
        if !self.options.is_wanted(&url) {
            done.report.left_out += 1;
            return Ok(());
        }
        let read = || {
            let file = File::open(&path)?;
            let fetched_at = Timestamp::try_from(file.metadata()?.modified()?).unwrap_or_default();
            let page = Page {
                content_type: Some(content_type.into()),
                fetched_at,
                ..Page::new(url.to_string(), None, 0)
            };
            self.read(page, Some(url), file)
        };
        let body = read().map_err(|cause| Error::input(&path, cause))?;
        self.extract(body, done)
    }

    fn extract(
        &mut self,
        Body { mut page, url, bytes }: Body,
        done: &mut Done,
    ) -> Result<(), Error> {
        let mut survey = None;
        bytes.for_each(|block| {
            survey
                .get_or_insert_with(|| Survey::new(page.content_type.as_deref(), block))
                .push(block);
            Ok::<_, Error>(())
        })?;
        let surveyed = survey.map(|survey| survey.finish(url.as_ref(), self.extractor, &mut page));
        let Some((Some(kind), base)) = surveyed else {
            self.skip_type(&page, &mut done.report);
            return Ok(());
        };
        let step = Step { extractor: self.extractor, kind, base: base.as_ref() };
        let (needed, total) = (step.memory_for(bytes.len()), self.memory.total);
        self.memory.lend(needed, || {
            if needed > total || bytes.len() > MAX_BODY {
                Step::run_within(Some(step), &bytes, total, &mut page)?;
            } else if let Some(coverage) = step.run(&bytes.into_vec()?, &mut page) {
                done.report.coverage.add(&coverage);
            }
            done.report.pages += 1;
            done.report.limited += u64::from(page.error.is_some());
            let mut out = io::BufWriter::new(&mut done.lines);
            let written = serde_json::to_writer(&mut out, &page).map_err(io::Error::from);
            written
                .and_then(|()| out.write_all(b"\n"))
                .and_then(|()| out.flush())
                .map_err(Error::Scratch)?;
            drop(page);
            if needed > total / 8 {
                self.trimmer.make_room()
            } else {
                self.trimmer.poll()
            }
            Ok(())
        })
    }
}

/// The first place in `part` that reads as a record. It may lie within another record's block.
fn find_record(mut file: &File, part: &Range<u64>) -> io::Result<Option<u64>> {
    const WINDOW: u64 = 64 << 10;
    /// What is read of a record to try it.
    const TRIAL: u64 = 4 << 10;
    let mut read = |start: u64, length: u64| {
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(start))?;
        file.take(length).read_to_end(&mut bytes).map(|_| bytes)
    };
    let magic: &[u8] = if read(0, 1)? == b"\x1f" { b"\x1f\x8b\x08" } else { b"WARC/" };
    for start in part.clone().step_by(WINDOW as usize) {
        let bytes = read(start, WINDOW + TRIAL)?;
        let is_record = |&at: &usize| {
            let trial = &bytes[at..bytes.len().min(at + TRIAL as usize)];
            Reader::new(trial, 0).and_then(|mut it| it.next_record()).is_ok_and(|it| it.is_some())
        };
        // To find none is only slower, so a block full of false starts is not searched through.
        if let Some(at) = memchr::memmem::find_iter(&bytes, magic).take(8).find(is_record) {
            return Ok(Some(start + at as u64).filter(|found| part.contains(found)));
        }
    }
    Ok(None)
}
