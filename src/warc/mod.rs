//! Reads WARC files, versions 0.17 to 1.1, plain or in gzip, whichever tool wrote them.
//!
//! ```no_run
//! use bloomcrawl::warc::{Reader, Response};
//!
//! let mut reader = Reader::new(std::fs::File::open("crawl/warc/00000.warc.gz")?, 0)?;
//! while let Some(record) = reader.next_record()? {
//!     if record.is_http_response() {
//!         let response = Response::read(&mut reader)?;
//!         let mut body = Vec::new();
//!         response.read_body(&mut reader, 1 << 20, &mut body)?;
//!         println!("{:?} {} {}", record.target(), response.status, body.len());
//!     }
//! }
//! # Ok::<_, std::io::Error>(())
//! ```
//!
//! An error of kind `InvalidData` or `UnexpectedEof` says what is wrong with the input.

mod fields;
mod reader;
mod response;
mod stream;
#[cfg(test)]
mod tests;

pub use fields::Fields;
pub use reader::{Reader, Record};
pub use response::{BodyEnd, Response};

fn invalid(problem: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, problem.into())
}
