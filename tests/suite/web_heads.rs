//! Response heads that are large, but that a browser reads.

use std::sync::Arc;

use bloomcrawl::fetch::ErrorCode;

use crate::mock::{Listener, Mock, Reply, links, reply, tls_config};
use crate::mock_crawl::crawl;

fn padded(reply: Reply, count: usize, length: usize) -> Reply {
    (0..count).fold(reply, |reply, n| reply.header(&format!("x-{n}"), "v".repeat(length)))
}

#[test]
fn a_head_of_many_or_long_headers_is_read() {
    for (count, length) in [(101, 1), (2000, 100), (16_000, 1), (1, 255 << 10)] {
        let site = Mock::new(move |path, _| match path {
            "/robots.txt" => padded(reply(200, "User-agent: *\nDisallow: /b"), count, length),
            _ => padded(links(["/a", "/b"]), count, length),
        });
        let crawled = crawl(site.url("/"), |options| options.output.warc = true);
        assert_eq!(crawled.stats.statuses, [(200, 2)].into(), "{count} headers");
        // What robots.txt showed of the host holds for its pages.
        site.got("/ /a");
    }
}

#[test]
fn a_head_past_the_limits_fails_its_own_page() {
    for (count, length) in [(16_385, 1), (1, 1 << 20)] {
        let site = Mock::new(move |path, _| match path {
            "/large" => padded(reply(200, ""), count, length),
            _ => links(["/large", "/a"]),
        });
        let crawled = crawl(site.url("/"), |_| {});
        assert_eq!(crawled.page("/large").error, Some(ErrorCode::BadResponse));
        assert_eq!((crawled.page("/a").status, site.count("/large")), (Some(200), 3));
    }
}

#[test]
fn a_long_http2_header_list_is_read() {
    let server = Listener::new(|stream| {
        let mut config = tls_config();
        config.alpn_protocols = vec![b"h2".to_vec()];
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let serve = async {
            stream.set_nonblocking(true)?;
            let stream = acceptor.accept(tokio::net::TcpStream::from_std(stream)?);
            let mut connection = h2::server::handshake(stream.await?).await.unwrap();
            while let Some(Ok((_, mut respond))) = connection.accept().await {
                let head = (0..240).fold(http::Response::builder(), |head, n| {
                    head.header(format!("x-{n}"), "v".repeat(1000))
                });
                respond.send_response(head.body(()).unwrap(), true).unwrap();
            }
            Ok(())
        };
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(serve)
    });
    let crawled = crawl(format!("https://{}/", server.address).parse().unwrap(), |_| {});
    assert_eq!(crawled.stats.statuses, [(200, 1)].into());
}
