use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use url::{Position, Url};

use super::Error;
use crate::fetch::Network;

const MAX_LOGINS: usize = 10_000;

/// The user names and passwords in seeds. They live only in memory.
#[derive(Debug, Default)]
pub struct Logins {
    by_authority: HashMap<String, Login>,
}

#[derive(Debug)]
struct Login {
    header: HeaderValue,
    over_http: bool,
}

impl Logins {
    /// Remembers the login in `seed`, if it has one, and tells `network` that its site is private.
    pub fn add(&mut self, seed: &Url, network: &Network) -> Result<(), Error> {
        if seed.username().is_empty() && seed.password().is_none() {
            return Ok(());
        }
        if self.by_authority.len() >= MAX_LOGINS {
            return Err(Error::setting(
                "seeds",
                format!("more than {MAX_LOGINS} hosts have a password"),
            ));
        }
        network.credentials.add(seed, []);
        let pair = format!("{}:{}", seed.username(), seed.password().unwrap_or_default());
        let encoded = data_encoding::BASE64.encode(&percent_decode_str(&pair).collect::<Vec<_>>());
        let mut header =
            HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is ASCII");
        header.set_sensitive(true);
        let authority = seed[Position::BeforeHost..Position::AfterPort].to_owned();
        self.by_authority.insert(authority, Login { header, over_http: seed.scheme() == "http" });
        Ok(())
    }

    /// The `Authorization` header for a request to `authority`. It never steps down to http.
    pub fn header(&self, authority: &str, https: bool) -> Option<&HeaderValue> {
        let login = self.by_authority.get(authority)?;
        (https || login.over_http).then_some(&login.header)
    }
}
