use std::error::Error;
use std::io;

use serde::{Deserialize, Serialize};

use super::connection::ConnectionMode;
use super::tls;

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

/// Whose fault a failure is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blame {
    #[default]
    Host,
    Network,
    NameServer,
    Proxy,
}

/// A request that gave no usable answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
    /// Present if the server got as far as answering.
    pub status: Option<u16>,
    pub blame: Blame,
    /// What is blamed has worked in this run, so it is worth a long wait.
    pub has_worked: bool,
    /// Another attempt would end the same way.
    pub is_final: bool,
    /// Nothing came back, not even a refusal.
    pub is_silent: bool,
    /// The attempt says nothing of the server, as when a connection kept from an earlier request
    /// turns out to be closed.
    pub is_stale: bool,
    /// How to connect to the host from now on.
    pub next_mode: Option<ConnectionMode>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            status: None,
            blame: Blame::Host,
            has_worked: false,
            is_final: matches!(code, ErrorCode::BadUrl | ErrorCode::BadEncoding),
            is_silent: false,
            is_stale: false,
            next_mode: None,
        }
    }

    /// The failure that a status which is retried is.
    pub fn of_status(status: u16) -> Self {
        let message = format!("the server answered {status}");
        Self { status: Some(status), ..Self::new(ErrorCode::HttpStatus, message) }
    }

    /// A wait that ran out.
    pub fn silence(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { is_silent: true, ..Self::new(code, message) }
    }

    pub fn no_such_name(message: impl Into<String>) -> Self {
        Self { is_final: true, ..Self::new(ErrorCode::Dns, message) }
    }

    pub fn is_no_such_name(&self) -> bool {
        self.code == ErrorCode::Dns && self.is_final
    }

    /// The same failure as the fault of something other than the host.
    pub fn blamed_on(self, blame: Blame, has_worked: bool) -> Self {
        Self { blame, has_worked, is_final: false, is_stale: false, next_mode: None, ..self }
    }

    /// Classifies an error from before the response's head. The message is the innermost cause,
    /// which holds no URL and so no password.
    pub(super) fn of_request(error: reqwest::Error, mode: ConnectionMode, https: bool) -> Self {
        use io::ErrorKind::{HostUnreachable, NetworkUnreachable};
        let error = error.without_url();
        if let Some(cause) = cause::<rustls::Error>(&error).filter(|_| error.is_connect()) {
            let next_mode = mode.after_refused_protocol().filter(|_| tls::refuses_protocol(cause));
            return Self {
                is_final: tls::is_final(cause) && next_mode.is_none(),
                is_stale: next_mode.is_some(),
                next_mode,
                ..Self::new(ErrorCode::Tls, tls::explain(cause))
            };
        }
        let code = match () {
            () if error.is_builder() => ErrorCode::BadUrl,
            () if error.is_timeout() => ErrorCode::Timeout,
            () if error.is_connect() => ErrorCode::Connect,
            () => ErrorCode::BadResponse,
        };
        let is_unreachable = causes(&error)
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| matches!(cause.kind(), HostUnreachable | NetworkUnreachable));
        let is_silent = error.is_timeout() || is_unreachable;
        let failure = Self { is_silent, ..Self::new(code, root_cause(&error)) };
        // hyper gives a client no other sign of it.
        if failure.message == "message head is too large" {
            return failure.mended_by(mode.with_more_headers());
        }
        match mode.without_http2().filter(|_| https && code == ErrorCode::BadResponse) {
            next_mode if is_http2_fault(&error) => failure.mended_by(next_mode),
            // Which protocol was spoken is not known, so the retry tries the plainer.
            next_mode => Self { next_mode, ..failure },
        }
    }

    /// An attempt that does not count, if there is a `next_mode` to try.
    pub(super) fn mended_by(self, next_mode: Option<ConnectionMode>) -> Self {
        Self { is_stale: next_mode.is_some(), next_mode, ..self }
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

fn cause<T: Error + 'static>(error: &reqwest::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Whether either side found fault with the other's HTTP/2, or the server demands HTTP/1.1.
pub(super) fn is_http2_fault(error: &reqwest::Error) -> bool {
    let reason = cause::<h2::Error>(error).and_then(h2::Error::reason);
    reason.is_some_and(|reason| reason != h2::Reason::NO_ERROR)
}

/// Whether the server closed the socket without first closing TLS, as many do and browsers allow.
pub(super) fn is_abrupt_close(error: &reqwest::Error) -> bool {
    let mut io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|cause| cause.kind() == io::ErrorKind::UnexpectedEof)
}

pub(super) fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}
