//! A server on loopback that answers as a test tells it to, and logs what it was asked.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use url::Url;

#[derive(Clone, Debug)]
pub struct Request {
    /// As the request line has it.
    pub path: String,
    pub head: String,
    pub at: Instant,
    pub https: bool,
    /// Earlier requests for this path.
    pub earlier: usize,
    /// Earlier requests on this connection.
    pub reuses: usize,
    /// Requests that waited for their reply when it came, itself included.
    pub at_once: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.head.lines().filter_map(|line| line.split_once(": "));
        fields.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn host(&self) -> &str {
        self.header("host").unwrap()
    }

    pub fn port(&self) -> &str {
        self.host().rsplit(':').next().unwrap()
    }
}

type Script = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()>>;

pub enum Reply {
    Whole {
        head: Vec<u8>,
        body: Vec<u8>,
        pause: Option<Duration>,
    },
    /// Writes any bytes, and then the connection closes.
    Raw(Script),
}

impl Reply {
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let Self::Whole { head, .. } = &mut self else { panic!("a raw reply has its own head") };
        head.extend([name.as_bytes(), b": ", value.as_ref(), b"\r\n"].concat());
        self
    }

    /// Waits before the last two bytes of the head, and again before those of the body.
    pub fn pausing(mut self, time: Duration) -> Self {
        let Self::Whole { pause, .. } = &mut self else { panic!("a raw reply has its own pace") };
        *pause = Some(time);
        self
    }
}

pub fn reply(status: u16, body: impl AsRef<[u8]>) -> Reply {
    Reply::Whole {
        head: format!("HTTP/1.1 {status} X\r\n").into(),
        body: body.as_ref().to_vec(),
        pause: None,
    }
}

pub fn typed(content_type: &str, body: impl AsRef<[u8]>) -> Reply {
    reply(200, body).header("Content-Type", content_type)
}

pub fn html(body: impl AsRef<[u8]>) -> Reply {
    typed("text/html", body)
}

pub fn links(targets: impl IntoIterator<Item = impl std::fmt::Display>) -> Reply {
    html(targets.into_iter().map(|target| format!("<a href=\"{target}\">")).collect::<String>())
}

/// A sitemap's XML: `root` is `urlset` or `sitemapindex`.
pub fn sitemap(root: &str, urls: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let entry = if root == "urlset" { "url" } else { "sitemap" };
    let entries = urls.into_iter().map(|url| format!("<{entry}><loc>{url}</loc></{entry}>"));
    format!("<?xml version='1.0'?><{root}>{}</{root}>", entries.collect::<String>())
}

pub fn redirect(location: impl AsRef<[u8]>) -> Reply {
    reply(302, "").header("Location", location)
}

pub fn raw(script: impl FnOnce(&mut dyn Write) -> io::Result<()> + 'static) -> Reply {
    Reply::Raw(Box::new(script))
}

/// Writes these very bytes, and then the connection closes.
pub fn verbatim(bytes: impl AsRef<[u8]> + 'static) -> Reply {
    raw(move |out| out.write_all(bytes.as_ref()))
}

pub fn hang_up() -> Reply {
    raw(|_| Ok(()))
}

/// Keeps the connection open and never answers.
pub fn silence() -> Reply {
    raw(|_| {
        loop {
            thread::park();
        }
    })
}

/// Good for 127.0.0.1 and `a.test`.
pub static CERTIFICATE: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    rcgen::generate_simple_self_signed(["127.0.0.1", "a.test"].map(String::from)).unwrap()
});

/// With [`CERTIFICATE`].
pub fn tls_config() -> ServerConfig {
    tls_config_with(vec![CERTIFICATE.cert.der().clone()], &CERTIFICATE.signing_key)
}

pub fn tls_config_with(chain: Vec<CertificateDer<'static>>, key: &KeyPair) -> ServerConfig {
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_no_client_auth();
    builder.with_single_cert(chain, key.into()).unwrap()
}

/// A port that gives each connection a thread, until it is dropped.
pub struct Listener {
    pub address: SocketAddr,
    closed: Arc<AtomicBool>,
}

impl Listener {
    pub fn new(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self::at((Ipv4Addr::LOCALHOST, 0).into(), serve)
    }

    pub fn at(
        address: SocketAddr,
        serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let socket = TcpListener::bind(address).unwrap();
        let listener = Self { address: socket.local_addr().unwrap(), closed: Arc::default() };
        let (closed, serve) = (Arc::clone(&listener.closed), Arc::new(serve));
        thread::spawn(move || {
            for stream in socket.incoming().take_while(|_| !closed.load(SeqCst)).flatten() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || stream.set_nodelay(true).and_then(|()| serve(stream)));
            }
        });
        listener
    }

    /// Speaks only HTTP/2 over TLS, and gives every request these headers and this body.
    pub fn http2(headers: Vec<(String, String)>, body: String) -> Self {
        Self::new(move |stream| {
            let mut config = tls_config();
            config.alpn_protocols = vec![b"h2".to_vec()];
            stream.set_nonblocking(true)?;
            tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
                let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
                let stream = acceptor.accept(tokio::net::TcpStream::from_std(stream)?).await?;
                let mut connection = h2::server::handshake(stream).await.unwrap();
                while let Some(Ok((_, mut respond))) = connection.accept().await {
                    let head = headers.iter().fold(http::Response::builder(), |head, field| {
                        head.header(&field.0, &field.1)
                    });
                    let mut sender = respond.send_response(head.body(()).unwrap(), false).unwrap();
                    sender.send_data(body.clone().into(), true).unwrap();
                }
                Ok(())
            })
        })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, SeqCst);
        _ = TcpStream::connect(self.address);
    }
}

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<Request>>,
    counts: Mutex<HashMap<String, usize>>,
    waiting: AtomicUsize,
    connections: AtomicUsize,
}

