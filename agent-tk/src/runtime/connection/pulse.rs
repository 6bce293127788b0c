//! Tells a dead link from a slow one.
//!
//! Pings go out at a steady pace without waiting for each other, so a link that is alive is never silent for long,
//! whatever its delay. Any byte that arrives counts, and so does a blocked write that moves again.
//!
//! The kernel wakes a blocked write only when a third of its buffer is free. So where it tells how much that holds, a
//! stall is a buffer that does not drain.

use std::collections::VecDeque;
use std::time::Duration;
use tokio::time::Instant;

pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(10);
pub(super) const PINGS_PER_KEEP_ALIVE: u32 = 3;
/// Bytes a second that any link is taken to carry: half of 64 kbit/s.
const SLOWEST: f64 = 4000.0;
/// The most that is taken to wait in the network in front of a ping.
const MOST_AHEAD: usize = 256 << 10;

struct Ping {
    at: Instant,
    /// The bytes that were written since the ping before, and when that was.
    ahead: usize,
    since: Instant,
}

pub(super) struct Pulse {
    pub interval: Duration,
    /// How long the link may be silent.
    patience: Duration,
    /// The bytes in the kernel's buffer at the last look, and when it was last seen to drain or to be empty.
    queue: Option<(usize, Instant)>,
    /// The bytes that were written since that look.
    unseen: usize,
    heard: Instant,
    blocked: Option<Instant>,
    unanswered: VecDeque<Ping>,
    last_ping: Instant,
    written: usize,
    /// Bytes a second that the link has just been seen to carry.
    rate: f64,
}

impl Pulse {
    /// `keep_alive` is the broker's, which may be shorter than ours.
    pub fn new(keep_alive: Duration, round_trip: Duration, now: Instant) -> Self {
        Self {
            interval: keep_alive.min(KEEP_ALIVE) / PINGS_PER_KEEP_ALIVE,
            patience: KEEP_ALIVE + round_trip,
            queue: None,
            unseen: 0,
            heard: now,
            blocked: None,
            unanswered: VecDeque::new(),
            last_ping: now,
            written: 0,
            rate: SLOWEST,
        }
    }

    pub fn heard(&mut self, now: Instant) {
        self.heard = now;
    }

    pub fn writing(&mut self, bytes: usize) {
        self.written += bytes;
        self.unseen += bytes;
    }

    /// Takes in what the kernel's buffer holds, if it tells.
    pub fn queued(&mut self, bytes: Option<usize>, now: Instant) {
        let (last, added) = (self.queue, std::mem::take(&mut self.unseen));
        let still = |bytes| last.filter(|(before, _)| *before > 0 && bytes >= before + added).map(|(_, since)| since);
        self.queue = bytes.map(|bytes| (bytes, still(bytes).unwrap_or(now)));
    }

    pub fn blocked(&mut self, now: Instant) {
        self.blocked.get_or_insert(now);
    }

    pub fn unblocked(&mut self, now: Instant) {
        self.blocked = None;
        self.heard = now;
    }

    pub fn pinged(&mut self, now: Instant) {
        let since = std::mem::replace(&mut self.last_ping, now);
        self.unanswered.push_back(Ping { at: now, ahead: std::mem::take(&mut self.written), since });
    }

    /// Returns the round trip.
    pub fn ponged(&mut self, now: Instant) -> Option<Duration> {
        let ping = self.unanswered.pop_front()?;
        self.rate = SLOWEST.max(ping.ahead as f64 / (now - ping.since).as_secs_f64().max(0.001) / 2.0);
        Some(now - ping.at)
    }

    /// When the link counts as dead. Silence while we asked nothing, as when this process was frozen, is no sign.
    pub fn deadline(&self) -> Option<Instant> {
        let still_since = self.queue.map_or(self.blocked, |(bytes, since)| (bytes > 0).then_some(since));
        let stalled = still_since.map(|since| since.max(self.heard) + self.patience);
        stalled.into_iter().chain(self.answer_due()).min()
    }

    fn answer_due(&self) -> Option<Instant> {
        let ping = self.unanswered.front().filter(|_| self.blocked.is_none())?;
        let draining = Duration::from_secs_f64(ping.ahead.min(MOST_AHEAD) as f64 / self.rate);
        Some((self.heard + self.patience).max(ping.at + (self.patience - self.interval)) + draining)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start() -> (Pulse, impl Fn(u64) -> Instant) {
        let began = Instant::now();
        (Pulse::new(KEEP_ALIVE, Duration::ZERO, began), move |seconds| began + Duration::from_secs(seconds))
    }

    #[test]
    fn silence_after_a_ping_or_a_blocked_write_ends_within_the_keep_alive() {
        let (mut pulse, at) = start();
        pulse.pinged(at(3));
        assert_eq!(pulse.deadline(), Some(at(10)));
        pulse.ponged(at(4));
        assert_eq!(pulse.deadline(), None);
        pulse.writing(16 << 20);
        pulse.blocked(at(5));
        assert_eq!(pulse.deadline(), Some(at(15)));
        pulse.unblocked(at(14));
        pulse.blocked(at(14));
        assert_eq!(pulse.deadline(), Some(at(24)));
    }

    #[test]
    fn a_blocked_write_has_time_for_as_long_as_the_kernels_buffer_drains() {
        let (mut pulse, at) = start();
        pulse.writing(16 << 20);
        pulse.blocked(at(1));
        for (second, bytes, deadline) in [(3, 90_000, 13), (12, 89_000, 22), (21, 88_000, 31), (30, 88_000, 31)] {
            pulse.queued(Some(bytes), at(second));
            assert_eq!(pulse.deadline(), Some(at(deadline)));
        }
    }

    #[test]
    fn a_buffer_that_only_grows_is_a_stall_and_one_that_is_refilled_is_not() {
        let (mut pulse, at) = start();
        for (second, bytes, deadline) in [(3, 5_000, 13), (6, 10_000, 13), (9, 14_000, 19)] {
            pulse.writing(5_000);
            pulse.queued(Some(bytes), at(second));
            assert_eq!(pulse.deadline(), Some(at(deadline)));
        }
        pulse.queued(Some(0), at(12));
        assert_eq!(pulse.deadline(), None);
    }

    #[test]
    fn a_ping_behind_a_large_message_gets_time_unless_the_link_is_known_to_be_fast() {
        let (mut pulse, at) = start();
        pulse.writing(200_000);
        pulse.pinged(at(3));
        assert!(pulse.deadline() > Some(at(3 + 200_000 / 8000 + 6)));
        pulse.ponged(at(3));
        pulse.writing(100_000);
        pulse.pinged(at(6));
        assert!(pulse.deadline() < Some(at(16)));
    }
}
