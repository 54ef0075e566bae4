//! Tells a ban from pages that are honestly refused.
//!
//! A refusal is held back from its record until a page that was asked for after it has worked. If
//! none comes, the crawl asks again for a page that worked before: the witness.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::request::Task;
use crate::spill::RecordId;
use crate::urldb::UrlId;

/// Refusals that call for a check: at first, and after one and two checks that found no ban.
const RUN_LENGTHS: [usize; 3] = [3, 6, 12];

/// A URL that worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Witness {
    pub id: UrlId,
    /// A cache in front of the server may go on serving other files through a ban.
    pub is_page: bool,
}

#[derive(Debug)]
struct Run {
    /// Each with the time of its refusal.
    held: Vec<(Task, Duration)>,
    witness_url: RecordId,
    is_checking: bool,
    /// Checks in a row that were refused.
    refused_checks: u32,
}

/// One host's refusals.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Refusals {
    witness: Option<Witness>,
    honest_runs: u8,
    /// A host that has one is busy, and so is never stored.
    #[serde(skip)]
    run: Option<Box<Run>>,
}

impl Refusals {
    pub fn witness(&self) -> Option<Witness> {
        self.witness
    }

    pub fn is_checking(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_checking)
    }

    fn is_banned(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.refused_checks > 0)
    }

    /// Takes a URL that worked and was asked for at `started`. Returns the tasks that it vouches for.
    pub fn record_success(&mut self, worked: Witness, started: Duration) -> Vec<Task> {
        if !worked.is_page && self.witness.is_some_and(|witness| witness.is_page) {
            return Vec::new();
        }
        self.witness = Some(worked);
        self.release(started)
    }

    /// Keeps a task that was refused. During a ban it comes straight back, without its answer.
    pub fn hold(&mut self, mut task: Task, witness_url: RecordId, now: Duration) -> Option<Task> {
        if self.is_banned() {
            task.take_held();
            return Some(task);
        }
        let new = || Run { held: Vec::new(), witness_url, is_checking: false, refused_checks: 0 };
        self.run.get_or_insert_with(|| Box::new(new())).held.push((task, now));
        None
    }

    /// The URL to check, if a check is to begin. `is_last` if the host has no other work.
    pub fn begin_check(&mut self, is_last: bool) -> Option<RecordId> {
        let length = RUN_LENGTHS[usize::from(self.honest_runs).min(RUN_LENGTHS.len() - 1)];
        let run = self.run.as_mut().filter(|run| !run.is_checking)?;
        run.is_checking = is_last || run.held.len() >= length;
        run.is_checking.then_some(run.witness_url)
    }

    /// Ends a check, begun at `started`, that found no ban. Returns the tasks that it vouches for.
    pub fn record_check_passed(&mut self, started: Duration) -> Vec<Task> {
        self.honest_runs = if self.is_banned() { 0 } else { self.honest_runs.saturating_add(1) };
        self.run.iter_mut().for_each(|run| (run.is_checking, run.refused_checks) = (false, 0));
        self.release(started)
    }

    /// Takes a check that was refused. Returns how many were in a row, and the tasks to ask again.
    pub fn record_check_refused(&mut self) -> (u32, Vec<Task>) {
        let Some(run) = &mut self.run else { return (0, Vec::new()) };
        run.refused_checks += 1;
        let without_answer = |(mut task, _): (Task, Duration)| {
            (_, task.failures) = (task.take_held(), 0);
            task
        };
        (run.refused_checks, run.held.drain(..).map(without_answer).collect())
    }

    /// Forgets the held tasks of a host that is down. Their URLs stay queued.
    pub fn abandon(&mut self) {
        self.run = None;
    }

    fn release(&mut self, started: Duration) -> Vec<Task> {
        let Some(run) = &mut self.run else { return Vec::new() };
        let before = run.held.extract_if(.., |&mut (_, refused)| refused <= started);
        let released = before.map(|(task, _)| task).collect();
        self.run.take_if(|run| run.held.is_empty() && !run.is_checking);
        released
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;

    fn hold(refusals: &mut Refusals, second: u64) -> bool {
        let task = Task { id: UrlId(second), ..Task::default() };
        refusals.hold(task, RecordId::zeroed(), Duration::from_secs(second)).is_none()
    }

    #[test]
    fn only_a_page_asked_for_after_a_refusal_vouches_for_it() {
        let mut refusals = Refusals::default();
        let worked = |is_page| Witness { id: UrlId(0), is_page };
        refusals.record_success(worked(true), Duration::ZERO);
        assert!(hold(&mut refusals, 5) && hold(&mut refusals, 7));
        let mut vouched = |is_page, second| {
            refusals.record_success(worked(is_page), Duration::from_secs(second)).len()
        };
        assert_eq!([vouched(true, 4), vouched(false, 9), vouched(true, 6)], [0, 0, 1]);
        assert!(refusals.begin_check(false).is_none() && refusals.begin_check(true).is_some());
    }

    #[test]
    fn checks_grow_rarer_while_they_pass_and_a_ban_holds_nothing() {
        let (mut refusals, mut runs) = (Refusals::default(), Vec::new());
        for second in 0..33 {
            hold(&mut refusals, second);
            if refusals.begin_check(false).is_some() {
                runs.push(refusals.record_check_passed(Duration::from_secs(second)).len());
            }
        }
        assert_eq!(runs, [3, 6, 12, 12]);
        assert!(hold(&mut refusals, 40) && refusals.begin_check(true).is_some());
        assert_eq!(refusals.record_check_refused().1.len(), 1);
        assert!(!hold(&mut refusals, 41) && refusals.is_checking());
    }
}
