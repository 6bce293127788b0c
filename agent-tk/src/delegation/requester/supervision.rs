//! Watches the lots that agents hold: renews their leases, sends their orders, and notices their loss.

use super::mission::{Holder, Mission, Stage};
use super::{Desk, Place, Requester};
use crate::LeafState;
use crate::delegation::Batch;
use crate::tst::internal::{Kind, NodeId};
use agent_tk_proto::Message;
use agent_tk_proto::wire::{Ending, Order, Orders, Tick, Want};
use std::{collections::BTreeSet, time::Duration};

/// What a requester knows of one agent's journal.
#[derive(Default)]
pub(super) struct Link {
    /// The lots that it holds, but for those given up for lost.
    pub lots: BTreeSet<Place>,
    /// Its latest tick, and when that arrived. No lease that was granted on it outlasts `heard` plus a lease.
    tick: Option<Tick>,
    heard: Duration,
    /// The longest lease that it may hold; one from before a restart may be longer than today's.
    lease: Duration,
    to_tell: BTreeSet<Place>,
    pub releases: Vec<Order>,
}

impl Link {
    /// Notes a tick, and says whether it is the latest.
    pub fn hear(&mut self, tick: Option<Tick>, now: Duration) -> bool {
        let order = |tick: Option<Tick>| tick.map(|tick| (tick.boot, tick.micros));
        let latest = order(tick) >= order(self.tick);
        if latest {
            (self.tick, self.heard) = (tick, now);
        }
        latest
    }

    pub fn tell_all(&mut self) {
        self.to_tell.extend(&self.lots);
    }
}

impl Desk {
    pub fn link(&mut self, holder: &Holder, now: Duration) -> &mut Link {
        self.next_sweep.get_or_insert(now + self.settings.lease / 6);
        let link = self.links.entry(holder.link()).or_insert_with(|| Link { heard: now, ..Link::default() });
        link.lease = link.lease.max(holder.lease);
        link
    }

    /// After its own outage a requester first waits a whole lease, since the agents' silence was its own doing.
    pub fn forgive_silence(&mut self, now: Duration) {
        self.echo = now;
        self.links.values_mut().for_each(|link| link.heard = now);
    }

    /// Sends a lot's holder its order with the next batch.
    pub fn tell(&mut self, mission: &Mission, lot: usize) {
        if let Some(key) = mission.lots[lot].holder.as_ref().map(Holder::link)
            && let Some(link) = self.links.get_mut(&key)
        {
            link.to_tell.insert((mission.head.id, lot));
            self.outgoing.insert(key);
        }
    }

    /// Frees a lot's locks, and releases its holder.
    pub fn vacate(&mut self, mission: &mut Mission, index: usize) {
        if mission.lots[index].holder.is_none() {
            return;
        }
        let (place, node) = ((mission.head.id, index), mission.split.lots[index].node);
        let lot = mission.lot(index);
        (lot.ready, lot.stopping, lot.silent, lot.told, lot.note, lot.doubtful) = Default::default();
        let Some(holder) = lot.holder.take() else { return };
        mission.changes.leaves.extend(
            mission
                .leaves_of(index)
                .filter(|leaf| mission.traces.get(leaf).is_none_or(|it| it.end.is_none()))
                .collect::<Vec<_>>(),
        );
        if self.locks.release(place) {
            self.touched.extend(&self.lock_waiters);
        }
        if let Some(link) = self.links.get_mut(&holder.link()).filter(|link| link.lots.contains(&place)) {
            link.lots.remove(&place);
            link.releases.push(release(place.0.to_string(), node as u32, holder.epoch));
            self.outgoing.insert(holder.link());
        }
    }

    /// The holder's lease and the margin have run out, or it says that it does not have the lot.
    pub fn lose(&mut self, mission: &mut Mission, index: usize, why: &str, now: Duration) {
        let (tree, root, id) = (mission.head.tree.clone(), mission.split.lots[index].node, mission.head.id);
        let Some(holder) = mission.lots[index].holder.clone() else { return };
        let why = format!("{} {why}", holder.agent);
        if mission.lots[index].stage == Stage::Reserved {
            return self.reopen(mission, index, why);
        }
        // Sending a release now could stop an agent that comes back in time to keep the lot.
        if let Some(link) = self.links.get_mut(&holder.link()) {
            link.lots.remove(&(id, index));
        }
        let looped = |leaf: NodeId| {
            tree.lineage(leaf)
                .take_while(|&node| node >= root)
                .any(|node| matches!(tree[node].kind, Kind::Repeat(_) | Kind::Retry { .. }))
        };
        let is_open = |leaf: &NodeId| {
            mission.traces.get(leaf).is_none_or(|trace| !trace.done && (trace.end.is_none() || looped(*leaf)))
        };
        let is_once = |leaf: &NodeId| holder.once.contains(&tree[*leaf].name);
        if !mission.leaves_of(index).any(|leaf| is_once(&leaf)) && holder.locks.is_empty() {
            mission.lot(index).message = why;
            return self.give_up_on_holder(mission, index, now);
        }
        let mut doubtful: BTreeSet<NodeId> = mission.leaves_of(index).filter(is_open).filter(is_once).collect();
        let suspect =
            holder.locks.first().map(|lock| format!("; the shared lock {lock} is suspect")).unwrap_or_default();
        let message = match doubtful.first() {
            Some(&leaf) => format!("{why} while it held {}, which is not repeatable{suspect}", tree.describe(leaf, "")),
            None => format!("{why}, and the rest of {} cannot simply move{suspect}", mission.describe(index)),
        };
        if doubtful.is_empty() {
            doubtful = mission.leaves_of(index).filter(is_open).collect();
        }
        let lot = mission.lot(index);
        (lot.stage, lot.doubtful, lot.message) = (Stage::Lost, doubtful, message);
        mission.retell(index);
        self.touched.insert(id);
    }

