//! Delivers each sender's letters once and in order, over a network that loses, repeats and reorders packets.
//!
//! A sender numbers the letters for each receiver, and repeats its oldest batch until a receipt covers it. There is no
//! socket or clock here.

use agent_tk::Name;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// The size of the largest letter, and so of the largest batch.
pub(super) const MAX_LETTER: usize = 64 << 10;
/// The most agents for which letters wait, the most letters for one, and their size all together.
const MAX_OUTBOXES: usize = 1024;
const MAX_LETTERS: usize = 10_000;
const MAX_BYTES: usize = 32 << 20;
/// The most senders' streams whose place is remembered.
const MAX_STREAMS: usize = 4096;
const RESEND: Duration = Duration::from_secs(1);
/// How long letters wait for a receiver that does not answer.
const PATIENCE: Duration = Duration::from_secs(600);

/// A stream is one sender's letters to one receiver. Its id is random, so a sender that restarts starts a new one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Packet {
    /// Every letter before number `first` has been received.
    Letters {
        stream: u32,
        first: u64,
        chunks: Vec<String>,
    },
    Receipt {
        stream: u32,
        next: u64,
    },
}

struct Outbox {
    stream: u32,
    first: u64,
    letters: VecDeque<String>,
    send_at: Duration,
    give_up_at: Duration,
}

pub(super) struct Post {
    random: fastrand::Rng,
    outboxes: BTreeMap<Name, Outbox>,
    bytes: usize,
    /// The number of the next letter in each stream, and when that was last heard from.
    streams: BTreeMap<(Name, u32), (u64, Duration)>,
}

