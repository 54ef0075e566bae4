use tokio::sync::OwnedSemaphorePermit;

use super::body::{discard, read_body};
use super::head::redirect_target;
use super::heavy::HeavyWork;
use super::result::JobError;
use crate::crawl::{CrawlContext, ROBOTS_RULES};
use crate::fetch::{Failure, Response, is_retryable};
use crate::frontier::RobotsAnswer;
use crate::link::{Parts, crawlable};
use crate::parse::{MAX_ROBOTS_BYTES, Robots, agent_token};

/// The rules of a file up to this size fit in the memory that every request has.
const SMALL_FILE: u64 = 16 << 10;
/// The most memory that rules take for each byte of their file.
const PARSED_SIZE: u64 = 8;
const _: () = assert!(PARSED_SIZE * (MAX_ROBOTS_BYTES as u64 + 1) <= ROBOTS_RULES);

/// Reads the answer for a robots.txt. Also returns the memory that pays for it until it is stored.
///
/// By RFC 9309, a 4xx allows everything and a 5xx nothing. A 408 or 429 counts as a 5xx.
pub async fn read_robots(
    mut response: Response<'_>,
    heavy: &HeavyWork,
    context: &CrawlContext,
) -> Result<(RobotsAnswer, Option<OwnedSemaphorePermit>), JobError> {
    let status = response.status();
    if !(200..300).contains(&status) {
        let target = redirect_target(&response).flatten().and_then(crawlable);
        discard(response).await;
        return match target.filter(|url| !context.scope.is_too_long(Parts::of(url.as_str()))) {
            _ if is_retryable(status) => Err(Failure::of_status(status).into()),
            Some(url) => Ok((RobotsAnswer::Moved(url.into()), None)),
            None => Ok((RobotsAnswer::Rules(Box::default()), None)),
        };
    }
    let mut body = context.spool();
    // One byte more shows the parser that the last line is cut.
    read_body(heavy, &mut response, MAX_ROBOTS_BYTES as u64 + 1, None, &mut body).await?;
    response.end();
    let memory = match body.len() > SMALL_FILE {
        true => heavy.reserve(PARSED_SIZE * body.len()).await,
        false => None,
    };
    let robots = Robots::parse(&body.into_vec()?, agent_token(&context.options.fetch.user_agent));
    Ok((RobotsAnswer::Rules(Box::new(robots.into())), memory))
}
