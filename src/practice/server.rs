//! A minimal HTTP/1.1 server. It shares cores with the crawler in benchmarks, so it does little.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use flate2::Crc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::background::Background;
use super::body::{GZIP_END_BYTES, GZIP_HEADER, Piece, write_gzip_end};
use super::counts::Counts;
use super::hosts::Hosts;
use super::robots::Robots;
use super::site::{Resource, Site};
use super::tls::Certificates;
use super::{HostKind, RoughOptions, behavior};

const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A response up to this size takes one write; a larger one is never held whole.
const WRITE_BYTES: usize = 256 << 10;
const MAX_HEAD_BYTES: usize = 256;
/// The idle connections that are closed each time that descriptors run out.
const CLOSED_AT_ONCE: usize = 64;

pub(super) struct Server {
    pub options: RoughOptions,
    pub site: Site,
    pub counts: Counts,
    pub certificates: Option<Certificates>,
    robots: Robots,
    /// Wakes the connection that has been idle longest, to close it.
    close_idle: Notify,
}

struct Request {
    resource: Resource,
    head_only: bool,
    gzip: bool,
    close: bool,
    /// The response has no length, and its body never ends.
    drip: bool,
}

impl Server {
    pub fn new(options: RoughOptions, hosts: Hosts) -> io::Result<Self> {
        let web = &options.web;
        Ok(Self {
            counts: Counts::new(web, matches!(hosts, Hosts::Named(_))),
            certificates: web.tls.then(|| Certificates::new(web.hosts)).transpose()?,
            robots: Robots::new(options.robots_bytes, web.gzip)?,
            site: Site::new(&options, hosts)?,
            close_idle: Notify::new(),
            options,
        })
    }

    pub fn spawn(self: Arc<Self>, listeners: Vec<std::net::TcpListener>) -> io::Result<Background> {
        Background::spawn("practice-web", move || {
            for listener in listeners {
                tokio::spawn(Arc::clone(&self).accept(TcpListener::from_std(listener)?));
            }
            Ok(())
        })
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                // An error on a connection ends only that connection.
                Ok((stream, _)) => drop(tokio::spawn(Arc::clone(&self).connect(stream))),
                // Out of descriptors: the client waits in the backlog.
                Err(_) => {
                    (0..CLOSED_AT_ONCE).for_each(|_| self.close_idle.notify_one());
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            }
        }
    }

    async fn connect(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
        let Some(host) = self.site.hosts.at(stream.local_addr()?) else { return Ok(()) };
        self.counts.record_connection(host);
        if self.site.hosts.kind(host) == HostKind::Silent {
            return tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop);
        }
        match &self.certificates {
            Some(certificates) => {
                let acceptor = certificates.acceptor(&self.site.hosts, host)?;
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
        let (mut input, mut scratch) = (Vec::with_capacity(1024), Vec::new());
        let latency = behavior::latency(&self.options, host);
        let mut has_answered = false;
        loop {
            let Some(request) = self.take_request(host, &mut input, &mut scratch)? else {
                let is_idle = has_answered && input.is_empty();
                let count = tokio::select! {
                    biased;
                    count = stream.read_buf(&mut input) => count?,
                    () = self.close_idle.notified(), if is_idle => return stream.shutdown().await,
                };
                if count == 0 || input.len() > MAX_REQUEST_BYTES {
                    return Ok(());
                }
                continue;
            };
            self.counts.record(host, request.resource);
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            match request.resource {
                Resource::Page(page) => {
                    self.respond(&request, self.site.page(page, &mut scratch), &mut stream).await?;
                }
                Resource::Robots => {
                    let pieces = self.robots.file(host, &mut scratch);
                    self.respond(&request, pieces, &mut stream).await?;
                }
                Resource::Missing | Resource::Forbidden => {
                    let text = Piece::Own(status(request.resource).as_bytes());
                    self.respond(&request, [text].into_iter(), &mut stream).await?;
                }
            }
            if request.drip {
                return self.drip(stream).await;
            }
            if request.close {
                return stream.shutdown().await;
            }
            has_answered = true;
        }
    }

    /// Ends only when the client leaves.
    async fn drip(&self, mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            tokio::time::sleep(self.options.drip_interval).await;
            stream.write_all(b" ").await?;
            stream.flush().await?;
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
        let kind = self.site.hosts.kind(host);
        let resource = match kind {
            HostKind::Bans if self.counts.of_host(host).1 + 1 >= self.options.ban_from => {
                Resource::Forbidden
            }
            _ => self.site.resource(host, parsed.path.unwrap_or_default(), scratch),
        };
        let head_only = parsed.method == Some("HEAD");
        let drip = kind == HostKind::Drips && matches!(resource, Resource::Page(_)) && !head_only;
        let request = Request {
            resource,
            head_only,
            gzip: self.options.web.gzip && !drip && header_has("accept-encoding", b"gzip"),
            close: drip || parsed.version == Some(0) || header_has("connection", b"close"),
            drip,
        };
        input.drain(..length);
        Ok(Some(request))
    }

    async fn respond<'a>(
        &self,
        request: &Request,
        pieces: impl Iterator<Item = Piece<'a>> + Clone,
        stream: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        let length = if request.gzip {
            let blocks: usize = pieces.clone().map(Piece::deflated_len).sum();
            GZIP_HEADER.len() + blocks + GZIP_END_BYTES
        } else {
            pieces.clone().map(|piece| piece.plain().len()).sum()
        };
        // Thousands of idle connections would each keep a buffer that outlived the response.
        let out = &mut Vec::with_capacity(MAX_HEAD_BYTES + length.min(2 * WRITE_BYTES));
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

fn status(resource: Resource) -> &'static str {
    match resource {
        Resource::Page(_) | Resource::Robots => "200 OK",
        Resource::Missing => "404 Not Found",
        Resource::Forbidden => "403 Forbidden",
    }
}

fn write_head(request: &Request, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let status = status(request.resource);
    let is_page = matches!(request.resource, Resource::Page(_));
    let content_type = if is_page { "text/html; charset=utf-8" } else { "text/plain" };
    write!(out, "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\n")?;
    if !request.drip {
        write!(out, "Content-Length: {length}\r\n")?;
    }
    let encoding = if request.gzip { "Content-Encoding: gzip\r\n" } else { "" };
    let connection = if request.close { "Connection: close\r\n" } else { "" };
    write!(out, "{encoding}{connection}\r\n")
}
