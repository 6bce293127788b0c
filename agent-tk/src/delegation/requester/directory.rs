//! The agents that a requester knows, from their heartbeats, and the operators' orders that those have yet to confirm.

use super::Settings;
use super::agenda::MAX_AUCTIONS;
use super::known::Known;
use super::mission::Mission;
use super::shortlist::{Entry, Shortlist};
use super::waiting::Stir;
use crate::decision::Needs;
use crate::delegation::Batch;
use crate::execution::is_unloaded_by;
use crate::journal::{self, Damaged, Entries};
use crate::tst::Leaf;
use crate::tst::internal::{Tree, time};
use crate::wire::{Dropped, LEASES, to_loads, to_point};
use crate::{AgentRecord, Definitions, LoadRecord, Name, Point};
use agent_tk_proto::wire::{Presence, RollCall, Unload};
use agent_tk_site::{Bearing, Site};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{sync::Arc, time::Duration};

const MAX_PLAIN_BIDDERS: usize = 64;
const MAX_DEFINITIONS_BYTES: usize = 256 << 10;
/// The most loads of a heartbeat that are kept, and orders to unload that wait for one agent.
const MAX_LOADS: usize = 1024;

/// A recent award. An offer that was made before its agent had it has to allow for it.
#[derive(Clone, Copy)]
struct Award {
    epoch: u64,
    seconds: f64,
    /// The last place that its work names.
    exit: Option<Point>,
    made: Duration,
    /// The requester's last number when it was confirmed. Any later call finds it in the queue, or done.
    confirmed: Option<u64>,
}

#[derive(Default)]
pub(super) struct Peer {
    /// Its latest heartbeat, less the definitions.
    pub presence: Presence,
    pub definitions: Option<Definitions>,
    /// If it is simulated: the real agent whose name it has taken.
    displaced: Option<Box<Definitions>>,
    /// When its heartbeat came, and when it counts as offline.
    heard: Duration,
    until: Duration,
    /// It did not answer the last call, so the next does not wait for it.
    pub missed: bool,
    /// When it last confirmed an award.
    pub took_work: Option<Duration>,
    /// Some mission may be waiting only because it did not answer.
    is_owed_call: bool,
    /// The requester's last number when it last made room, and when anything else changed.
    stirred: [u64; 2],
    awards: VecDeque<Award>,
    /// The last award that its heartbeat allows for.
    beat_after: u64,
    /// Its place in the shortlist.
    slot: usize,
}

impl Peer {
    pub fn is_online(&self, now: Duration) -> bool {
        now < self.until
    }

    pub fn life(&self) -> u32 {
        self.presence.tick.map_or(0, |tick| tick.life)
    }

    /// Whether it is believed only on the topics that are tied to its login, as it is until it says otherwise.
    pub fn is_tied(&self) -> bool {
        self.presence.tied || self.presence.tick.is_none()
    }

    /// Between it and the broker.
    pub fn round_trip(&self) -> Duration {
        time::seconds(self.presence.round_trip)
    }

    /// Whether it has changed so since the call of this number.
    pub fn has_stirred(&self, stir: Stir, call: u64) -> bool {
        self.stirred[stir as usize] >= call
    }

    /// What the real agent of its name can do.
    fn real(&self) -> Option<&Definitions> {
        if self.presence.simulated { self.displaced.as_deref() } else { self.definitions.as_ref() }
    }

    /// Whether some action that it has for a lot only pretends.
    pub fn pretends(&self, mission: &Mission, lot: usize) -> bool {
        let definitions = self.definitions.as_ref();
        mission.actions_of(lot).any(|name| definitions.and_then(|it| it.action(name)).is_some_and(|it| it.simulated))
    }