impl Post {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), outboxes: BTreeMap::new(), bytes: 0, streams: BTreeMap::new() }
    }

    pub fn send(&mut self, to: &Name, letter: String, now: Duration) -> Result<(), String> {
        if self.outboxes.len() >= MAX_OUTBOXES {
            self.outboxes.retain(|_, outbox| !outbox.letters.is_empty());
        }
        let waiting = self.outboxes.get(to).map(|outbox| outbox.letters.len());
        let limit = match waiting {
            _ if letter.len() > MAX_LETTER => "64 KiB for a message".into(),
            _ if self.bytes + letter.len() > MAX_BYTES => "32 MiB of waiting messages".into(),
            None if self.outboxes.len() >= MAX_OUTBOXES => format!("{MAX_OUTBOXES} agents with waiting messages"),
            Some(MAX_LETTERS..) => format!("{MAX_LETTERS} waiting messages for one agent"),
            _ => String::new(),
        };
        if !limit.is_empty() {
            return Err(format!("a message for {to} is dropped at the limit of {limit}"));
        }
        let fresh =
            || Outbox { stream: self.random.u32(..), first: 0, letters: [].into(), send_at: now, give_up_at: now };
        let outbox = self.outboxes.entry(to.clone()).or_insert_with(fresh);
        if outbox.letters.is_empty() {
            (outbox.send_at, outbox.give_up_at) = (now, now + PATIENCE);
        }
        self.bytes += letter.len();
        outbox.letters.push_back(letter);
        Ok(())
    }

    /// Sends to `to` again at once, since it has just appeared.
    pub fn hurry(&mut self, to: &Name) {
        self.outboxes.get_mut(to).into_iter().for_each(|outbox| outbox.send_at = Duration::ZERO);
    }

    /// The packets that are due.
    pub fn due(&mut self, now: Duration) -> impl Iterator<Item = (&Name, Packet)> {
        let due = self.outboxes.iter_mut().filter(move |(_, it)| !it.letters.is_empty() && it.send_at <= now);
        due.map(move |(to, outbox)| {
            let mut size = 0;
            let fits = |letter: &&String| {
                size += letter.len();
                size <= MAX_LETTER
            };
            let chunks = outbox.letters.iter().take_while(fits).cloned().collect();
            outbox.send_at = now + RESEND;
            (to, Packet::Letters { stream: outbox.stream, first: outbox.first, chunks })
        })
    }

    /// Drops the letters for receivers that have been silent too long, and returns how many each loses.
    pub fn give_up(&mut self, now: Duration) -> Vec<(Name, usize)> {
        let lost = self.outboxes.extract_if(.., |_, outbox| !outbox.letters.is_empty() && outbox.give_up_at <= now);
        let count = |(to, outbox): (Name, Outbox)| {
            self.bytes -= outbox.letters.iter().map(String::len).sum::<usize>();
            (to, outbox.letters.len())
        };
        lost.map(count).collect()
    }

    /// Takes a packet, and returns the one to send back. A letter that `take` turns down will come again.
    pub fn hear(
        &mut self,
        from: &Name,
        packet: Packet,
        now: Duration,
        mut take: impl FnMut(&str) -> bool,
    ) -> Option<Packet> {
        match packet {
            Packet::Letters { stream, first, chunks } => {
                let key = (from.clone(), stream);
                if self.streams.len() >= MAX_STREAMS && !self.streams.contains_key(&key) {
                    let stalest = self.streams.iter().min_by_key(|(_, (_, heard))| *heard)?.0.clone();
                    self.streams.remove(&stalest);
                }
                let (next, heard) = self.streams.entry(key).or_default();
                (*next, *heard) = (first.max(*next), now);
                let unseen = chunks.iter().skip(usize::try_from(*next - first).unwrap_or(usize::MAX));
                *next = next.saturating_add(unseen.take_while(|letter| take(letter)).count() as u64);
                Some(Packet::Receipt { stream, next: *next })
            }
            Packet::Receipt { stream, next } => {
                let outbox = self.outboxes.get_mut(from).filter(|outbox| outbox.stream == stream)?;
                outbox.give_up_at = now + PATIENCE;
                while outbox.first < next {
                    self.bytes -= outbox.letters.pop_front()?.len();
                    (outbox.first, outbox.send_at) = (outbox.first + 1, now);
                }
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_arrive_once_and_in_order_whatever_the_network_does() {
        for seed in 0..100 {
            let (mut random, name): (_, Name) = (fastrand::Rng::with_seed(seed), "other".parse().unwrap());
            let (mut ends, mut flying) = ([Post::new(seed), Post::new(seed + 1)], Vec::<(usize, Packet)>::new());
            let sent: Vec<String> = (0..200).map(|number| format!("{number:1000}")).collect();
            let (mut unsent, mut taken) = (sent.iter(), Vec::new());
            for now in (0..3000).map(|round| Duration::from_millis(round * 100)) {
                unsent.by_ref().take(random.usize(..2)).for_each(|it| ends[0].send(&name, it.clone(), now).unwrap());
                flying.extend(ends[0].due(now).map(|(_, packet)| (1, packet)));
                if flying.is_empty() || random.bool() {
                    continue;
                }
                let (to, packet) = flying.swap_remove(random.usize(..flying.len()));
                match random.u8(..4) {
                    0 => continue,
                    1 => flying.push((to, packet.clone())),
                    _ => {}
                }
                let unless_busy = |letter: &str| (random.u8(..20) > 0).then(|| taken.push(letter.to_owned())).is_some();
                flying.extend(ends[to].hear(&name, packet, now, unless_busy).map(|receipt| (1 - to, receipt)));
            }
            assert!(taken == sent && ends[0].bytes == 0, "seed {seed}: {} taken", taken.len());
        }
    }

    #[test]
    fn letters_for_a_silent_agent_are_bounded_in_number_and_time() {
        let (mut post, name): (_, Name) = (Post::new(0), "ghost".parse().unwrap());
        (0..MAX_LETTERS).for_each(|_| post.send(&name, "a {}".into(), Duration::ZERO).unwrap());
        assert!(post.send(&name, "a {}".into(), Duration::ZERO).unwrap_err().contains("limit of 10000"));
        assert_eq!(post.give_up(PATIENCE / 2), []);
        assert_eq!((post.give_up(PATIENCE), post.bytes), (vec![(name, MAX_LETTERS)], 0));
    }
}
