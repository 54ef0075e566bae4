use async_nats::{Client, ConnectErrorKind, ConnectOptions};
use percent_encoding::percent_decode_str;
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use url::Url;

use super::{ClusterOptions, Error};
use crate::crawl;

/// Runs `work` on this thread, and abandons what it leaves running.
pub fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
    let runtime: LocalRuntime = runtime.map_err(crawl::Error::Thread)?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// Returns the client, and the servers' addresses without their secrets.
pub async fn connect(options: &ClusterOptions) -> Result<(Client, String), Error> {
    let mut settings = ConnectOptions::new().name("bloomcrawl").subscription_capacity(1024);
    let mut addresses = Vec::new();
    for secret in &options.urls {
        let url = Url::parse(secret.expose()).map_err(|why| Error::setting("cluster.url", why))?;
        let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        settings = match (url.username(), url.password()) {
            (user, Some(password)) => settings.user_and_password(plain(user), plain(password)),
            ("", None) => settings,
            (token, None) => settings.token(plain(token)),
        };
        if url.scheme() == "tls" {
            // Servers that are discovered later have no scheme to say so.
            settings = settings.require_tls(true);
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(4222));
        addresses.push(format!("{}://{host}:{port}", url.scheme()));
    }
    let ClusterOptions { credentials_file, ca_file, cert_file, key_file, .. } = options;
    let unusable = |key: &str, path: &std::path::Path, cause: std::io::Error| {
        Error::setting(format!("cluster.{key}_file"), format!("{}: {cause}", path.display()))
    };
    for (key, path) in [("ca", ca_file), ("cert", cert_file), ("key", key_file)] {
        let Some(path) = path else { continue };
        std::fs::File::open(path).map_err(|cause| unusable(key, path, cause))?;
        settings = settings.require_tls(true);
    }
    if let Some(path) = credentials_file {
        let read = settings.credentials_file(path).await;
        settings = read.map_err(|cause| unusable("credentials", path, cause))?;
    }
    if let Some(path) = ca_file {
        settings = settings.add_root_certificates(path.clone());
    }
    if let Some((cert, key)) = cert_file.clone().zip(key_file.clone()) {
        settings = settings.add_client_certificate(cert, key);
    }
    let servers = addresses.join(", ");
    // A server that has vanished without a word must be left well within a lease.
    match settings.ping_interval(options.lease / 10).connect(addresses).await {
        Ok(client) => Ok((client, servers)),
        Err(error) => {
            let advice = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "; check the login in cluster.url, or cluster.credentials_file"
                }
                _ => "",
            };
            Err(Error::Connect { servers, cause: format!("{error}{advice}") })
        }
    }
}