    /// The number and seconds of the awards after `seen` that were not confirmed before the call `call`.
    pub fn unseen(&self, seen: u64, call: u64) -> (u32, f64) {
        let later = self.awards.iter().rev().take_while(|award| award.epoch > seen);
        let unseen = later.filter(|award| award.confirmed.is_none_or(|number| number >= call));
        unseen.fold((0, 0.0), |(count, sum), award| (count + 1, sum + award.seconds))
    }

    pub fn last_award(&self) -> u64 {
        self.awards.back().map_or(0, |award| award.epoch)
    }

    /// Whether its definitions put it in the team that a mission calls, or like the mission in none.
    pub fn is_in_team_of(&self, mission: &Mission) -> bool {
        self.definitions.as_ref().is_some_and(|it| it.team == mission.head.team)
    }

    /// Whether its definitions leave it possible that it can do a lot.
    pub fn may_do(&self, mission: &Mission, lot: usize) -> bool {
        let has_all = |it: &Definitions| mission.actions_of(lot).all(|action| it.action(action).is_some());
        self.definitions
            .as_ref()
            .is_none_or(|it| it.leads.is_some() || (has_all(it) && it.lacks(mission.tags_of(lot)).is_none()))
    }

    /// The same, and their limits allow its parameters.
    pub fn would_admit(&self, mission: &Mission, lot: usize) -> bool {
        let tree = &mission.head.tree;
        let admits = |leaf| {
            let action = self.definitions.as_ref().and_then(|it| it.action(&tree[leaf].name));
            action.is_none_or(|action| action.admit(&Leaf::new(tree.clone(), leaf)).is_ok())
        };
        self.may_do(mission, lot) && mission.leaves_of(lot).all(admits)
    }

    /// Whether all that `tree` asks of it is safe states.
    pub fn is_only_made_safe_by(&self, tree: &Arc<Tree>) -> bool {
        let needs = |it: &Definitions| Needs::of(std::slice::from_ref(tree), |name| it.action(name));
        self.definitions.as_ref().is_some_and(|it| needs(it).is_safe())
    }

    fn destination(&self) -> Option<Point> {
        let since = self.awards.iter().rev().take_while(|it| it.epoch > self.beat_after || it.confirmed.is_none());
        let by_heartbeat = || self.presence.destination.or(self.presence.position).as_ref().and_then(to_point);
        since.filter_map(|award| award.exit).next().or_else(by_heartbeat)
    }

    /// Its entry in the shortlist, which keeps its `kind`.
    fn entry(&self, kind: usize) -> Entry {
        let (presence, place) = (&self.presence, self.destination());
        let Some(definitions) = self.definitions.as_ref().filter(|_| !presence.drained) else {
            return Entry { kind, ..Entry::default() };
        };
        let since = self.awards.range(self.awards.partition_point(|award| award.epoch <= self.beat_after)..);
        let queued = presence.queued.saturating_add(since.len() as u32);
        let by_heartbeat = (self.heard + time::seconds(presence.free_in)).as_secs_f64();
        Entry {
            until: self.until.as_secs_f64(),
            free_at: since.fold(by_heartbeat, |free, award| free.max(award.made.as_secs_f64()) + award.seconds),
            bearing: place.as_ref().map(Bearing::of).unwrap_or_default(),
            slowness: place.and(definitions.max_speed).filter(|speed| *speed > 1e-9).map_or(0.0, f64::recip),
            last_award: self.last_award(),
            queued,
            full: queued as usize >= definitions.max_queue,
            kind,
        }
    }
}

/// What a heartbeat means for the requester.
#[derive(Default)]
pub(super) struct Heard {
    /// It can take work, and could not before.
    pub has_joined: bool,
    /// What it has declined, or not answered, may get another answer.
    pub has_changed: bool,
    /// Its queue was full, and is not.
    pub has_room: bool,
    /// It may have missed what was sent to it.
    pub has_connected: bool,
    /// It has to be asked for this.
    pub roll_call: Option<RollCall>,
}

