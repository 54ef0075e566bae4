use std::path::PathBuf;
use std::time::Duration;

use crate::crawl::Error;
use crate::fetch::Secret;

/// Where a crawl's shared state is, and how it is divided: the `[cluster]` table.
#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// NATS servers. One may hold a user name and password, or a token.
    pub urls: Vec<Secret>,
    /// Tells this crawl from others on the same servers: letters, digits, `-` and `_`.
    pub name: String,
    pub partitions: u32,
    /// The most partitions that one node holds; its memory is divided by this. `None` means all.
    pub node_partitions: Option<u32>,
    /// Copies of each stream. `None` means three on a NATS cluster, else one.
    pub replicas: Option<usize>,
    /// How long a silent node keeps its partitions.
    pub lease: Duration,
    /// A NATS `.creds` file.
    pub credentials_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// This node's PEM certificate and key, for servers that ask for one.
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            name: String::new(),
            partitions: 32,
            node_partitions: None,
            replicas: None,
            lease: Duration::from_secs(30),
            credentials_file: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
        }
    }
}

impl ClusterOptions {
    pub(crate) fn most_held(&self) -> u32 {
        self.node_partitions.map_or(self.partitions, |most| most.min(self.partitions))
    }

    /// Names the first setting that is missing or cannot be used.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_name = (1..=64).contains(&self.name.len()) && self.name.bytes().all(is_word);
        let (key, cause) = match () {
            () if self.urls.is_empty() => ("url", "must be set, as in \"nats://127.0.0.1:4222\""),
            () if !is_name => ("name", "must be set to 1 to 64 letters, digits, - or _"),
            () if self.most_held() == 0 => ("partitions", "must be at least 1"),
            () if self.lease < Duration::from_secs(1) => ("lease", "must be at least 1s"),
            () if self.cert_file.is_some() != self.key_file.is_some() => {
                ("cert_file", "must be set together with cluster.key_file")
            }
            () => return Ok(()),
        };
        Err(Error::setting(format!("cluster.{key}"), cause))
    }
}