    /// Goes on without a lost holder: its lot was repeatable, or an operator has settled every doubt.
    pub fn give_up_on_holder(&mut self, mission: &mut Mission, index: usize, now: Duration) {
        let lot = &mission.lots[index];
        let done = |leaf: NodeId| mission.traces.get(&leaf).is_some_and(|trace| trace.state == LeafState::Succeeded);
        if lot.failed_by_operator {
            self.conclude(
                mission,
                index,
                Ending::Failed,
                format!("{} failed: so resolved by an operator", mission.describe(index)),
                now,
            );
        } else if lot.done_elsewhere || (lot.stage == Stage::Lost && mission.leaves_of(index).all(done)) {
            self.conclude(mission, index, Ending::Succeeded, String::new(), now);
        } else if lot.stop {
            self.conclude(mission, index, Ending::Stopped, String::new(), now);
        } else {
            let (former, why) = (lot.holder.clone(), lot.message.clone());
            self.reopen(mission, index, why);
            mission.lot(index).former = former;
        }
    }

    /// How long to wait before the next auction: not at all the first time, then longer and longer.
    pub fn back_off(&self, mission: &mut Mission) -> Duration {
        let longer = (mission.retry_delay * 2)
            .max(self.settings.offer_window)
            .min(self.settings.lease.max(self.settings.offer_window));
        std::mem::replace(&mut mission.retry_delay, longer)
    }
}

impl Requester {
    /// Looks for agents that have fallen silent.
    pub(super) fn sweep(&mut self, now: Duration) {
        let (lease, desk) = (self.desk.settings.lease, &mut self.desk);
        if desk.next_sweep.take_if(|due| *due <= now).is_none() || desk.links.is_empty() {
            return;
        }
        desk.next_sweep = Some(now + lease / 6);
        if !desk.connected || now > desk.echo + lease {
            return desk.links.values_mut().for_each(|link| link.heard = now);
        }
        let mut lost = Vec::new();
        for (key, link) in &mut desk.links {
            // The margin of half a lease covers clocks that run at different rates.
            let longest = link.lease.max(lease);
            if now >= link.heard + longest + longest / 2 {
                lost.extend(link.lots.iter().copied());
            }
            let is_overdue = now >= link.heard + lease / 2;
            if is_overdue || link.tick.is_none() {
                link.tell_all();
                desk.outgoing.insert(key.clone());
            }
            if is_overdue || desk.directory.peers.get(&key.0).is_some_and(|peer| !peer.is_online(now)) {
                for &(id, lot) in &link.lots {
                    let lot = self.missions.get_mut(&id).map(|mission| &mut mission.lots[lot]);
                    desk.touched.extend(lot.is_some_and(|lot| !std::mem::replace(&mut lot.silent, true)).then_some(id));
                }
            }
        }
        for (id, lot) in lost {
            if let Some(mission) = self.missions.get_mut(&id) {
                desk.lose(mission, lot, "was lost", now);
            }
        }
    }

    pub(super) fn send_orders(&mut self, batch: &mut Batch, now: Duration) {
        for key in std::mem::take(&mut self.desk.outgoing) {
            let serial = self.desk.next_number();
            let Some(link) = self.desk.links.get_mut(&key) else { continue };
            let mut lots = std::mem::take(&mut link.releases);
            let places: Vec<Place> =
                std::mem::take(&mut link.to_tell).into_iter().filter(|place| link.lots.contains(place)).collect();
            for same in places.chunk_by(|a, b| a.0 == b.0) {
                let Some(mission) = self.missions.get_mut(&same[0].0) else { continue };
                let (next, age) = (mission.next_lot(), mission.age.at(now).as_secs_f64());
                for &(id, index) in same {
                    let (want, lot) = (mission.want(index, next), &mut mission.lots[index]);
                    let Some(Holder { epoch, acked, resolutions, .. }) = lot.holder.clone() else { continue };
                    lot.told = Some(want);
                    let (lot, resolutions) =
                        (mission.split.lots[index].node as u32, resolutions.into_values().collect());
                    lots.push(Order {
                        mission: id.to_string(),
                        lot,
                        epoch,
                        want: want.into(),
                        acked,
                        age,
                        resolutions,
                    });
                }
            }
            let orders = Orders {
                journal: key.1.clone(),
                serial,
                tick: link.tick,
                lease: self.desk.settings.lease.as_secs_f64(),
                lots,
            };
            if link.lots.is_empty() {
                self.desk.links.remove(&key);
            }
            if !orders.lots.is_empty() {
                batch.send(self.desk.me.inbox(&key.0), Message::Orders(orders));
            }
        }
    }
}

pub(super) fn release(mission: String, lot: u32, epoch: u64) -> Order {
    Order { mission, lot, epoch, want: Want::Release.into(), ..Order::default() }
}