#[derive(Default)]
pub(super) struct Directory {
    peers: BTreeMap<Name, Peer>,
    pub shortlist: Shortlist,
    /// Plain bidders that offered in the last auction, and so are waited for.
    pub plain: BTreeSet<Name>,
    /// Drains and their undoing, and loads that were taken off.
    drains: BTreeMap<Name, bool>,
    unloads: BTreeMap<Name, Vec<Unload>>,
    known: Known,
}

impl Directory {
    pub fn restore(entries: &Entries, wall: Duration, retention: Duration) -> Result<Self, Damaged> {
        let (known, agents) = Known::restore(entries, wall, retention)?;
        let peers =
            agents.into_iter().map(|it| (it.name, Peer { definitions: Some(it.definitions), ..Peer::default() }));
        let mut directory = Self {
            drains: journal::read(entries, journal::DRAINS)?.into_iter().collect(),
            unloads: journal::read(entries, journal::UNLOADS)?.into_iter().collect(),
            peers: peers.collect(),
            known,
            ..Self::default()
        };
        directory.list_all();
        Ok(directory)
    }

    /// Empty with no site.
    pub fn site_digest(&self) -> &str {
        self.shortlist.site.as_ref().map_or("", |site| site.digest())
    }

    /// From now on, guesses for the vehicles that follow a site go by this one's routes.
    pub fn set_site(&mut self, site: Option<Arc<Site>>) {
        self.shortlist.site = site;
        self.list_all();
    }

    pub fn peer(&self, agent: &str) -> Option<&Peer> {
        self.peers.get(agent)
    }

    pub fn peers(&self) -> &BTreeMap<Name, Peer> {
        &self.peers
    }

    pub fn has_orders(&self) -> bool {
        !self.drains.is_empty() || !self.unloads.is_empty()
    }

    pub fn is_drained(&self, agent: &Name) -> bool {
        let by_itself = || self.peers.get(agent).is_some_and(|peer| peer.presence.drained);
        self.drains.get(agent).copied().unwrap_or_else(by_itself)
    }

    pub fn is_offline(&self, agent: &Name, now: Duration) -> bool {
        self.peers.get(agent).is_some_and(|peer| !peer.is_online(now))
    }

    pub fn is_available(&self, agent: &Name, now: Duration) -> bool {
        self.peers.get(agent).is_some_and(|peer| peer.is_online(now)) && !self.is_drained(agent)
    }

    /// The seconds until an agent's queue is empty, and where it is then.
    pub fn next_free(&self, agent: &Name, now: Duration) -> (f64, Option<Point>) {
        let slot = self.peers.get(agent).map(|peer| peer.slot);
        slot.map_or((0.0, None), |it| {
            (self.shortlist.entries[it].free_in(now.as_secs_f64()), self.shortlist.places[it])
        })
    }

    /// The length of a leg by an agent's own routes. Where it has none, that is more than any leg's.
    pub fn metres(&self, agent: &Name, from: Point, to: Point) -> f64 {
        self.peer(agent).map_or(0.0, |peer| self.shortlist.journey(peer.slot, [from, to].into_iter(), 1.0))
    }

    /// The seconds that an agent takes for a whole mission by its definitions alone, on a way through these places.
    pub fn guess(&self, agent: &Name, mission: &Mission, places: impl Iterator<Item = Point>) -> f64 {
        let (tree, Some(Peer { definitions: Some(definitions), slot, .. })) = (&mission.head.tree, self.peer(agent))
        else {
            return 0.0;
        };
        let takes = |leaf: usize| match tree[leaf].motion() {
            Some(motion) => motion.stay.duration,
            None => definitions.action(&tree[leaf].name).map_or(Duration::ZERO, |action| action.duration),
        };
        let speed = tree.leaves(0).find_map(|leaf| Some(tree[leaf].motion()?.speed.on(definitions.max_speed?)));
        tree.leaves(0).map(|leaf| takes(leaf).as_secs_f64()).sum::<f64>()
            + self.shortlist.journey(*slot, places, speed.map_or(0.0, f64::recip))
    }

