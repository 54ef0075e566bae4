use std::ops::ControlFlow;

use super::body::discard;
use super::page::redirect_target;
use super::{JobError, Worker, status_failure};
use crate::crawl::budget::ROBOTS_RULES;
use crate::crawl::job::{RequestResult, RobotsAnswer, ScheduledRequest};
use crate::fetch::is_retryable;
use crate::parse::{MAX_ROBOTS_BYTES, Robots};

/// The context of a file up to this size fit in the memory that every request has.
const SMALL_FILE: usize = 16 << 10;
/// The most memory that context take for each byte of their file.
const PARSED_SIZE: u64 = 8;
const _: () = assert!(PARSED_SIZE * (MAX_ROBOTS_BYTES as u64 + 1) <= ROBOTS_RULES);

impl Worker {
    /// By RFC 9309, a 4xx allows everything and a 5xx nothing. A 429 counts as a 5xx.
    pub(super) async fn fetch_robots(
        &self,
        call: &ScheduledRequest,
        ended: &mut RequestResult,
    ) -> Result<RobotsAnswer, JobError> {
        let mut response = self.call(call, ended).await?;
        let status = response.status();
        if !(200..300).contains(&status) {
            let target = redirect_target(&response).flatten();
            discard(response).await;
            return match target {
                _ if is_retryable(status) => Err(status_failure(status).into()),
                Some(url) => Ok(RobotsAnswer::Moved(url.into())),
                None => Ok(RobotsAnswer::Rules(Robots::default(), None)),
            };
        }
        let mut body = Vec::new();
        let collect = |bytes: &[u8]| {
            body.extend_from_slice(bytes);
            Ok(ControlFlow::Continue(()))
        };
        // One byte more shows the parser that the last line is cut.
        self.read_body(&mut response, MAX_ROBOTS_BYTES as u64 + 1, None, collect).await?;
        let memory = match body.len() > SMALL_FILE {
            true => self.reserve_heavy(PARSED_SIZE * body.len() as u64).await,
            false => None,
        };
        Ok(RobotsAnswer::Rules(Robots::parse(&body, self.context.agent()), memory))
    }
}