/// Speaks http and https on one port.
pub struct Mock {
    listener: Listener,
    log: Arc<Log>,
}

impl Mock {
    /// `answer` is given the path and the request. It may block.
    pub fn new(answer: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::on(Ipv4Addr::LOCALHOST, answer)
    }

    /// Any address but one of loopback belongs in a private network namespace.
    pub fn on(
        ip: Ipv4Addr,
        answer: impl Fn(&str, &Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let log = Arc::new(Log::default());
        let shared = Arc::clone(&log);
        let listener = Listener::at((ip, 0).into(), move |stream| {
            shared.connections.fetch_add(1, SeqCst);
            let mut first = [0];
            stream.peek(&mut first)?;
            if first != [0x16] {
                return converse(stream, false, &shared, &answer);
            }
            let tls = ServerConnection::new(Arc::new(tls_config())).unwrap();
            converse(StreamOwned::new(tls, stream), true, &shared, &answer)
        });
        Self { listener, log }
    }

    /// `/` is `page`, and every other page is empty.
    pub fn page(page: impl Into<Vec<u8>>) -> Self {
        let page = page.into();
        Self::new(move |path, _| html(if path == "/" { &page[..] } else { b"" }))
    }

    /// Every page links one level deeper, for ever.
    pub fn endless() -> Self {
        Self::new(|_, _| links(["more/"]))
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    pub fn url(&self, path: &str) -> Url {
        self.named("127.0.0.1", path)
    }

    pub fn named(&self, host: &str, path: &str) -> Url {
        Url::parse(&format!("http://{host}:{}{path}", self.address().port())).unwrap()
    }

    pub fn connections(&self) -> usize {
        self.log.connections.load(SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.requests.lock().unwrap().clone()
    }

    pub fn count(&self, path: &str) -> usize {
        self.log.counts.lock().unwrap().get(path).copied().unwrap_or(0)
    }

    /// Checks that, robots.txt aside, exactly `paths` were requested since the last check.
    #[track_caller]
    pub fn got(&self, paths: &str) {
        let requests = std::mem::take(&mut *self.log.requests.lock().unwrap());
        let mut found: Vec<&str> = requests.iter().map(|request| &*request.path).collect();
        found.retain(|path| !path.ends_with("/robots.txt"));
        let mut wanted: Vec<&str> = paths.split_whitespace().collect();
        found.sort_unstable();
        wanted.sort_unstable();
        assert_eq!(found, wanted);
    }
}

fn converse(
    stream: impl Read + Write,
    https: bool,
    log: &Log,
    answer: &dyn Fn(&str, &Request) -> Reply,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    for reuses in 0.. {
        let head = read_head(&mut stream);
        let Some(path) = head.split(' ').nth(1).map(String::from) else { break };
        let earlier =
            *log.counts.lock().unwrap().entry(path.clone()).and_modify(|n| *n += 1).or_insert(1)
                - 1;
        let at_once = log.waiting.fetch_add(1, SeqCst) + 1;
        let request = Request { path, head, at: Instant::now(), https, earlier, reuses, at_once };
        log.requests.lock().unwrap().push(request.clone());
        let reply = answer(&request.path, &request);
        log.waiting.fetch_sub(1, SeqCst);
        match reply {
            Reply::Raw(script) => return script(stream.get_mut()),
            Reply::Whole { mut head, body, pause } => {
                write!(head, "Content-Length: {}\r\n\r\n", body.len())?;
                let Some(pause) = pause else {
                    stream.get_mut().write_all(&[head, body].concat())?;
                    continue;
                };
                for part in [head, body] {
                    let (most, last) = part.split_at(part.len().saturating_sub(2));
                    stream.get_mut().write_all(most)?;
                    thread::sleep(pause);
                    stream.get_mut().write_all(last)?;
                }
            }
        }
    }
    Ok(())
}

/// The lines up to a blank one.
pub fn read_head(stream: &mut impl BufRead) -> String {
    let lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

/// Ports of loopback on which nothing listens.
pub fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().port())
}

/// The head and body of a response, by a client that is not the crawler's. Each of `headers` ends
/// with CRLF.
pub fn get(url: &Url, headers: &str) -> io::Result<(String, Vec<u8>)> {
    let mut stream = TcpStream::connect(&*url.socket_addrs(|| None)?)?;
    let (path, host) = (url.path(), url.authority());
    let request =
        format!("GET {path} HTTP/1.0\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n");
    stream.write_all(request.as_bytes())?;
    let mut head = Vec::new();
    stream.read_to_end(&mut head)?;
    let end = memchr::memmem::find(&head, b"\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    let body = head.split_off(end + 4);
    Ok((String::from_utf8_lossy(&head).into_owned(), body))
}

/// Gives up, so that no test hangs, only after far longer than a loaded machine needs.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "waited in vain");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Lets a test hold a reply back, or change how a server behaves.
#[derive(Clone, Default)]
pub struct Switch(Arc<AtomicBool>);

impl Switch {
    /// Two handles on one switch, which is off.
    pub fn pair() -> (Self, Self) {
        let switch = Self::default();
        (switch.clone(), switch)
    }

    pub fn turn_on(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn is_on(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub fn wait(&self) {
        wait_until(|| self.is_on());
    }
}