    /// The loads aboard an agent, less those that an operator has said are off.
    pub fn loads(&self, agent: &Name) -> Vec<LoadRecord> {
        let mut loads = self.peers.get(agent).map(|peer| peer.presence.loads.clone()).unwrap_or_default();
        loads.retain(|load| !self.unloads.get(agent).into_iter().flatten().any(|order| is_unloaded_by(load, order)));
        to_loads(&loads, agent)
    }

    pub fn order_drain(&mut self, agent: &Name, drain: bool, batch: &mut Batch) {
        batch.put(format!("{}{agent}", journal::DRAINS), &(agent, drain));
        self.drains.insert(agent.clone(), drain);
    }

    pub fn order_unload(&mut self, agent: &Name, order: Unload, batch: &mut Batch) {
        let orders = self.unloads.entry(agent.clone()).or_default();
        orders.drain(..(orders.len() + 1).saturating_sub(MAX_LOADS));
        orders.push(order);
        batch.put(format!("{}{agent}", journal::UNLOADS), &(agent, orders));
    }

    /// The message that asks an agent for its definitions, and gives it the orders that it has yet to confirm.
    pub fn roll_call(&self, agent: &Name, lease: Duration) -> RollCall {
        let (drain, unload) = (self.drains.get(agent).copied(), self.unloads.get(agent).cloned().unwrap_or_default());
        RollCall { lease: lease.as_secs_f64(), drain, unload }
    }

    /// Notes an answer, however late.
    pub fn heard_from(&mut self, agent: &Name, plain: bool) {
        match self.peers.get_mut(agent) {
            Some(peer) => peer.missed = false,
            None if plain && self.plain.len() < MAX_PLAIN_BIDDERS => drop(self.plain.insert(agent.clone())),
            None => {}
        }
    }

    /// Notes that a call has closed without an answer. Returns whether the agent is a known one.
    pub fn missed_by(&mut self, agent: &Name) -> bool {
        self.plain.remove(agent);
        let Some(peer) = self.peers.get_mut(agent) else { return false };
        peer.missed = true;
        peer.is_owed_call = true;
        true
    }

    pub fn note_stir(&mut self, agent: &Name, stir: Stir, number: u64) {
        self.peers.get_mut(agent).into_iter().for_each(|peer| peer.stirred[stir as usize] = number);
    }

    pub fn note_award(&mut self, agent: &Name, epoch: u64, (seconds, exit): (f64, Option<Point>), made: Duration) {
        self.change(agent, |peer| {
            peer.awards.push_back(Award { epoch, seconds, exit, made, confirmed: None });
            peer.awards.drain(..peer.awards.len().saturating_sub(2 * MAX_AUCTIONS));
        });
    }

    pub fn confirm_award(&mut self, agent: &Name, epoch: u64, number: u64, now: Duration) {
        let Some(peer) = self.peers.get_mut(agent) else { return };
        peer.took_work = Some(now);
        let award = peer.awards.iter_mut().rfind(|award| award.epoch == epoch);
        award.into_iter().for_each(|award| award.confirmed = Some(number));
    }

    /// The agent did not take an award, so it adds nothing to its queue.
    pub fn void_award(&mut self, agent: &Name, epoch: u64) {
        self.change(agent, |peer| peer.awards.retain(|award| award.epoch != epoch));
    }

    /// The agent has done all that it had confirmed.
    pub fn note_idle(&mut self, agent: &Name) {
        self.change(agent, |peer| {
            let done = peer.awards.iter().take_while(|award| award.confirmed.is_some());
            peer.beat_after = done.last().map_or(0, |award| award.epoch).max(peer.beat_after);
        });
    }

