//! Options as they are stored and compared. The forms are part of the stored formats.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use ipnet::IpNet;
use regex::Regex;
use serde_json::{Value, json};

use crate::crawl::{HostOptions, Options};
use crate::fetch::Proxies;
use crate::link::StayIn;
use crate::output::Content;

pub trait Comparable {
    fn value(&self) -> Value;
}

macro_rules! as_they_serialize {
    ($($kind:ty),*) => {$(
        impl Comparable for $kind {
            fn value(&self) -> Value {
                json!(self)
            }
        }
    )*};
}

as_they_serialize!(bool, u32, u64, usize, f64, NonZeroU32, String, StayIn, Content);

impl Comparable for Duration {
    fn value(&self) -> Value {
        json!(format!("{self:?}"))
    }
}

impl Comparable for Regex {
    fn value(&self) -> Value {
        json!(self.as_str())
    }
}

impl Comparable for IpNet {
    fn value(&self) -> Value {
        json!(self.to_string())
    }
}

impl<T: Comparable> Comparable for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

impl<T: Comparable> Comparable for Vec<T> {
    fn value(&self) -> Value {
        self.iter().map(T::value).collect()
    }
}

impl Comparable for BTreeMap<String, HostOptions> {
    fn value(&self) -> Value {
        let table = |host: &HostOptions| {
            let headers: Vec<_> = host.headers.iter().map(|(name, _)| name).collect();
            json!({"delay": delay(host.delay, host.auto_delay), "host_concurrency": host.host_concurrency, "headers": headers})
        };
        self.iter().map(|(name, host)| (name.clone(), table(host))).collect()
    }
}

pub fn delay(fixed: Option<Duration>, is_auto: bool) -> Value {
    if is_auto { json!("auto") } else { fixed.value() }
}

/// For a list whose order does not matter.
pub fn sorted<T: Clone>(list: &[T], key: impl Fn(&T) -> String) -> Vec<T> {
    let mut list = list.to_vec();
    list.sort_by_key(key);
    list
}

/// Which requests go through a proxy, whatever its address.
pub fn routes(options: &Options) -> String {
    let from_env = || Proxies::new(&options.fetch).ok()?.env_routes();
    options
        .fetch
        .proxy
        .as_ref()
        .map(|_| "set".to_owned())
        .or_else(from_env)
        .unwrap_or("unset".into())
}
