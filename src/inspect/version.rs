//! How two records of one URL differ.

use serde::{Deserialize, Serialize};

use super::listing::Text;
use crate::fetch::ErrorCode;

/// The keys of a page record that a comparison needs.
#[derive(Serialize, Deserialize)]
pub(super) struct Version<'a> {
    #[serde(borrow)]
    pub url: Text<'a>,
    pub depth: u32,
    pub referrer: Option<Text<'a>>,
    pub status: Option<u16>,
    pub error: Option<ErrorCode>,
    pub redirect_to: Option<Text<'a>>,
    pub content_hash: Option<Text<'a>>,
    pub etag: Option<Text<'a>>,
    pub last_modified: Option<Text<'a>>,
    pub bytes: Option<u64>,
    #[serde(default)]
    pub truncated: bool,
}

/// The kind of a [`Difference`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Only the newer crawl has a record of it.
    New,
    /// It worked and now answers 404 or 410, or nothing links to it any more.
    Gone,
    /// Any other change of its status or error.
    Status,
    /// Another body, or another target for a redirect.
    Content,
    /// The newer crawl cannot tell.
    Unchecked,
}

impl Change {
    /// The kind as `diff` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Gone => "gone",
            Self::Status => "status",
            Self::Content => "content",
            Self::Unchecked => "unchecked",
        }
    }
}

/// What one crawl got for a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorCode>,
}

/// A URL on which two crawls differ: a line of `diff --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub url: String,
    pub change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Reply>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Reply>,
    /// A fixed code: the key that shows a change of content, or why the newer crawl has no record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Version<'_> {
    fn reply(&self) -> Reply {
        Reply { status: self.status, error: self.error.filter(|code| code.is_failure()) }
    }

    fn is_removed(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

    fn works(&self) -> bool {
        self.reply().error.is_none() && self.status.is_some_and(|status| status < 400)
    }

    /// Whether the page may still have links that the crawl did not get to see.
    pub fn hides_its_links(&self) -> bool {
        self.truncated || !(self.works() || self.is_removed())
    }

    /// The key that shows another content. The bodies of redirects and error pages do not count.
    fn edit(&self, new: &Self) -> Option<&'static str> {
        fn differ<T: PartialEq>(old: &Option<T>, new: &Option<T>) -> Option<bool> {
            Some(old.as_ref()? != new.as_ref()?)
        }
        if self.status.is_none_or(|status| status >= 300) {
            return (self.redirect_to != new.redirect_to).then_some("redirect_to");
        }
        // A body that was cut has the hash and length of its beginning only.
        if self.truncated == new.truncated {
            match differ(&self.content_hash, &new.content_hash) {
                Some(true) => return Some("content_hash"),
                Some(false) if !new.truncated => return None,
                _ if differ(&self.bytes, &new.bytes) == Some(true) => return Some("bytes"),
                _ => {}
            }
        }
        match differ(&self.etag, &new.etag) {
            Some(differs) => differs.then_some("etag"),
            None => differ(&self.last_modified, &new.last_modified)?.then_some("last_modified"),
        }
    }
}

impl Difference {
    pub(super) fn added(new: Version<'_>) -> Self {
        Self {
            change: Change::New,
            old: None,
            new: Some(new.reply()),
            reason: None,
            url: new.url.to_string(),
        }
    }

    /// For a URL of which the newer crawl has no record.
    pub(super) fn missed(old: Version<'_>, change: Change, reason: &str) -> Self {
        Self {
            change,
            old: Some(old.reply()),
            new: None,
            reason: Some(reason.into()),
            url: old.url.to_string(),
        }
    }

    pub(super) fn between(old: Version<'_>, new: Version<'_>) -> Option<Self> {
        let (change, reason) = match () {
            () if old.reply() == new.reply() => (Change::Content, Some(old.edit(&new)?.into())),
            () if old.works() && new.is_removed() => (Change::Gone, None),
            () => (Change::Status, None),
        };
        Some(Self {
            change,
            old: Some(old.reply()),
            new: Some(new.reply()),
            reason,
            url: new.url.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn edit(old: Value, new: Value) -> Option<&'static str> {
        let [old, new] = [old, new].map(|mut keys| {
            (keys["url"], keys["depth"], keys["status"]) = (json!(""), json!(0), json!(200));
            keys.to_string()
        });
        let [old, new] =
            [&old, &new].map(|text| serde_json::from_str::<Version<'_>>(text).unwrap());
        old.edit(&new)
    }

    #[test]
    fn the_hash_decides_and_headers_stand_in_for_a_missing_one() {
        let hashed = |hash, etag| json!({"content_hash": hash, "etag": etag});
        assert_eq!(edit(hashed("a", "1"), hashed("a", "2")), None);
        assert_eq!(edit(hashed("a", "1"), hashed("b", "1")), Some("content_hash"));
        assert_eq!(edit(hashed("a", "1"), json!({"etag": "1"})), None);
        assert_eq!(edit(hashed("a", "1"), json!({"etag": "2"})), Some("etag"));
        let dated = |date, bytes| json!({"last_modified": date, "bytes": bytes});
        assert_eq!(edit(dated("x", 1), dated("x", 1)), None);
        assert_eq!(edit(dated("x", 1), dated("y", 1)), Some("last_modified"));
        assert_eq!(edit(dated("x", 1), dated("x", 2)), Some("bytes"));
    }

    #[test]
    fn the_hash_of_a_cut_body_does_not_speak_for_the_rest() {
        let cut = |hash, etag| json!({"content_hash": hash, "etag": etag, "truncated": true});
        assert_eq!(edit(cut("a", "1"), cut("a", "2")), Some("etag"));
        assert_eq!(edit(cut("a", "1"), json!({"content_hash": "b", "etag": "1"})), None);
    }
}