    /// Takes in a heartbeat. `wall` is the time since 1970.
    pub fn hear(
        &mut self,
        (from, mut presence): (&Name, Presence),
        settings: &Settings,
        batch: &mut Batch,
        (now, wall): (Duration, Duration),
    ) -> Result<Option<Heard>, Dropped> {
        let same = self.peers.get(from).filter(|peer| peer.presence.journal == presence.journal);
        let order = |presence: &Presence| presence.tick.map(|tick| (tick.boot, tick.micros));
        let is_its_life = |peer: &Peer| peer.life() == presence.tick.map_or(0, |tick| tick.life);
        // Once a process is gone, one from an older copy of its journal may take its place.
        let is_late =
            |peer: &Peer| order(&peer.presence) > order(&presence) && (is_its_life(peer) || peer.is_online(now));
        if presence.offline {
            same.is_some_and(is_its_life).then(|| self.change(from, |peer| peer.until = Duration::ZERO));
            return Ok(None);
        } else if presence.digest.is_empty() || same.is_some_and(is_late) {
            return Ok(None);
        } else if presence.definitions.len() > MAX_DEFINITIONS_BYTES
            || presence.journal.len().max(presence.digest.len()) > 64
        {
            return Err(Dropped::Limit(MAX_DEFINITIONS_BYTES >> 10, "KiB of definitions"));
        }
        let boot = |presence: &Presence| presence.tick.map(|tick| tick.boot);
        let was_there = same.is_some_and(|peer| {
            let is_same_process = boot(&peer.presence) == boot(&presence) && is_its_life(peer);
            peer.is_online(now) && is_same_process && peer.presence.drained == presence.drained
        });
        let json = Some(std::mem::take(&mut presence.definitions)).filter(|json| !json.is_empty());
        let announced =
            json.map(|json| serde_json::from_str::<Definitions>(&json)).transpose().map_err(Dropped::Definitions)?;
        if !self.peers.contains_key(from) && self.peers.len() >= settings.max_agents {
            self.peers.retain(|_, peer| peer.is_online(now));
            self.list_all();
            if self.peers.len() >= settings.max_agents {
                return Err(Dropped::Limit(settings.max_agents, "known agents"));
            }
        }
        presence.loads.truncate(MAX_LOADS);
        let is_behind = self.confirm_orders(from, &presence, batch);
        let old = self.peers.remove(from);
        let has_changed =
            old.as_ref().is_some_and(|old| old.presence.revision != presence.revision || old.is_owed_call);
        let has_connected = announced.is_some();
        let has_room = old.as_ref().is_some_and(|old| {
            let limit = old.definitions.as_ref().map_or(usize::MAX, |it| it.max_queue);
            (presence.queued as usize) < limit && limit <= old.presence.queued as usize
        });
        let slot = old.as_ref().map_or_else(|| self.shortlist.add(from), |old| old.slot);
        let old = old.unwrap_or_default();
        let (displaced, beat_after) =
            (old.real().filter(|_| presence.simulated).cloned().map(Box::new), old.last_award());
        let described = old.definitions.filter(|_| old.presence.digest == presence.digest);
        let has_joined = (!was_there || described.is_none()) && !presence.drained;
        announced.iter().for_each(|definitions| self.shortlist.describe(slot, definitions));
        let (definitions, lease) = (announced.or(described), settings.lease);
        let is_slow = time::seconds(presence.period).min(LEASES.1) > lease / 3 + Duration::from_millis(1);
        let roll_call = (definitions.is_none() || is_slow || is_behind).then(|| self.roll_call(from, lease));
        if let Some(definitions) = definitions.as_ref().filter(|_| !presence.simulated) {
            self.known.hear(from, definitions, &presence.digest, wall, batch);
        }
        self.plain.remove(from);
        let heard =
            Heard { has_joined: has_joined && definitions.is_some(), has_changed, has_room, has_connected, roll_call };
        let (until, missed) = (now + lease + lease / 4, old.missed && was_there);
        let Peer { awards, stirred, took_work, .. } = old;
        let past = Peer { awards, stirred, took_work, beat_after, slot, ..Peer::default() };
        self.peers.insert(from.clone(), Peer { presence, definitions, displaced, heard: now, until, missed, ..past });
        self.change(from, |_| {});
        if self.shortlist.is_cluttered() {
            self.list_all();
        }
        Ok(Some(heard))
    }

