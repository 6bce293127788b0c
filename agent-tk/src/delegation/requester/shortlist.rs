//! The few figures of every agent that choose whom a large fleet's auction invites.
//!
//! They lie side by side in one vector, so that one pass over 10,000 agents costs less than one of their estimates.

use crate::policy::{Candidate, Policy};
use crate::tst::Point;
use crate::{Definitions, Name};
use agent_tk_site::{Bearing, Ground, Router, Site, StraightLine};
use std::collections::{BTreeMap, BTreeSet};
use std::{sync::Arc, time::Duration};

/// The most pairs of a graph and a radius that guesses are routed for. Other vehicles' go by the straight line.
const MAX_FOOTINGS: usize = 64;

/// What agents that can do the same things have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    team: Option<Name>,
    leads: bool,
    actions: BTreeSet<String>,
    tags: BTreeSet<String>,
    graph: Option<String>,
}

/// One agent. Times are seconds on the requester's clock.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// Until when it takes work; 0 if it is offline, drained or not yet described.
    pub until: f64,
    /// When it is free, by its heartbeat and the awards since.
    pub free_at: f64,
    /// Where it is when it is free, and the seconds that it takes for a metre.
    pub bearing: Bearing,
    pub slowness: f64,
    pub last_award: u64,
    /// The missions that it had when it was last heard of, and whether that is all that it takes.
    pub queued: u32,
    pub full: bool,
    pub kind: usize,
}

#[derive(Default)]
pub(super) struct Shortlist {
    pub entries: Vec<Entry>,
    /// Where each is when it is free. Only the few that may be near are routed from there.
    pub places: Vec<Option<Point>>,
    routers: Vec<Option<Arc<dyn Router>>>,
    names: Vec<Name>,
    kinds: BTreeMap<Kind, usize>,
    /// The actions that some agent has had which are not simulated.
    real: BTreeSet<String>,
    pub site: Option<Arc<Site>>,
    /// The site's routers, by the graph and the bits of the radius.
    footings: BTreeMap<(Option<String>, u64), Arc<dyn Router>>,
}

/// Whom to look for.
pub(super) struct Wanted<'a> {
    pub team: Option<&'a Name>,
    pub actions: &'a BTreeSet<&'a str>,
    pub tags: &'a BTreeSet<&'a str>,
    pub place: Option<Point>,
    pub count: usize,
    /// Agents that were asked already.
    pub asked: &'a BTreeSet<Name>,
    /// Set if the mission will wait in any case. Full queues, and agents that this policy would pass over, are then
    /// not worth a call.
    pub choosy: Option<&'a dyn Policy>,
}

impl Shortlist {
    pub fn on(site: Option<Arc<Site>>) -> Self {
        Self { site, ..Self::default() }
    }

    /// Gives an agent its slot in [`entries`](Self::entries).
    pub fn add(&mut self, name: &Name) -> usize {
        self.entries.push(Entry::default());
        self.places.push(None);
        self.routers.push(None);
        self.names.push(name.clone());
        self.names.len() - 1
    }

    /// Whether agents that keep changing their actions have left so many kinds behind that it should be made anew.
    pub fn is_cluttered(&self) -> bool {
        self.kinds.len() > 2 * self.names.len() + 64
    }

    pub fn describe(&mut self, slot: usize, definitions: &Definitions) {
        let actions = definitions.actions.iter().map(|action| action.name.clone()).collect();
        let Definitions { team, leads, tags, graph, .. } = definitions;
        let kind =
            Kind { team: team.clone(), leads: leads.is_some(), actions, tags: tags.clone(), graph: graph.clone() };
        let next = self.kinds.len();
        self.entries[slot].kind = *self.kinds.entry(kind).or_insert(next);
        self.routers[slot] = self.router_for(definitions);
        self.note_real(definitions);
    }

    pub fn note_real(&mut self, definitions: &Definitions) {
        self.real.extend(definitions.actions.iter().filter(|it| !it.simulated).map(|it| it.name.clone()));
    }

    /// If not, nobody really has this action, and a simulated fleet need not be searched for somebody.
    pub fn may_be_real(&self, action: &str) -> bool {
        self.real.contains(action)
    }

    fn router_for(&mut self, Definitions { graph, radius, .. }: &Definitions) -> Option<Arc<dyn Router>> {
        let (site, radius) = (self.site.as_ref()?, radius.filter(|radius| radius.is_finite() && *radius >= 0.0)?);
        let footing = (graph.clone(), radius.to_bits());
        if self.footings.len() < MAX_FOOTINGS && !self.footings.contains_key(&footing) {
            self.footings.insert(footing.clone(), site.ways(graph.as_deref(), radius).ok()?.router());
        }
        self.footings.get(&footing).cloned()
    }

    /// The seconds through these places by an agent's own routes, if it takes `slowness` seconds for a metre.
    /// Where it has no route, they are more than any journey takes.
    pub fn journey(&self, slot: usize, places: impl Iterator<Item = Point>, slowness: f64) -> f64 {
        let router: &dyn Router = self.routers[slot].as_deref().unwrap_or(&StraightLine);
        let legs =
            places.scan(None, |last, place| Some(last.replace(place).map_or(0.0, |last| router.between(last, place))));
        if slowness > 0.0 { (legs.sum::<f64>() * slowness).min(1e9) } else { 0.0 }
    }

