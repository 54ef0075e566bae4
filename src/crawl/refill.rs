use crate::urldb::UrlId;

/// Decides which queued URLs go from the state table to the scheduler.
///
/// A cursor sweeps the table once a round. Queued URLs behind it are in the scheduler, or wait for a
/// later round or for a host that is down. When the scheduler has no room for another host the cursor
/// stops, so the table is the frontier's overflow, and a resume is just a new sweep.
#[derive(Debug, Default)]
pub struct Refill {
    /// See [`crate::link::Scope::round`].
    round: u32,
    cursor: UrlId,
    /// The earliest later round that has URLs, and the first URL in any later round.
    later: Option<(u32, UrlId)>,
}

impl Refill {
    /// Whether the sweep has passed all of `urls`.
    pub fn is_at_end(&self, urls: u64) -> bool {
        self.cursor.0 == urls
    }

    /// Passes the next of `urls`.
    pub fn advance(&mut self, urls: u64) -> Option<UrlId> {
        let next = Some(self.cursor).filter(|cursor| cursor.0 < urls)?;
        self.cursor.0 += 1;
        Some(next)
    }

    /// Passes all of `urls`, of which none is queued.
    pub fn skip(&mut self, urls: u64) {
        self.cursor = UrlId(urls);
    }

    /// Passes a URL that was admitted just now, if it is the next. That spares reading it back.
    pub fn pass_new(&mut self, id: UrlId) {
        self.cursor.0 += u64::from(self.cursor == id);
    }

    /// Whether a URL that is queued for `round` is to be scheduled now. If it was queued for an
    /// `old_round` before, that may have scheduled it already.
    pub fn schedules(&mut self, id: UrlId, round: u32, old_round: Option<u32>) -> bool {
        if id >= self.cursor || old_round.is_some_and(|old| old <= self.round) {
            return false;
        }
        if round > self.round {
            let (next, first) = self.later.unwrap_or((round, id));
            self.later = Some((next.min(round), first.min(id)));
        }
        round <= self.round
    }

    /// Returns false if no URL waits for a later round.
    pub fn begin_next_round(&mut self) -> bool {
        self.later.take().map(|later| (self.round, self.cursor) = later).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_url_is_scheduled_once_and_in_its_round() {
        let (mut refill, mut rounds) =
            (Refill::default(), [Some(0), Some(5), Some(2), Some(0), Some(2)]);
        let mut order = Vec::new();
        loop {
            while let Some(id) = refill.advance(5) {
                let round =
                    rounds[id.0 as usize].take_if(|round| refill.schedules(id, *round, None));
                order.extend(round.map(|_| id.0));
            }
            if !refill.begin_next_round() {
                break;
            }
        }
        assert_eq!(order, [0, 3, 2, 4, 1]);
    }

    #[test]
    fn a_url_that_improves_is_scheduled_only_if_the_sweep_will_not_and_did_not() {
        let mut refill = Refill::default();
        refill.pass_new(UrlId(0));
        refill.pass_new(UrlId(2));
        assert!(refill.schedules(UrlId(0), 0, Some(1)));
        assert!(!refill.schedules(UrlId(0), 0, Some(0)) && !refill.schedules(UrlId(2), 0, None));
    }
}
