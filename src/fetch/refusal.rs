//! The answers with which a server turns a crawler away. Each may also be an honest answer for one
//! page, so the scheduler checks a run of them against a page that worked.

use reqwest::header::HeaderMap;

/// Headers that firewalls put on their challenges.
const CHALLENGE_HEADERS: [&str; 3] = ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"];
/// How the titles of challenge pages begin.
const CHALLENGE_TITLES: [&str; 20] = [
    "access denied",
    "access to this page has been denied",
    "are you a robot",
    "are you human",
    "attention required",
    "bot verification",
    "captcha",
    "checking your browser",
    "client challenge",
    "ddos-guard",
    "human verification",
    "just a moment",
    "making sure you're not a bot",
    "one moment, please",
    "pardon our interruption",
    "request rejected",
    "robot check",
    "security check",
    "verify you are human",
    "verifying you are human",
];
const CHALLENGE_PATHS: [&str; 3] = ["captcha", "/challenge", "/sorry/"];

/// What can be told of an answer for `url` from its head, its title and where it redirects to.
pub fn may_be_refusal(
    url: &str,
    status: u16,
    headers: &HeaderMap,
    title: Option<&str>,
    target: Option<&str>,
) -> bool {
    let begins = |start: &str| {
        let title = title.and_then(|title| title.as_bytes().get(..start.len()));
        title.is_some_and(|title| title.eq_ignore_ascii_case(start.as_bytes()))
    };
    let leads_to = |word| target.is_some_and(|it| it.contains(word)) && !url.contains(word);
    matches!(status, 401 | 403 | 418 | 429 | 451 | 503 | 999)
        || headers.keys().any(|name| CHALLENGE_HEADERS.contains(&name.as_str()))
        || CHALLENGE_TITLES.into_iter().any(begins)
        || CHALLENGE_PATHS.into_iter().any(leads_to)
}