    /// For each kind of agent, up to `count` of those that take work and are free soonest.
    pub fn soonest_free(&self, count: usize, now: Duration) -> Vec<Vec<&Name>> {
        let (now, mut kinds) = (now.as_secs_f64(), vec![Vec::new(); self.kinds.len()]);
        for (slot, entry) in self.entries.iter().enumerate().filter(|(_, entry)| now < entry.until && !entry.full) {
            kinds.get_mut(entry.kind).into_iter().for_each(|kind| kind.push((entry.free_in(now), slot)));
        }
        let soonest = |mut kind: Vec<(f64, usize)>| {
            if kind.len() > count {
                kind.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            }
            kind.into_iter().take(count).map(|(_, slot)| &self.names[slot]).collect()
        };
        kinds.into_iter().filter(|kind| !kind.is_empty()).map(soonest).collect()
    }

    /// The agents that have the actions and could be there soonest. Among equals, those longest without work.
    pub fn likeliest(&self, wanted: &Wanted<'_>, now: Duration) -> impl Iterator<Item = &Name> + use<'_> {
        let mut able = vec![false; self.kinds.len()];
        for (kind, &index) in &self.kinds {
            let has_actions = kind.leads || wanted.actions.iter().all(|action| kind.actions.contains(*action));
            let has_tags = kind.leads || wanted.tags.iter().all(|tag| kind.tags.contains(*tag));
            able[index] = has_actions && has_tags && kind.team.as_ref() == wanted.team;
        }
        let (now, bearing) = (now.as_secs_f64(), wanted.place.as_ref().map(Bearing::of));
        let order =
            |a: &(f64, u64, usize), b: &(f64, u64, usize)| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2)));
        let (mut best, mut worst_kept) = (Vec::new(), f64::INFINITY);
        let keep_best = |best: &mut Vec<_>| {
            let next = (best.len() > wanted.count).then(|| best.select_nth_unstable_by(wanted.count, order).1.0);
            best.truncate(wanted.count);
            next.unwrap_or(f64::INFINITY)
        };
        for (slot, entry) in self.entries.iter().enumerate() {
            let wait = entry.free_in(now) + if entry.full { 1e12 } else { 0.0 };
            if wait > worst_kept || now >= entry.until || able.get(entry.kind) != Some(&true) {
                continue;
            }
            if wait + bearing.map_or(0.0, |to| entry.bearing.at_least(&to)) * entry.slowness > worst_kept {
                continue;
            }
            let guess = wait + self.journey(slot, self.places[slot].into_iter().chain(wanted.place), entry.slowness);
            let candidate =
                || Candidate { agent: &self.names[slot], free_in: wait, work: guess - wait, queued: entry.queued };
            let is_hopeless = |policy: &dyn Policy| entry.full || policy.bid(&candidate()).is_none();
            if guess > worst_kept || wanted.choosy.is_some_and(is_hopeless) || wanted.asked.contains(&self.names[slot])
            {
                continue;
            }
            best.push((guess, entry.last_award, slot));
            if best.len() > 4 * wanted.count {
                worst_kept = keep_best(&mut best);
            }
        }
        keep_best(&mut best);
        best.sort_unstable_by(order);
        best.into_iter().map(|(.., slot)| &self.names[slot])
    }
}

impl Entry {
    pub fn free_in(&self, now: f64) -> f64 {
        (self.free_at - now).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use agent_tk_site::{Lane, Layout, Level, Node};

    #[test]
    fn the_likeliest_are_the_nearest_by_their_own_routes() {
        // A one-way ring, on which the corner after the goal is the furthest from it.
        let corners = [[0.0, 0.0], [10.0, 0.0], [10.0, 50.0], [0.0, 50.0]];
        let layout = Layout {
            levels: vec![Level::default()],
            nodes: corners.map(|at| Node { at, ..Node::default() }).into(),
            lanes: (0..4).map(|from| Lane { from, to: (from + 1) % 4, ..Lane::default() }).collect(),
            ..Layout::default()
        };
        let fleet = [("past", 1, r#", "radius": 0.3"#), ("before", 3, r#", "radius": 0.3"#), ("free", 2, "")];
        for (site, order) in [(None, ["past", "before", "free"]), (Site::new(&layout).ok(), ["before", "free", "past"])]
        {
            let mut shortlist = Shortlist::on(site);
            for (name, corner, more) in fleet {
                let json = format!(r#"{{"name": "{name}", "actions": [], "max_queue": 1{more}}}"#);
                let definitions: Definitions = serde_json::from_str(&json).unwrap();
                let (slot, place) =
                    (shortlist.add(&definitions.name), Point::local(corners[corner][0], corners[corner][1]));
                shortlist.entries[slot] =
                    Entry { until: 1.0, slowness: 1.0, bearing: Bearing::of(&place), ..Entry::default() };
                shortlist.places[slot] = Some(place);
                shortlist.describe(slot, &definitions);
            }
            let (actions, asked, place) = (&BTreeSet::new(), &BTreeSet::new(), Some(Point::local(0.0, 0.0)));
            let wanted = Wanted { team: None, actions, tags: &BTreeSet::new(), place, count: 3, asked, choosy: None };
            assert_eq!(Vec::from_iter(shortlist.likeliest(&wanted, Duration::ZERO).map(|name| &**name)), order);
        }
    }
}
