//! Tells a proxy's own faults and refusals from those of the sites behind it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue, PROXY_AUTHENTICATE, SERVER, VIA};
use reqwest::{Client, Response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::failure::{Blame, ErrorCode, Failure};
use super::probe::Probe;
use super::proxy::Proxy;
use crate::link::Parts;

const PATIENCE: Duration = Duration::from_secs(5);
/// No site has this name (RFC 6761), so whatever answers for it is the proxy.
const NOWHERE: &str = "http://proxy-check.invalid/";

/// How a proxy's own pages differ from those that it passes on.
#[derive(Debug, PartialEq)]
struct Signature {
    server: Option<HeaderValue>,
    has_via: bool,
}

impl Signature {
    fn of(headers: &HeaderMap) -> Self {
        Self { server: headers.get(SERVER).cloned(), has_via: headers.contains_key(VIA) }
    }
}

#[derive(Debug, Default)]
pub struct ProxyCheck {
    has_worked: AtomicBool,
    /// For the proxy of http, then of https.
    probes: [Probe<String>; 2],
    /// The proxy's own answer for [`NOWHERE`].
    own_answer: OnceCell<(u16, Signature)>,
    /// That of the latest page that a site served.
    passed_on: Mutex<Option<Signature>>,
}

fn refusal(proxy: &Proxy, status: u16) -> Failure {
    let message = match status {
        403 => format!("the proxy {proxy} refuses to pass requests on to it"),
        _ => format!("the proxy {proxy} asks for a valid login"),
    };
    let failure = Failure::new(ErrorCode::Connect, message).blamed_on(Blame::Proxy, false);
    Failure { is_final: true, ..failure }
}

impl ProxyCheck {
    /// The proxy's failure, if that is what made a request for `url` end in `failure`.
    pub async fn fault(&self, proxy: &Proxy, url: Parts<'_>, failure: &Failure) -> Option<Failure> {
        let connect = async {
            match timeout(PATIENCE, TcpStream::connect(proxy.address())).await {
                Ok(connected) => connected.err().map(|error| error.to_string()),
                Err(_) => Some(format!("no answer in {PATIENCE:?}")),
            }
        };
        if let Some(cause) = self.probes[usize::from(url.https)].run(connect).await {
            let message = format!("the proxy {proxy} cannot be reached: {cause}");
            let failure = Failure { message, ..failure.clone() };
            return Some(failure.blamed_on(Blame::Proxy, self.has_worked.load(Relaxed)));
        }
        if failure.code != ErrorCode::Connect {
            return None;
        }
        // The HTTP library keeps its errors' types to itself, and a tunnel's status too.
        let status = match failure.message.as_str() {
            "tunnel error: proxy authorization required" => 407,
            "tunnel error: unsuccessful" => {
                timeout(PATIENCE, tunnel_status(proxy, url)).await.ok()??
            }
            "SOCKS error: connection not allowed" => 403,
            "SOCKS error: credentials not accepted"
            | "SOCKS error: server does not support user/pass authentication" => 407,
            _ => return None,
        };
        matches!(status, 401 | 403 | 407).then(|| refusal(proxy, status))
    }

    /// The proxy's refusal, if `head` is its own. `client` goes through it.
    pub async fn refusal_in(
        &self,
        head: &Response,
        proxy: &Proxy,
        client: &Client,
    ) -> Option<Failure> {
        let (status, headers) = (head.status().as_u16(), head.headers());
        let is_relayed = head.url().scheme() == "http" && proxy.speaks_http();
        if !is_relayed || !matches!(status, 401 | 403 | 407) {
            self.has_worked.store(true, Relaxed);
            if is_relayed && head.status().is_success() {
                *self.passed_on.lock().ok()? = Some(Signature::of(headers));
            }
            return None;
        }
        let has_error = |value: &HeaderValue| value.to_str().is_ok_and(|it| it.contains("error="));
        let says_so = status == 407
            || headers.contains_key(PROXY_AUTHENTICATE)
            || headers.contains_key("x-squid-error")
            || headers.get("proxy-status").is_some_and(has_error);
        (says_so || self.looks_own(status, Signature::of(headers), client).await)
            .then(|| refusal(proxy, status))
    }

    async fn looks_own(&self, status: u16, signature: Signature, client: &Client) -> bool {
        let ask = async || {
            let answer = client.get(NOWHERE).timeout(PATIENCE).send().await;
            answer.map(|answer| (answer.status().as_u16(), Signature::of(answer.headers())))
        };
        let Ok((own_status, own)) = Box::pin(self.own_answer.get_or_try_init(ask)).await else {
            return false;
        };
        let sites_look_the_same =
            self.passed_on.lock().is_ok_and(|passed_on| passed_on.as_ref() == Some(own));
        signature == *own && !sites_look_the_same && (status == *own_status || own.server.is_some())
    }
}

/// The status with which a plain http proxy answers a request for a tunnel to `url`.
async fn tunnel_status(proxy: &Proxy, url: Parts<'_>) -> Option<u16> {
    let login = proxy.plain_login_header()?;
    let port = Some(url.port_suffix()).filter(|port| !port.is_empty()).unwrap_or(":443");
    let target = [url.host(), port].concat();
    let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
    let mut stream = TcpStream::connect(proxy.address()).await.ok()?;
    stream.write_all(request.as_bytes()).await.ok()?;
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).await.ok()?;
    str::from_utf8(&start).ok()?.split_once(' ')?.1.parse().ok()
}
