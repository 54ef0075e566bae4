use std::error::Error;
use std::io;

use serde::{Deserialize, Serialize};

use super::HeaderLimit;

/// The `error` of a page record.
// The order of the variants is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The host's name did not resolve.
    Dns,
    /// No connection could be made.
    Connect,
    /// The secure handshake failed, or the certificate is not trusted.
    Tls,
    /// `idle_timeout` or `timeout` ran out.
    Timeout,
    /// The connection closed early, or what came was not HTTP.
    BadResponse,
    /// The connection closed in the middle of the body.
    IncompleteBody,
    /// The body is not what its `Content-Encoding` says. A name that is no compression counts as none.
    BadEncoding,
    /// A 408, 429 or 5xx status, after the retries.
    HttpStatus,
    /// The URL, or the `Location` that it answered with, cannot be requested.
    BadUrl,
    /// A redirect with no usable `Location`.
    BadRedirect,
    /// Redirects that lead round in a circle.
    RedirectLoop,
    /// A redirect past `max_redirects`.
    TooManyRedirects,
    /// The page is too large for its content and fields to be extracted.
    PageTooLarge,
    /// The page nests too deeply for its content and fields to be extracted.
    PageTooDeep,
}

impl ErrorCode {
    /// The code as records spell it.
    pub fn code(self) -> String {
        self.name().to_owned()
    }

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a record with this error leaves its URL `failed`, rather than `fetched`.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::PageTooLarge | Self::PageTooDeep)
    }
}

/// A request that gave no usable answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
    /// Present if the server got as far as answering.
    pub status: Option<u16>,
    /// Another attempt would end the same way.
    pub is_final: bool,
    /// Nothing came back from the address, not even a refusal.
    pub is_silent: bool,
    /// This machine has no route to the last server that answered.
    pub is_route_lost: bool,
    /// The attempt says nothing of the server, as when a connection kept from an earlier request
    /// turns out to be closed.
    pub is_stale: bool,
    /// The head was too large for the request's limit, and may fit this one.
    pub needs_header_limit: Option<HeaderLimit>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        let is_final = matches!(code, ErrorCode::BadUrl | ErrorCode::BadEncoding);
        let message = message.into();
        Self {
            code,
            message,
            status: None,
            is_final,
            is_silent: false,
            is_route_lost: false,
            is_stale: false,
            needs_header_limit: None,
        }
    }

    /// The failure that a status which is retried is.
    pub fn of_status(status: u16) -> Self {
        let message = format!("the server answered {status}");
        Self { status: Some(status), ..Self::new(ErrorCode::HttpStatus, message) }
    }

    /// Classifies an error from before the response's head. The message is the innermost cause,
    /// which holds no URL and so no password.
    pub(super) fn of_request(error: reqwest::Error, header_limit: HeaderLimit) -> Self {
        use io::ErrorKind::{HostUnreachable, NetworkUnreachable};
        let error = error.without_url();
        let code = match () {
            () if error.is_builder() => ErrorCode::BadUrl,
            () if error.is_timeout() => ErrorCode::Timeout,
            () if causes(&error).any(|cause| cause.is::<rustls::Error>()) => ErrorCode::Tls,
            () if error.is_connect() => ErrorCode::Connect,
            () => ErrorCode::BadResponse,
        };
        let unreachable = causes(&error)
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| matches!(cause.kind(), HostUnreachable | NetworkUnreachable));
        let is_silent = error.is_connect() && (error.is_timeout() || unreachable);
        let message = root_cause(&error);
        // hyper gives a client no other sign of it.
        let is_too_large = message == "message head is too large";
        let needs_header_limit = header_limit.next().filter(|_| is_too_large);
        Self { is_silent, needs_header_limit, ..Self::new(code, message) }
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    // An `io::Error` leaves the error that it wraps out of `source`.
    std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| {
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(inner) => Some(inner),
            None => error.source(),
        }
    })
}

/// Whether the server closed the socket without first closing TLS, as many do and browsers allow.
pub(super) fn is_abrupt_close(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

pub(super) fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}
