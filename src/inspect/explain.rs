//! The reason for a URL's state, as a code and in words that name the rule.

use regex::Regex;
use reqwest::StatusCode;

use super::Answer;
use super::listing::cause;
use super::part_set::PartSet;
use crate::config::StoredSettings;
use crate::crawl::{Stats, Status};
use crate::link::{Parts, Reason, Role};
use crate::urldb::{Note, State, UrlEntry, UrlStatus};

pub fn seen(crawl: &PartSet, status: UrlStatus, entry: UrlEntry<'_>) -> (String, String) {
    let answered = || format!("the server answered {}", status_line(status.http_status));
    let (code, message) = match (status.state, cause(status.state, entry.note)) {
        (State::Skipped(reason), _) => (reason.code(), skipped(crawl.settings(), reason, entry)),
        (State::Queued(_), _) => queued(&crawl.stats(), crawl.settings(), Parts::of(entry.url)),
        (_, Some((code, message))) => (code, message.to_owned()),
        (State::Fetched(Role::Check), None) => {
            ("status_only", format!("{}; it is outside the scope, so it was not read", answered()))
        }
        (_, None) => ("answered", answered()),
    };
    (code.to_owned(), message)
}

/// `near` is a URL that the crawl has seen and that is spelled nearly the same.
pub fn unseen(status: Status, near: Option<&Answer>) -> String {
    let so_far = if status == Status::Finished { "" } else { " so far" };
    let hint = near.map(|near| format!("; the crawl has seen {}", near.url)).unwrap_or_default();
    format!("it is no seed, and nothing that was read{so_far} leads to it{hint}")
}

/// `404 Not Found`
pub fn status_line(status: u16) -> String {
    let words = StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    words.map_or_else(|| status.to_string(), |words| format!("{status} {words}"))
}

fn skipped(settings: &StoredSettings, reason: Reason, entry: UrlEntry<'_>) -> String {
    let (words, setting) = (reason.describe(), reason.setting());
    let rule = if let Note::Rule(rule) = entry.note { rule } else { "" };
    let value = match reason {
        Reason::Robots => return format!("{words} ({rule})"),
        Reason::PrivateAddress => return format!("{words} ({rule}); see {setting}"),
        Reason::Excluded => {
            let matches = |rule: &String| Regex::new(rule).is_ok_and(|r| r.is_match(entry.url));
            let rule = settings.exclude().into_iter().find(matches);
            return rule.map_or(words.into(), |rule| format!("matches '{rule}' in {setting}"));
        }
        Reason::NotIncluded => format!("['{}']", settings.include().join("', '")),
        Reason::Hook => return words.into(),
        Reason::Nofollow => true.to_string(),
        _ => settings.get(setting).to_string(),
    };
    format!("{words} ({setting} = {value})")
}

fn queued(stats: &Stats, settings: &StoredSettings, url: Parts<'_>) -> (&'static str, String) {
    if let Some(down) = stats.down_hosts.iter().find(|down| down.host == url.authority) {
        return ("host_down", format!("its host is down ({})", down.message));
    }
    match stats.status {
        Status::Incomplete => ("host_down", "it waits on a host that is down".into()),
        Status::LimitReached => {
            let records = stats.urls.fetched + stats.urls.failed;
            let pages = settings.max_pages().filter(|&max| records >= max);
            let limit =
                pages.map_or("scope.max_time".into(), |max| format!("scope.max_pages = {max}"));
            ("limit_reached", format!("the crawl reached its limit first ({limit})"))
        }
        Status::Interrupted => ("waiting", "the crawl was stopped before its turn came".into()),
        Status::Running | Status::Finished => ("waiting", "its turn has not come yet".into()),
    }
}
