//! WARC 1.1 records, each a gzip member.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::net::IpAddr;

use data_encoding::BASE32;
use flate2::{Compress, Compression, FlushCompress, Status};
use jiff::Timestamp;
use reqwest::header::{CONTENT_LENGTH, HeaderMap, TRANSFER_ENCODING};
use reqwest::{StatusCode, Version};
use sha1::{Digest, Sha1};

use crate::fetch::ErrorCode;
use crate::link::Parts;
use crate::spill::Spool;
use crate::store::Error;

type Sink<'a> = dyn FnMut(&[u8]) -> Result<(), Error> + 'a;

/// A request and its response, as they go into the archive.
#[derive(Debug)]
pub struct Exchange {
    pub url: String,
    pub date: Timestamp,
    pub address: Option<IpAddr>,
    /// Without secrets.
    pub request_headers: HeaderMap,
    pub version: Version,
    pub status: u16,
    /// Without secrets.
    pub headers: HeaderMap,
    /// As sent, but without its chunk framing.
    pub body: Spool,
    pub truncated: Option<Truncation>,
}

/// Why an archived body is not whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// It was cut at `max_body`.
    Length,
    Time,
    Disconnect,
    Unspecified,
}

impl Truncation {
    /// For a body that was cut by `error`, or else by a limit.
    pub fn by(error: Option<ErrorCode>) -> Self {
        match error {
            None => Self::Length,
            Some(ErrorCode::Timeout) => Self::Time,
            Some(ErrorCode::IncompleteBody) => Self::Disconnect,
            Some(_) => Self::Unspecified,
        }
    }

    /// The value of `WARC-Truncated`.
    fn as_str(self) -> &'static str {
        match self {
            Self::Length => "length",
            Self::Time => "time",
            Self::Disconnect => "disconnect",
            Self::Unspecified => "unspecified",
        }
    }
}

impl Exchange {
    /// Writes the response record and the request record.
    pub fn write(&self, out: &mut Spool) -> Result<(), Error> {
        let sink: &mut Sink<'_> = &mut |bytes| out.append(bytes);
        let head = self.response_head();
        let (mut block, mut payload) = (Sha1::new_with_prefix(&head), Sha1::new());
        self.body.for_each(|bytes| {
            block.update(bytes);
            payload.update(bytes);
            Ok::<_, Error>(())
        })?;
        let id = record_id();
        let mut shared = format!("WARC-Target-URI: {}\r\n", self.url);
        if let Some(address) = self.address {
            _ = write!(shared, "WARC-IP-Address: {address}\r\n");
        }
        if self.version == Version::HTTP_2 {
            shared.push_str("WARC-Protocol: h2\r\n");
        }
        let mut fields = format!("{shared}WARC-Payload-Digest: {}\r\n", label(payload));
        if let Some(reason) = self.truncated {
            _ = write!(fields, "WARC-Truncated: {}\r\n", reason.as_str());
        }
        fields.push_str("Content-Type: application/http;msgtype=response\r\n");
        let response = Record { kind: "response", id: &id, date: self.date, fields: &fields };
        response.write(&head, Some(&self.body), block, sink)?;

        let head = self.request_head();
        let fields = format!(
            "{shared}WARC-Concurrent-To: {id}\r\nContent-Type: application/http;msgtype=request\r\n"
        );
        let request =
            Record { kind: "request", id: &record_id(), date: self.date, fields: &fields };
        request.write(&head, None, Sha1::new_with_prefix(&head), sink)
    }

    fn request_head(&self) -> Vec<u8> {
        let Parts { path_and_query, authority, .. } = Parts::of(&self.url);
        let mut head =
            format!("GET {path_and_query} HTTP/1.1\r\nhost: {authority}\r\n").into_bytes();
        for (name, value) in &self.request_headers {
            head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        head
    }

    /// Headers that no longer describe the stored body are kept under another name.
    fn response_head(&self) -> Vec<u8> {
        let minor = u8::from(self.version != Version::HTTP_10);
        let reason =
            StatusCode::from_u16(self.status).ok().and_then(|code| code.canonical_reason());
        let line = format!("HTTP/1.{minor} {} {}\r\n", self.status, reason.unwrap_or("Unknown"));
        let (mut head, length) = (line.into_bytes(), self.body.len().to_string());
        for (name, value) in &self.headers {
            if name == TRANSFER_ENCODING || (name == CONTENT_LENGTH && value != &length) {
                head.extend(b"x-crawler-");
            }
            for piece in [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"] {
                head.extend(piece);
            }
        }
        if !self.headers.get_all(CONTENT_LENGTH).iter().any(|value| value == &length) {
            head.extend(format!("content-length: {length}\r\n").bytes());
        }
        head.extend(b"\r\n");
        head
    }
}

/// Writes the record that opens the file `name`.
pub(super) fn warcinfo(name: &str, sink: &mut Sink<'_>) -> Result<(), Error> {
    let block = concat!(
        "software: bloomcrawl/",
        env!("CARGO_PKG_VERSION"),
        "\r\nformat: WARC File Format 1.1\r\n"
    );
    let fields = format!("WARC-Filename: {name}\r\nContent-Type: application/warc-fields\r\n");
    let record =
        Record { kind: "warcinfo", id: &record_id(), date: Timestamp::now(), fields: &fields };
    record.write(block.as_bytes(), None, Sha1::new_with_prefix(block), sink)
}

struct Record<'a> {
    kind: &'static str,
    id: &'a str,
    date: Timestamp,
    /// Further header lines.
    fields: &'a str,
}

thread_local! {
    /// Setting up a compressor costs as much as compressing a small page, so it is kept.
    static GZIP: RefCell<Compress> = RefCell::new(Compress::new_gzip(Compression::new(4), 15));
}

impl Record<'_> {
    fn write(
        &self,
        head: &[u8],
        body: Option<&Spool>,
        block: Sha1,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let Self { kind, id, date, fields } = self;
        let header = format!(
            "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {id}\r\nWARC-Date: {date:.3}\r\n\
             {fields}WARC-Block-Digest: {}\r\nContent-Length: {}\r\n\r\n",
            label(block),
            head.len() as u64 + body.map_or(0, Spool::len),
        );
        GZIP.with_borrow_mut(|gzip| {
            gzip.reset();
            let mut deflate = |bytes: &[u8], flush| deflate(gzip, bytes, flush, sink);
            deflate(&[header.as_bytes(), head].concat(), FlushCompress::None)?;
            body.map_or(Ok(()), |body| body.for_each(|bytes| deflate(bytes, FlushCompress::None)))?;
            deflate(b"\r\n\r\n", FlushCompress::Finish)
        })
    }
}

fn deflate(
    gzip: &mut Compress,
    mut input: &[u8],
    flush: FlushCompress,
    sink: &mut Sink<'_>,
) -> Result<(), Error> {
    let mut output = Vec::with_capacity(16 << 10);
    let mut status = Status::Ok;
    while !input.is_empty() || (flush == FlushCompress::Finish && status != Status::StreamEnd) {
        let before = gzip.total_in();
        status = gzip.compress_vec(input, &mut output, flush).expect("compression takes any bytes");
        input = &input[(gzip.total_in() - before) as usize..];
        sink(&output)?;
        output.clear();
    }
    Ok(())
}

fn label(digest: Sha1) -> String {
    format!("sha1:{}", BASE32.encode(&digest.finalize()))
}

fn record_id() -> String {
    format!("<{}>", uuid::Uuid::new_v4().urn())
}
