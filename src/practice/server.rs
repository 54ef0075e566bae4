//! A minimal HTTP/1.1 server. It shares cores with the crawler in benchmarks, so it does little.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use flate2::Crc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::body::{GZIP_END_BYTES, GZIP_HEADER, Piece, write_gzip_end};
use super::counts::Counts;
use super::site::{Resource, Site};
use super::tls::Authority;

const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A response up to this size takes one write; a larger one is never held whole.
const WRITE_BYTES: usize = 256 << 10;
const ROBOTS: &[u8] = b"User-agent: *\nDisallow: /private/\n";

pub(super) struct Server {
    pub site: Site,
    pub counts: Counts,
    pub authority: Option<Authority>,
    pub latency: Duration,
    pub gzip: bool,
}

struct Request {
    resource: Resource,
    head_only: bool,
    gzip: bool,
    close: bool,
}

/// Serves on a new thread until the returned sender is dropped.
pub(super) fn spawn(
    server: Arc<Server>,
    listeners: Vec<std::net::TcpListener>,
) -> io::Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = oneshot::channel();
    let (report, started) = mpsc::channel();
    // The runtime lives and dies on its own thread, so callers may be inside another runtime.
    let thread =
        std::thread::Builder::new().name("practice-web".into()).spawn(
            move || match start_runtime(&server, listeners) {
                Ok(runtime) => {
                    let _ = report.send(Ok(()));
                    let _ = runtime.block_on(stopped);
                }
                Err(error) => drop(report.send(Err(error))),
            },
        )?;
    started.recv().map_err(io::Error::other)??;
    Ok((stop, thread))
}

fn start_runtime(
    server: &Arc<Server>,
    listeners: Vec<std::net::TcpListener>,
) -> io::Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for listener in listeners {
        let _context = runtime.enter();
        runtime.spawn(Arc::clone(server).accept(TcpListener::from_std(listener)?));
    }
    Ok(runtime)
}

impl Server {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                // An error on a connection ends only that connection.
                Ok((stream, _)) => drop(tokio::spawn(Arc::clone(&self).connect(stream))),
                // Out of descriptors: the client waits in the backlog.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    async fn connect(self: Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let Some(host) = self.site.hosts.at(stream.local_addr()?) else { return Ok(()) };
        match &self.authority {
            Some(authority) => {
                let acceptor = authority.acceptor(&self.site.hosts, host)?;
                Box::pin(async { self.converse(host, acceptor.accept(stream).await?).await }).await
            }
            None => self.converse(host, stream).await,
        }
    }

    async fn converse(
        &self,
        host: u64,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut input, mut scratch, mut out) = (Vec::with_capacity(1024), Vec::new(), Vec::new());
        loop {
            let Some(request) = self.take_request(host, &mut input, &mut scratch)? else {
                if input.len() > MAX_REQUEST_BYTES || stream.read_buf(&mut input).await? == 0 {
                    return Ok(());
                }
                continue;
            };
            self.counts.record(host, request.resource);
            if !self.latency.is_zero() {
                tokio::time::sleep(self.latency).await;
            }
            if let Resource::Page(page) = request.resource {
                let pieces = self.site.page(page, &mut scratch);
                self.respond(&request, pieces, &mut out, &mut stream).await?;
            } else {
                let is_robots = matches!(request.resource, Resource::Robots);
                let text = Piece::Own(if is_robots { ROBOTS } else { b"Not found\n" });
                self.respond(&request, [text].into_iter(), &mut out, &mut stream).await?;
            }
            if request.close {
                return stream.shutdown().await;
            }
        }
    }

    /// Removes the first request from `input`, if all of it has arrived.
    fn take_request(
        &self,
        host: u64,
        input: &mut Vec<u8>,
        scratch: &mut Vec<u8>,
    ) -> io::Result<Option<Request>> {
        let mut headers = [httparse::EMPTY_HEADER; 48];
        let mut parsed = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = parsed.parse(input).map_err(io::Error::other)?
        else {
            return Ok(None);
        };
        let header_has = |name: &str, token: &[u8]| {
            parsed.headers.iter().any(|header| {
                header.name.eq_ignore_ascii_case(name)
                    && header.value.windows(token.len()).any(|at| at.eq_ignore_ascii_case(token))
            })
        };
        let request = Request {
            resource: self.site.resource(host, parsed.path.unwrap_or_default(), scratch),
            head_only: parsed.method == Some("HEAD"),
            gzip: self.gzip && header_has("accept-encoding", b"gzip"),
            close: parsed.version == Some(0) || header_has("connection", b"close"),
        };
        input.drain(..length);
        Ok(Some(request))
    }

    async fn respond<'a>(
        &self,
        request: &Request,
        pieces: impl Iterator<Item = Piece<'a>> + Clone,
        out: &mut Vec<u8>,
        stream: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        let length = if request.gzip {
            let blocks: usize = pieces.clone().map(Piece::deflated_len).sum();
            GZIP_HEADER.len() + blocks + GZIP_END_BYTES
        } else {
            pieces.clone().map(|piece| piece.plain().len()).sum()
        };
        out.clear();
        write_head(request, length, out)?;
        if !request.head_only {
            self.counts.add_bytes(length);
            let mut crc = request.gzip.then(Crc::new);
            if request.gzip {
                out.extend(GZIP_HEADER);
            }
            for piece in pieces {
                if out.len() > WRITE_BYTES {
                    stream.write_all(out).await?;
                    out.clear();
                }
                match &mut crc {
                    Some(crc) => piece.write_deflated(crc, out),
                    None => out.extend_from_slice(piece.plain()),
                }
            }
            if let Some(crc) = &crc {
                write_gzip_end(crc, out);
            }
        }
        stream.write_all(out).await?;
        stream.flush().await
    }
}

fn write_head(request: &Request, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let (status, content_type) = match request.resource {
        Resource::Page(_) => ("200 OK", "text/html; charset=utf-8"),
        Resource::Robots => ("200 OK", "text/plain"),
        Resource::Missing => ("404 Not Found", "text/plain"),
    };
    let encoding = if request.gzip { "Content-Encoding: gzip\r\n" } else { "" };
    let connection = if request.close { "Connection: close\r\n" } else { "" };
    Write::write_fmt(
        out,
        format_args!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\
             {encoding}{connection}\r\n"
        ),
    )
}