    /// Forgets the orders that a heartbeat shows to be carried out. Returns whether any is left.
    fn confirm_orders(&mut self, agent: &Name, presence: &Presence, batch: &mut Batch) -> bool {
        if self.drains.get(agent) == Some(&presence.drained) {
            self.drains.remove(agent);
            batch.delete(format!("{}{agent}", journal::DRAINS));
            batch.sync = true;
        }
        let is_open = |order: &Unload| presence.loads.iter().any(|load| is_unloaded_by(load, order));
        if self.unloads.get(agent).is_some_and(|orders| !orders.iter().any(is_open)) {
            self.unloads.remove(agent);
            batch.delete(format!("{}{agent}", journal::UNLOADS));
        }
        self.drains.contains_key(agent) || self.unloads.contains_key(agent)
    }

    /// A real agent, online or not, that has all of a lot's actions. If they must be `in_earnest`, none is simulated.
    pub fn real_agent_for(&self, mission: &Mission, lot: usize, in_earnest: bool) -> Option<&Name> {
        if in_earnest && !mission.actions_of(lot).all(|name| self.shortlist.may_be_real(name)) {
            return None;
        }
        let has = |agent: &Definitions, name| agent.action(name).is_some_and(|it| !(in_earnest && it.simulated));
        let mut real = self.peers.values().filter_map(Peer::real);
        real.find(|agent| mission.actions_of(lot).all(|name| has(agent, name))).map(|agent| &agent.name)
    }

    /// An agent as users see it, without what only the leases and the keeper know.
    pub fn record(&self, name: &Name, now: Duration) -> Option<AgentRecord> {
        let peer = self.peers.get(name)?;
        let definitions = peer.definitions.as_ref()?;
        Some(AgentRecord {
            name: name.clone(),
            online: peer.is_online(now),
            drained: self.is_drained(name),
            simulated: peer.presence.simulated,
            actions: definitions.actions.iter().map(|action| action.name.clone()).collect(),
            position: peer.presence.position.as_ref().and_then(to_point),
            level: peer.presence.level.as_deref().map(crate::wire::clip),
            heading: peer.presence.heading.filter(|heading| heading.is_finite()),
            battery: peer.presence.battery.filter(|battery| battery.is_finite()),
            queued: peer.presence.queued as usize,
            team: definitions.team.clone(),
            tags: definitions.tags.iter().cloned().collect(),
            locks: Vec::new(),
            loads: self.loads(name),
            definitions: definitions.actions.clone(),
        })
    }

    /// Changes a peer, and brings its entry in the shortlist up to date.
    fn change(&mut self, agent: &Name, change: impl FnOnce(&mut Peer)) {
        let Some(peer) = self.peers.get_mut(agent) else { return };
        change(peer);
        self.shortlist.entries[peer.slot] = peer.entry(self.shortlist.entries[peer.slot].kind);
        self.shortlist.places[peer.slot] = peer.destination();
    }

    fn list_all(&mut self) {
        self.shortlist = Shortlist::on(self.shortlist.site.take());
        for (name, peer) in &mut self.peers {
            peer.slot = self.shortlist.add(name);
            peer.definitions.iter().for_each(|definitions| self.shortlist.describe(peer.slot, definitions));
            peer.displaced.iter().for_each(|definitions| self.shortlist.note_real(definitions));
        }
        self.peers.keys().cloned().collect::<Vec<_>>().iter().for_each(|name| self.change(name, |_| {}));
    }
}
