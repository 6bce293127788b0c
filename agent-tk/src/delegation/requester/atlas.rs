//! The few figures of every agent that choose whom a large fleet's auction invites.
//!
//! They lie side by side in one vector, so that one pass over 10,000 agents costs less than one of their estimates.

use crate::policy::{Candidate, Policy};
use crate::tst::Point;
use crate::{Definitions, Name};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// What agents that can do the same things have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    team: Option<Name>,
    leads: bool,
    actions: BTreeSet<String>,
}

/// One agent. Times are seconds on the requester's clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Prospect {
    /// Until when it takes work; 0 if it is offline, drained or not yet described.
    pub until: f64,
    /// When it is free by its heartbeat, and the seconds of work that it was awarded since.
    pub free_at: f64,
    pub unseen: f64,
    /// Where it is when it is free, and the seconds that it takes for a metre.
    pub place: [f64; 3],
    pub slowness: f64,
    pub last_award: u64,
    /// The missions that it had when it was last heard of, and whether that is all that it takes.
    pub queued: u32,
    pub full: bool,
    pub kind: usize,
}

#[derive(Default)]
pub(super) struct Atlas {
    pub prospects: Vec<Prospect>,
    names: Vec<Name>,
    kinds: BTreeMap<Kind, usize>,
}

/// Whom to look for.
pub(super) struct Wanted<'a> {
    pub team: Option<&'a Name>,
    pub actions: &'a BTreeSet<&'a str>,
    pub place: Option<Point>,
    pub count: usize,
    /// Agents that were asked already.
    pub asked: &'a BTreeSet<Name>,
    /// Set if the mission will wait in any case. Full queues, and agents that this policy would pass over, are then
    /// not worth a call.
    pub choosy: Option<&'a dyn Policy>,
}

impl Atlas {
    /// Gives an agent its slot in [`prospects`](Self::prospects).
    pub fn add(&mut self, name: &Name) -> usize {
        self.prospects.push(Prospect::default());
        self.names.push(name.clone());
        self.names.len() - 1
    }

    /// Whether agents that keep changing their actions have left so many kinds behind that it should be made anew.
    pub fn is_cluttered(&self) -> bool {
        self.kinds.len() > 2 * self.names.len() + 64
    }

    pub fn describe(&mut self, slot: usize, definitions: &Definitions) {
        let actions = definitions.actions.iter().map(|action| action.name.clone()).collect();
        let (kind, next) =
            (Kind { team: definitions.team.clone(), leads: definitions.leads.is_some(), actions }, self.kinds.len());
        self.prospects[slot].kind = *self.kinds.entry(kind).or_insert(next);
    }

    /// The agents that have the actions and could be there soonest. Among equals, those longest without work.
    pub fn likeliest(&self, wanted: &Wanted<'_>, now: Duration) -> impl Iterator<Item = &Name> + use<'_> {
        let mut able = vec![false; self.kinds.len()];
        for (kind, &index) in &self.kinds {
            let has_actions = kind.leads || wanted.actions.iter().all(|action| kind.actions.contains(*action));
            able[index] = has_actions && kind.team.as_ref() == wanted.team;
        }
        let (now, place) = (now.as_secs_f64(), wanted.place.map(|it| it.cartesian()));
        let order =
            |a: &(f64, u64, usize), b: &(f64, u64, usize)| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2)));
        let (mut best, mut worst_kept) = (Vec::new(), f64::INFINITY);
        let keep_best = |best: &mut Vec<_>| {
            let next = (best.len() > wanted.count).then(|| best.select_nth_unstable_by(wanted.count, order).1.0);
            best.truncate(wanted.count);
            next.unwrap_or(f64::INFINITY)
        };
        for (slot, prospect) in self.prospects.iter().enumerate() {
            let wait = (prospect.free_at - now).max(0.0) + prospect.unseen + if prospect.full { 1e12 } else { 0.0 };
            if wait > worst_kept || now >= prospect.until || able.get(prospect.kind) != Some(&true) {
                continue;
            }
            let squares = place.map_or(0.0, |to| (0..3).map(|axis| (to[axis] - prospect.place[axis]).powi(2)).sum());
            let guess = wait + f64::sqrt(squares) * prospect.slowness;
            let candidate =
                || Candidate { agent: &self.names[slot], free_in: wait, work: guess - wait, queued: prospect.queued };
            let is_hopeless = |policy: &dyn Policy| prospect.full || policy.bid(&candidate()).is_none();
            if guess > worst_kept || wanted.choosy.is_some_and(is_hopeless) || wanted.asked.contains(&self.names[slot])
            {
                continue;
            }
            best.push((guess, prospect.last_award, slot));
            if best.len() > 4 * wanted.count {
                worst_kept = keep_best(&mut best);
            }
        }
        keep_best(&mut best);
        best.sort_unstable_by(order);
        best.into_iter().map(|(.., slot)| &self.names[slot])
    }
}
