//! Servers whose HTTP/2 is unusual or broken.

use std::io;
use std::sync::Arc;

use h2::Reason;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::mock::{Listener, tls_config};
use crate::mock_crawl::crawl;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Http2 {
    /// This many frames of 20 bytes.
    SmallFrames(usize),
    Resets(Reason),
    ResetsInTheBody,
    Answers505,
    Garbage,
}

/// Its pages' titles say over which version they came.
fn server(behavior: Http2) -> Listener {
    Listener::new(move |stream| {
        let mut config = tls_config();
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        stream.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
            let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
            let mut stream = acceptor.accept(tokio::net::TcpStream::from_std(stream)?).await?;
            if stream.get_ref().1.alpn_protocol() != Some(b"h2") || behavior == Http2::Garbage {
                _ = stream.read(&mut [0; 4096]).await?;
                stream
                    .write_all(
                        b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<title>1</title>",
                    )
                    .await?;
                stream.shutdown().await?;
                return stream.read_to_end(&mut Vec::new()).await.map(drop);
            }
            let mut connection = h2::server::handshake(stream).await.map_err(io::Error::other)?;
            while let Some(Ok((_, respond))) = connection.accept().await {
                tokio::spawn(answer(behavior, respond));
            }
            Ok(())
        })
    })
}

async fn answer(
    behavior: Http2,
    mut respond: h2::server::SendResponse<bytes::Bytes>,
) -> Result<(), h2::Error> {
    let head = |status| {
        http::Response::builder()
            .status(status)
            .header("content-type", "text/html")
            .body(())
            .unwrap()
    };
    match behavior {
        Http2::Resets(reason) => respond.send_reset(reason),
        Http2::Answers505 | Http2::Garbage => drop(respond.send_response(head(505), true)?),
        Http2::ResetsInTheBody => {
            let mut body = respond.send_response(head(200), false)?;
            body.send_data("<title>2</title>".into(), false)?;
            tokio::task::yield_now().await;
            body.send_reset(Reason::INTERNAL_ERROR);
        }
        Http2::SmallFrames(count) => {
            let mut body = respond.send_response(head(200), false)?;
            (0..count).try_for_each(|_| body.send_data("<title>2</title>    ".into(), false))?;
            body.send_data("<p>".into(), true)?;
        }
    }
    Ok(())
}

#[test]
fn http_1_is_used_where_http_2_does_not_work_and_costs_no_retry() {
    for (behavior, version) in [
        (Http2::SmallFrames(500), "2"),
        (Http2::Resets(Reason::HTTP_1_1_REQUIRED), "1"),
        (Http2::Resets(Reason::PROTOCOL_ERROR), "1"),
        (Http2::ResetsInTheBody, "1"),
        (Http2::Answers505, "1"),
        (Http2::Garbage, "1"),
    ] {
        let server = server(behavior);
        for limit in [64 << 20, 1 << 30] {
            let seed = format!("https://{}/", server.address).parse().unwrap();
            let crawled = crawl(seed, |options| options.memory_limit = limit);
            let titles: Vec<_> =
                crawled.pages.iter().map(|it| (it.title.as_deref(), it.error)).collect();
            assert_eq!(
                titles,
                [(Some(version), None)],
                "{behavior:?}: {:?}",
                crawled.stats.down_hosts
            );
        }
    }
}
