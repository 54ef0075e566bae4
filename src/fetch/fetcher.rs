use std::cell::RefCell;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::COOKIE;
use reqwest::{StatusCode, Version};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};
use url::Url;

use super::connection::{Connection, Window};
use super::failure::{ErrorCode, Failure};
use super::large_body::SMALL_BODY;
use super::network::Network;
use super::pool::Pool;
use super::request::Request;
use super::response::{Exchange, Response, TURN};
use super::watch::Watch;

/// The memory of the largest heads, counted in large bodies.
const LARGEST_HEAD: usize = 2;
/// A request on an open connection is taken to have reached the server after this long.
const ARRIVAL: Duration = Duration::from_millis(100);
/// The HTTP/2 window that fits in a request's own memory.
const PAID_WINDOW: u32 = 256 << 10;
/// The window of a request on credit, unless it gets the widest.
pub const CREDIT_WINDOW: u32 = 512 << 10;
/// A thread's connections that may have the widest window.
pub const WIDEST_WINDOWS: usize = 4;

/// Gives one thread the head of a response and a stream of its body. It follows no redirect and
/// repeats no request.
pub struct Fetcher {
    network: Arc<Network>,
    pool: RefCell<Pool>,
    /// Each connection with the widest window holds a copy.
    widest: Rc<()>,
}

impl Fetcher {
    pub fn new(network: Arc<Network>) -> Self {
        let pool = Pool::new(network.limits.idle_bytes, network.limits.idle_connections);
        Self { network, pool: RefCell::new(pool), widest: Rc::default() }
    }

    /// Closes the connections that have been idle too long, or that there is no memory for.
    pub fn tidy(&self, now: Instant) {
        self.pool.borrow_mut().tidy(now, self.network.credit.level());
    }

    fn window(&self, is_on_credit: bool) -> Window {
        let widest = self.network.limits.widest_window;
        match is_on_credit {
            false => Window { bytes: PAID_WINDOW, _widest: None },
            true if Rc::strong_count(&self.widest) > WIDEST_WINDOWS => {
                Window { bytes: CREDIT_WINDOW, _widest: None }
            }
            true => Window { bytes: widest, _widest: Some(Rc::clone(&self.widest)) },
        }
    }

    /// Sends a request and waits for the head of its response. If that is slow in coming,
    /// `arrived` is called once the server can be taken to have the request.
    pub async fn get<'a>(
        &'a self,
        request: &Request,
        watch: &'a Watch,
        is_on_credit: bool,
        arrived: Option<impl FnOnce()>,
    ) -> Result<Response<'a>, Failure> {
        let network = &*self.network;
        let url =
            Url::parse(&request.url).map_err(|e| Failure::new(ErrorCode::BadUrl, e.to_string()))?;
        let (origin, https) = (&url[..url::Position::BeforePath], url.scheme() == "https");
        let proxy = network.proxies.route(https, url.host_str().unwrap_or_default());
        let idle = self.pool.borrow_mut().take(request.slot);
        let mut idle = idle.filter(|connection| {
            let is_paid_for = is_on_credit || !https || connection.window.bytes <= PAID_WINDOW;
            is_paid_for && connection.suits(origin, request)
        });
        let mut large = None;
        if request.mode.has_largest_heads() {
            large = network.large_bodies.reserve(LARGEST_HEAD).await;
        } else if !is_on_credit && idle.as_ref().is_some_and(|it| it.largest_read > SMALL_BODY) {
            large = network.large_bodies.try_reserve();
            idle = idle.filter(|_| large.is_some());
        }
        let is_reused = idle.is_some();
        let connect =
            || Connection::new(network, origin, proxy, request, self.window(is_on_credit));
        let connection = idle.map_or_else(connect, Ok)?;

        let secrets = request.secrets.as_deref();
        let configured = secrets.and_then(|secrets| secrets.get(COOKIE));
        let mut headers = network.public_headers().clone();
        for (name, value) in secrets.into_iter().flatten().filter(|&(name, _)| name != COOKIE) {
            headers.insert(name, value.clone());
        }
        headers.extend(network.cookies.header(&url, configured).map(|cookies| (COOKIE, cookies)));
        let mut outgoing = reqwest::Request::new(reqwest::Method::GET, url);
        *outgoing.headers_mut() = headers;

        let started = Instant::now();
        watch.record_progress(started);
        let patience = network.options.idle_timeout.min(network.options.timeout);
        let head = {
            let answer = pin!(connection.client.execute(outgoing));
            let mut head = pin!(watch.until(started + patience, answer));
            let spare = Some(&mut large).filter(|_| !request.mode.has_largest_heads());
            wait_for_head(head.as_mut(), spare, arrived.filter(|_| is_reused)).await
        };
        let head = match head {
            Some(Ok(head)) => head,
            Some(Err(error)) => {
                let mut failure = Failure::of_request(error, request.mode, https);
                if is_reused && failure.code == ErrorCode::BadResponse && !failure.is_stale {
                    (failure.is_stale, failure.next_mode) = (true, None);
                }
                return Err(Box::pin(network.assign_blame(&request.url, failure)).await);
            }
            None => {
                let message = format!("no answer in {patience:?}");
                let mut failure = Failure::silence(ErrorCode::Timeout, message);
                failure.next_mode = request.mode.without_http2().filter(|_| https);
                drop(large);
                return Err(Box::pin(network.assign_blame(&request.url, failure)).await);
            }
        };
        let now = Instant::now();
        watch.record_progress(now);
        if let Some(proxy) = proxy {
            let refusal = network.proxy_check.refusal_in(&head, proxy, &connection.client);
            Box::pin(refusal).await.map_or(Ok(()), Err)?;
        } else if let Some(peer) = head.remote_addr() {
            network.route.record_answer(peer, now);
        }
        if head.status() == StatusCode::HTTP_VERSION_NOT_SUPPORTED
            && head.version() == Version::HTTP_2
            && let next_mode @ Some(_) = request.mode.without_http2()
        {
            return Err(Failure::of_status(head.status().as_u16()).mended_by(next_mode));
        }
        network.cookies.store(head.url(), head.headers(), configured);
        let exchange = Exchange { network, pool: &self.pool, watch, connection, large };
        Ok(Response::new(exchange, head, request, now - started))
    }
}

/// Waits for `head`. If that is slow in coming, it gives `large` back and calls `arrived`.
async fn wait_for_head<T>(
    mut head: Pin<&mut impl Future<Output = T>>,
    large: Option<&mut Option<OwnedSemaphorePermit>>,
    arrived: Option<impl FnOnce()>,
) -> T {
    if let Some(large) = large.filter(|large| large.is_some()) {
        match timeout(TURN, head.as_mut()).await {
            Ok(head) => return head,
            Err(_) => *large = None,
        }
    }
    if let Some(arrived) = arrived {
        match timeout(ARRIVAL, head.as_mut()).await {
            Ok(head) => return head,
            Err(_) => arrived(),
        }
    }
    head.await
}
