//! The queue: which lot asks for its grant, and which begins.

use super::beginning::{begin, consider};
use super::custody::Custody;
use super::idle::{Idling, Urge};
use super::interface::{Command, LeafId, LeafNews, Outbox, Verdict};
use super::line::{Heads, Hindrances, Line, NOBODY, Position};
use super::lot::{Lot, LotId, Rank, Stage};
use super::overruling::Overruling;
use super::passing::Passing;
use super::precedence::Rival;
use super::shared::Shared;
use super::{driving, forecast};
use crate::decision::{Estimate, Estimator, Needs, Opening, Refusal};
use crate::journal::{self, Damaged, Entries};
use crate::locks::Asker;
use crate::resources::Locks;
use crate::traffic::{Aim, Follower};
use crate::tst::internal::run::Run;
use crate::tst::internal::{Kind, time};
use crate::{Name, Platforms, State};
use agent_tk_proto::wire::{Ending, Reply, Resolution, Unload, Want};
use std::collections::{BTreeMap, BTreeSet};
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

/// How many places of the line are told which mission they wait for. A note that changes has to be reported.
const NAMED_PLACES: usize = 8;

/// Something that the next [`Queue::schedule`] takes in.
enum News {
    Leaf(LeafId, Verdict),
    Resolution(LotId, Resolution),
    Reply(LotId, Reply),
    Checked(LotId, Result<Estimate, Refusal>),
}

pub(crate) struct Queue {
    lots: BTreeMap<LotId, Lot>,
    /// A lot that has not ended is in the line until it begins, and then active.
    line: Line,
    active: BTreeSet<Position>,
    shared: Shared,
    idling: Idling,
    news: Vec<News>,
    /// Lots that may be filed wrongly, since someone has changed them.
    touched: BTreeSet<LotId>,
    /// Lots whose log or phase has changed since the last report.
    pub changed: BTreeSet<LotId>,
    pub overruling: Overruling,
    /// The outputs that have been made safe against other missions. Its reader takes them.
    pub secured: BTreeSet<String>,
    /// How many destinations leaves have named.
    aims: u64,
    stale: bool,
    timer: Option<Duration>,
}

impl Queue {
    pub fn restore(
        entries: &Entries,
        platforms: Arc<Platforms>,
        (name, boot, leads): (Name, u64, bool),
        asker: Asker,
    ) -> Result<Self, Damaged> {
        let mut queue = Self {
            lots: BTreeMap::new(),
            line: Line::default(),
            active: BTreeSet::new(),
            shared: Shared::new(platforms.clone(), asker, Custody::restore(entries, boot)?),
            idling: Idling::new(name.clone()),
            news: Vec::new(),
            touched: BTreeSet::new(),
            changed: BTreeSet::new(),
            overruling: Overruling::restore(name, journal::read(entries, journal::SECURED)?),
            secured: BTreeSet::new(),
            aims: 0,
            stale: true,
            timer: None,
        };
        for chain in journal::chains(entries, journal::LOTS) {
            queue.insert(Lot::restore(chain, &platforms, leads)?);
        }
        let Shared { custody, out, .. } = &mut queue.shared;
        custody.migrate(&queue.lots, &mut out.writes);
        out.commands.extend(Some(custody.total()).filter(|load| *load > 0.0).map(Command::Load));
        for lot in queue.lots.values_mut().filter(|lot| lot.has_begun() && lot.needs.moves) {
            lot.reclaims = lot.is_bound(&queue.shared);
        }
        Ok(queue)
    }

    pub fn insert(&mut self, mut lot: Lot) {
        let id = lot.spec.id;
        // A clean-up that is a named task may switch on no more than its caller may.
        for caller in crate::named::callers(&lot.spec.via) {
            lot.barred.extend(self.of_mission(caller, 0..=u32::MAX).flat_map(|it| it.barred.iter().cloned()));
        }
        if !lot.has_ended() {
            if !lot.is_own {
                *self.shared.missions.entry(id.mission).or_default() += 1;
            }
            self.file(&lot);
        }
        if lot.leaves.values().any(|leaf| matches!(leaf.stage, Stage::Interrupted { .. })) {
            self.shared.claims.take_free(&lot.needs.resources, id);
        }
        self.lots.insert(id, lot);
        self.stale = true;
    }

    /// The lots keep the needs with which they were taken on.
    pub fn set_platforms(&mut self, platforms: Arc<Platforms>) {
        // A booking numbers the resources, which may be others now.
        for ((_, id), booking) in &mut self.line.waiting {
            *booking = forecast::Booking::of(&self.lots[id], &platforms);
        }
        self.shared.platforms = platforms;
        self.stale = true;
    }

    /// Forgets a lot that has ended.
    pub fn remove(&mut self, id: LotId) -> Option<Lot> {
        self.refile(id);
        self.changed.remove(&id);
        self.lots.remove(&id)
    }

    pub fn get(&self, id: LotId) -> Option<&Lot> {
        self.lots.get(&id)
    }

    /// A lot whose change may matter to the schedule.
    pub fn get_mut(&mut self, id: LotId) -> Option<&mut Lot> {
        self.touched.insert(id);
        self.lots.get_mut(&id)
    }

    /// Files the lots that have changed, so that an estimate before the next schedule counts none that has ended.
    pub fn tidy(&mut self) {
        self.stale |= !self.touched.is_empty();
        std::mem::take(&mut self.touched).into_iter().for_each(|id| self.refile(id));
    }

    /// A lot whose bookkeeping changes, and nothing else.
    pub fn books(&mut self, id: LotId) -> Option<&mut Lot> {
        self.lots.get_mut(&id)
    }

    /// Every lot that has a requester.
    pub fn all(&self) -> impl Iterator<Item = &Lot> {
        self.lots.values().filter(|lot| !lot.is_own)
    }

    pub fn of_mission(&self, mission: Uuid, lots: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = &Lot> {
        let (first, last) =
            (LotId { mission, lot: *lots.start(), epoch: 0 }, LotId { mission, lot: *lots.end(), epoch: u64::MAX });
        self.lots.range(first..=last).map(|(_, lot)| lot)
    }

    /// Every lot held, ended ones included.
    pub fn len(&self) -> usize {
        self.lots.len()
    }

    /// The missions that have work left here.
    pub fn missions(&self) -> usize {
        self.shared.missions.len()
    }

    pub fn has_mission(&self, mission: Uuid) -> bool {
        self.shared.missions.contains_key(&mission)
    }

    /// The highest stamp of any work left.
    pub fn last_stamp(&self) -> u64 {
        // The line is in order of priority first, so look at the last lot of each.
        let before = |rank: &Rank| {
            (
                Rank { stamp: 0, lead: Reverse(u64::MAX), mission: Uuid::nil(), order: 0, ..*rank },
                LotId { mission: Uuid::nil(), lot: 0, epoch: 0 },
            )
        };
        let last = self.line.waiting.keys().next_back().map(|(rank, _)| *rank);
        let lasts = std::iter::successors(last, |rank| Some(self.line.waiting.range(..before(rank)).next_back()?.0.0));
        lasts.chain(self.active.iter().map(|(rank, _)| *rank)).map(|rank| rank.stamp).max().unwrap_or(0)
    }

    pub fn next_timer(&self) -> Option<Duration> {
        let Shared { asker, follower, .. } = &self.shared;
        [self.timer, self.idling.due, asker.next_timer(), follower.next_timer()].into_iter().flatten().min()
    }

    pub fn state(&self) -> State {
        self.shared.state
    }

    /// An adapter that does not count loads leaves that to custody.
    pub fn observe(&mut self, state: State) {
        self.shared.sensed_load = state.load;
        self.shared.state = State { load: state.load.max(self.shared.custody.total()), ..state };
    }

    pub fn custody(&self) -> &Custody {
        &self.shared.custody
    }

    /// Whether the loads have changed since this was last asked.
    pub fn loads_changed(&mut self) -> bool {
        std::mem::take(&mut self.shared.custody.changed)
    }

    /// An operator says that these loads are no longer aboard.
    pub fn unload(&mut self, orders: &[Unload]) {
        let Shared { custody, missions, out, .. } = &mut self.shared;
        if custody.unload(orders, |mission| missions.contains_key(&mission), &mut out.writes) {
            self.shared.tell_load();
        }
    }

    pub fn asker(&mut self) -> &mut Asker {
        &mut self.shared.asker
    }

    pub fn follower(&mut self) -> &mut Follower {
        &mut self.shared.follower
    }

    /// Their keeper has spoken of the locks that lots wait for.
    pub fn wake(&mut self) {
        let waiting = self.shared.asker.claims().filter(|(_, is_held)| !is_held);
        let waiting = waiting.map(|(it, _)| LotId { mission: it.mission, lot: it.lot, epoch: it.epoch });
        self.changed.extend(waiting.filter(|id| Some(*id) != self.idling.lot));
        self.stale = true;
    }

    pub fn take_outbox(&mut self) -> Outbox {
        std::mem::take(&mut self.shared.out)
    }

    pub fn hear(&mut self, leaf: LeafId, verdict: Verdict) {
        self.news.push(News::Leaf(leaf, verdict));
    }

    pub fn resolve(&mut self, id: LotId, resolution: Resolution) {
        self.news.push(News::Resolution(id, resolution));
    }

    pub fn reply(&mut self, id: LotId, reply: Reply) {
        self.news.push(News::Reply(id, reply));
    }

    pub fn checked(&mut self, id: LotId, result: Result<Estimate, Refusal>) {
        self.news.push(News::Checked(id, result));
    }

    pub fn note(&mut self, id: LeafId, news: LeafNews) {
        let Some(lot) = self.lots.get_mut(&id.lot) else { return };
        if let LeafNews::Result(result) = news {
            return lot.take_result(id.node, result);
        }
        let Some(leaf) = lot.leaves.get_mut(&id.node).filter(|leaf| leaf.live) else { return };
        match news {
            LeafNews::Result(_) => {}
            LeafNews::Found(finding) => {
                lot.take_finding(id.node, &finding, self.shared.now);
                self.stale = true;
            }
            LeafNews::Charger(charger) => {
                leaf.charger = charger.map(|charger| (charger, false));
                self.stale = true;
                return;
            }
            LeafNews::Destination(destination) => {
                self.aims += 1;
                leaf.aim = Some(Aim { number: self.aims, destination, priority: lot.spec.rank.priority.0 });
                return;
            }
            _ if leaf.returning.is_some() => return,
            LeafNews::Progress(fraction) => {
                let percent = |progress: Option<f64>| progress.map(|it| (it * 100.0).ceil());
                let before =
                    std::mem::replace(&mut leaf.progress, Some(fraction).filter(|it| (0.0..=1.0).contains(it)));
                // A smaller step goes with the next report.
                if percent(before) == percent(leaf.progress) {
                    return;
                }
            }
            LeafNews::Unswept(band) => leaf.unswept = Some(band).filter(|band| band.iter().all(|it| it.is_finite())),
        }
        self.changed.extend((!lot.is_own).then_some(id.lot));
    }

    /// Gives a finding to the running leaf that has this key, or with none to the running search.
    pub fn found(&mut self, key: Option<&str>, finding: crate::tst::Json) {
        let meant = |lot: &Lot| {
            let is_meant = |node| key.map_or(lot.spec.tree[node].name == "search-area", |key| lot.key(node) == key);
            let (&node, _) = lot.leaves.iter().find(|(node, leaf)| leaf.live && is_meant(**node))?;
            Some(LeafId { lot: lot.spec.id, node })
        };
        match self.active.iter().find_map(|(_, id)| meant(&self.lots[id])) {
            Some(leaf) => self.note(leaf, LeafNews::Found(finding)),
            None => tracing::debug!("a finding is dropped, since no leaf runs that it could be of"),
        }
    }

    /// Where work of `rank` with these needs could go, soonest first, and whom it passes. If it `is_due` at some time,
    /// it may pass more.
    pub fn openings(&self, rank: Rank, needs: &Needs, is_due: bool) -> (Vec<Opening>, Passing) {
        let resources = if self.joins(needs) { &[][..] } else { &needs.resources };
        let stand =
            self.shared.stand.filter(|it| needs.moves && it.mission != rank.mission && self.shared.holder.is_some());
        let active = self.active.iter().map(|(_, id)| &self.lots[id]).filter(|lot| !lot.is_own);
        let wanted =
            forecast::Wanted { rank, resources, moves: needs.moves, held_since: stand.map(|it| it.since), is_due };
        let (openings, queued) = forecast::openings((active, &self.line), &self.shared, wanted);
        (openings, Passing { rank, queued })
    }

    /// Work of `rank` has joined the queue. The lots of lower priority that it delays say so, if they have a deadline.
    /// Those that can no longer keep their limits here are handed back, so that they can move.
    pub fn displace(&mut self, rank: Rank, needs: &Needs, now: Duration) {
        let lasts = [self.line.waiting.keys().next_back(), self.active.last()];
        if lasts.into_iter().flatten().all(|(other, id)| other.priority <= rank.priority || id.mission.is_nil()) {
            return;
        }
        let (openings, Passing { queued, .. }) =
            self.openings(Rank { priority: rank.priority, ..Rank::LAST }, needs, false);
        for passed in queued.into_iter().filter(|it| it.rank.priority > rank.priority && it.before.is_some()) {
            let Some(lot) = self.lots.get_mut(&passed.id).filter(|lot| !lot.is_plain()) else { continue };
            if !lot.was_passed && lot.spec.tree.has_deadline() {
                lot.was_passed = true;
                self.changed.insert(passed.id);
            }
            // Where work ahead waits for its time, a lot may fit in the gap.
            if passed.limit.is_some_and(|limit| limit.is_zero()) && openings.len() == 1 {
                let why = format!("mission {} has a higher priority, and goes first", rank.mission);
                lot.halt(Ending::Returned, &why, now);
                self.touched.insert(passed.id);
            }
        }
    }

    /// What a lot is waiting for, for people.
    pub fn waiting_note(&self, lot: &Lot) -> String {
        let earliest = lot.spec.tree[0].limits.earliest.filter(|earliest| lot.age.at(self.shared.now) < *earliest);
        let is_eager = !lot.has_begun() && !lot.ready && lot.want != Want::Wait;
        let holder =
            self.shared.holder_against(lot).filter(|_| is_eager || lot.leaves.values().any(|it| it.is_held_up));
        let ahead = self.line.ahead.conflict(&lot.needs.resources, lot.spec.id).map(|(_, other)| other.mission);
        let ahead = ahead.filter(|other| *other != lot.spec.id.mission && !other.is_nil()).or(lot.behind);
        let lock = [false, true].into_iter().find_map(|charger| self.shared.asker.waits(lot.claimant(charger)));
        let awaited = lot.leaves.keys().find_map(|&node| match &lot.spec.tree[node].kind {
            Kind::WaitFor(condition, _) => Some(condition.to_string()),
            Kind::Ask(question, _) => Some(format!("a person: {question}")),
            _ => None,
        });
        let is_far_back = || self.line.waiting.keys().nth(NAMED_PLACES).is_some_and(|first| lot.position() >= *first);
        let hindrance = || lot.leaves.values().find_map(|leaf| leaf.hindrance.clone()).filter(|_| !lot.paused);
        let rival = lot.gives_way.map(|it| format!("gives way to mission {}, which has a higher priority", it.mission));
        match (rival.or(lock.map(|(note, _)| note)).or_else(hindrance), holder, awaited, earliest, ahead) {
            _ if lot.has_ended() => String::new(),
            (Some(note), ..) => note,
            (_, Some(holder), ..) => format!("waits for its vehicle, which stays in place for mission {holder}"),
            (_, _, Some(condition), ..) => format!("waits for {condition}"),
            (.., Some(earliest), _) => format!("waits for `earliest` at {}", time::show(earliest)),
            (.., Some(_)) if is_eager && is_far_back() => "queued behind other missions".into(),
            (.., Some(ahead)) if is_eager => format!("queued behind mission {ahead}"),
            _ => String::new(),
        }
    }

    /// Hands back every lot that has not begun. A plain requester cannot take one back, so its lots stay. Unless the
    /// agent is closing, so do requests for a safe state, and lots that a load aboard may be for.
    pub fn hand_back(&mut self, why: &str, now: Duration) {
        let Shared { custody, is_closing, .. } = &self.shared;
        let begun = BTreeSet::from_iter(self.active.iter().map(|(_, id)| id.mission));
        let is_loaded = |mission| begun.contains(&mission) || custody.carried_for(mission).is_some();
        for (_, id) in self.line.waiting.keys() {
            let Some(lot) = self.lots.get_mut(id).filter(|lot| !lot.is_plain()) else { continue };
            if *is_closing || !(lot.needs.is_safe() || (lot.spec.carries && is_loaded(id.mission))) {
                lot.halt(Ending::Returned, why, now);
                self.touched.insert(*id);
            }
        }
    }

    /// Begins an orderly shutdown. Lots that can move are stopped and handed back, and lots that owe a clean-up are
    /// stopped and fail. The others have their leaves interrupted, and go on after a restart.
    pub fn close(&mut self, now: Duration) {
        const WHY: &str = "the agent shut down";
        self.shared.is_closing = true;
        self.stale = true;
        self.hand_back(WHY, now);
        for lot in self.lots.values_mut().filter(|lot| lot.has_begun()) {
            if !(lot.committed || lot.is_plain()) || lot.run.as_ref().is_some_and(Run::owes_clean_up) {
                lot.halt(Ending::Returned, WHY, now);
            }
        }
    }

    /// Whether no leaf is acting and no clean-up is to come.
    pub fn is_still(&self, now: Duration) -> bool {
        !self.active.iter().any(|(_, id)| self.lots[id].delays_shutdown(now))
    }

    /// Sets the time for [`openings`](Self::openings).
    pub fn set_time(&mut self, now: Duration) {
        self.shared.now = now;
    }

    /// Moves every lot on as far as it can go. A vehicle that is not `in_service` does not go to charge by itself.
    pub fn schedule(&mut self, estimator: &Estimator, in_service: bool, now: Duration) {
        self.shared.now = now;
        self.move_on(estimator);
        self.rest_if_idle(in_service);
        self.move_on(estimator);
        if self.shared.follower.is_at_work() || self.aims > 0 {
            // A drained vehicle may have someone working on it.
            let is_parked = self.shared.is_closing || (!in_service && self.active.is_empty());
            let noted =
                driving::steer(&mut self.lots, self.active.iter().map(|(_, id)| *id), is_parked, &mut self.shared);
            self.changed.extend(noted.filter(|id| Some(*id) != self.idling.lot));
            // Its time limit has changed.
            self.stale |= noted.is_some();
        }
    }

    fn move_on(&mut self, estimator: &Estimator) {
        let now = self.shared.now;
        let is_quiet = self.news.is_empty() && self.touched.is_empty() && self.timer.is_none_or(|due| due > now);
        if !std::mem::take(&mut self.stale) && is_quiet {
            return;
        }
        for news in self.news.drain(..) {
            let (News::Leaf(LeafId { lot: id, .. }, _)
            | News::Resolution(id, _)
            | News::Reply(id, _)
            | News::Checked(id, _)) = news;
            let Some(lot) = self.lots.get_mut(&id) else { continue };
            match news {
                News::Leaf(leaf, verdict) => lot.hear(leaf.node, verdict, &mut self.shared),
                News::Resolution(_, resolution) => lot.resolve(&resolution, &mut self.shared),
                News::Reply(_, reply) => lot.take_reply(&reply, &mut self.shared),
                News::Checked(_, result) => {
                    begin(lot, result.map(Some), &mut self.shared);
                    self.touched.insert(id);
                }
            }
        }
        // A lot that ends frees resources for the others, so go round until none does.
        let mut again = true;
        while std::mem::take(&mut again) {
            std::mem::take(&mut self.touched).into_iter().for_each(|id| self.refile(id));
            let holder = self.shared.holder;
            for (_, id) in self.active.iter().chain(&self.line.granted).copied().collect::<Vec<_>>() {
                again |= self.advance(id, estimator);
            }
            self.shared.holder = self.shared.stand.and_then(|stand| stand.held(&self.lots, &self.active, now));
            again |= self.shared.holder != holder;
        }
        let Shared { out, securing, .. } = &mut self.shared;
        out.commands.extend(securing.drain(..).map(Command::Execute));
        let heads = self.heads(self.shared.claims.clone());
        let changed = self.line.line_up(&mut self.lots, heads);
        self.changed.extend(changed.into_iter().filter(|id| Some(*id) != self.idling.lot));
        let lots = || self.active.iter().chain(&self.line.granted).map(|(_, id)| &self.lots[id]);
        let timers = lots().filter_map(|lot| if lot.has_begun() { lot.next_timer(&self.shared) } else { lot.checking });
        let lapses = self
            .shared
            .holder
            .and_then(|holder| self.of_mission(holder.mission, 0..=u32::MAX).find(|lot| !lot.has_ended()));
        let lapses = lapses.map(|lot| lot.lease_until).filter(|due| *due < Duration::MAX);
        self.timer = timers.chain(lapses).chain(self.line.next_start(now)).filter(|due| *due > now).min();
    }

    /// Moves one lot on. Returns whether that may let others.
    fn advance(&mut self, id: LotId, estimator: &Estimator) -> bool {
        let now = self.shared.now;
        let joins = self.lots.get(&id).is_some_and(|lot| !lot.has_begun() && self.joins(&lot.needs));
        self.shared.holder = self.shared.stand.and_then(|stand| stand.held(&self.lots, &self.active, now));
        // A lot that waits for a lock must not keep resources from one that has a lock.
        let others = || self.active.iter().chain(self.line.eager()).filter(|(_, other)| *other != id);
        let has_locks =
            |(_, other): &Position| self.lots[other].spec.locked || self.shared.has_locks(&self.lots[other]);
        let may_wait_for_locks = |lot: &Lot| lot.needs_locks() || !lot.passed_down.is_empty();
        self.shared.yields = self.lots.get(&id).is_some_and(may_wait_for_locks) && others().any(has_locks);
        self.shared.rival = self.rival_of(id);
        let (shared, Some(lot)) = (&mut self.shared, self.lots.get_mut(&id)) else { return false };
        let gave_way = lot.gives_way.map(|rival| rival.mission);
        if !lot.has_begun() && !lot.has_ended() {
            consider(lot, joins, estimator, shared);
        }
        let held = shared.claims.held().count();
        if lot.has_begun() {
            lot.advance(shared);
            if lot.is_plain() || lot.want == Want::Release {
                lot.drop_doubts(shared);
                lot.advance(shared);
            }
        }
        let has_news = lot.sent < lot.log.len() || lot.gives_way.map(|rival| rival.mission) != gave_way;
        self.changed.extend((has_news && !lot.is_own).then_some(id));
        if lot.has_ended() || lot.has_begun() != self.active.contains(&lot.position()) {
            self.refile(id);
        }
        let mut has_freed = self.shared.claims.held().count() < held;
        if has_freed {
            let heirs = self.active.iter().map(|(_, id)| &self.lots[id]).filter(|lot| lot.joined);
            for heir in heirs.filter(|lot| lot.leaves.values().any(|leaf| leaf.live)) {
                self.shared.claims.take_free(&heir.needs.resources, heir.spec.id);
            }
        }
        for leaf in std::mem::take(&mut self.shared.switched) {
            let Shared { platforms, out, .. } = &mut self.shared;
            if let Some(output) = self.overruling.started(leaf, &mut self.lots, platforms, &mut out.writes, now) {
                self.secured.insert(output.into());
                self.touched.extend(self.lots.values().filter(|lot| lot.has_ended()).map(|lot| lot.spec.id));
                has_freed = true;
            }
        }
        has_freed
    }

    fn file(&mut self, lot: &Lot) {
        if lot.has_begun() {
            self.active.insert(lot.position());
        } else {
            self.line.insert(lot, &self.shared.platforms);
        }
    }

    /// Puts a lot where it now belongs, and frees all that one which has ended had.
    fn refile(&mut self, id: LotId) {
        let Some(lot) = self.lots.get(&id) else { return };
        if !(self.line.remove(lot) | self.active.remove(&lot.position())) {
            return;
        } else if !lot.has_ended() {
            return if lot.has_begun() {
                _ = self.active.insert(lot.position())
            } else {
                self.line.insert(lot, &self.shared.platforms)
            };
        }
        let Shared { claims, asker, missions, .. } = &mut self.shared;
        claims.release(id);
        [false, true].into_iter().for_each(|charger| asker.want(lot.claimant(charger), None));
        if lot.is_own {
            self.idling.lot = None;
            self.lots.remove(&id);
            return;
        }
        self.changed.insert(id);
        match missions.get_mut(&id.mission) {
            Some(left) if *left > 1 => *left -= 1,
            _ => drop(missions.remove(&id.mission)),
        }
    }

    /// The more urgent lot that has the vehicle, or would get it if the lot `id` let go of its resources.
    fn rival_of(&mut self, id: LotId) -> Option<Rival> {
        let priority = self.lots.get(&id).filter(|lot| lot.needs.moves)?.spec.rank.priority;
        let firsts = [self.active.first(), self.line.eager().next()];
        firsts.into_iter().flatten().find(|(other, _)| other.priority < priority)?;
        let mut taken = self.shared.claims.clone();
        taken.release(id);
        let ready = self.heads(taken.clone()).ready;
        let active = self.active.iter().map(|(_, other)| &self.lots[other]);
        let active = active.filter(|other| other.contends(&taken, &self.shared));
        let rival =
            active.chain(ready.iter().map(|other| &self.lots[other])).find(|it| it.outranks(&self.lots[&id]))?;
        Some(Rival { mission: rival.spec.id.mission, until: rival.lease_until })
    }

    /// The heads of the line, while these resources are `taken`.
    fn heads(&mut self, mut taken: Locks<LotId>) -> Heads {
        let (shared, mut pulses) = (&self.shared, Vec::new());
        // A safe state waits for nobody, but later work on its output waits for it, and so has the last word.
        for lot in self.active.iter().map(|(_, id)| &self.lots[id]) {
            let securing = lot.acting().filter(|name| lot.needs.secures.contains(*name));
            securing
                .filter_map(|name| shared.platforms.action(name))
                .for_each(|it| taken.take_free(&it.resources, lot.spec.id));
            pulses.extend(lot.needs.pulse.clone().filter(|_| lot.acting().next().is_some()));
        }
        let joins = |lot: &Lot| lot.needs.pulse.as_ref().is_some_and(|pulse| pulses.contains(pulse));
        let first = self.line.eager().next().map(|(_, id)| id.mission);
        let loaded = shared.custody.owners().filter(|it| Some(*it) != first && shared.missions.contains_key(it));
        let rank_of = |mission| self.of_mission(mission, 0..=u32::MAX).next().map(|lot| lot.spec.rank);
        let loaded = BTreeSet::from_iter(loaded.filter_map(rank_of)).into_iter().collect();
        let hindrances = Hindrances { taken, joins, holds: |lot: &Lot| shared.holder_against(lot), loaded };
        self.line.heads(&mut self.lots, hindrances, &shared.platforms, shared.now)
    }

    /// Whether work with these needs would join a timed run that is under way, instead of waiting for it.
    fn joins(&self, needs: &Needs) -> bool {
        let is_equal = |lot: &Lot| lot.needs.pulse == needs.pulse && lot.acting().next().is_some();
        needs.pulse.is_some() && self.active.iter().any(|(_, id)| is_equal(&self.lots[id]))
    }

    fn rest_if_idle(&mut self, in_service: bool) {
        let Shared { platforms, state, now, is_closing, holder, .. } = &self.shared;
        let urge = Urge::of(platforms, state, in_service);
        if urge.is_none() && self.idling.lot.is_none() {
            self.idling.due = None;
            return;
        }
        let action = platforms.action("charge").or_else(|| platforms.action("go-home"));
        let own = Locks::of(action.map_or(&[], |action| &action.resources), NOBODY);
        let competes = |lot: &Lot| {
            lot.needs.moves || (!lot.is_dormant && own.conflict(&lot.needs.resources, lot.spec.id).is_some())
        };
        let may_go = in_service || urge.is_some();
        let is_idle =
            may_go && !is_closing && holder.is_none() && !self.all().any(|lot| !lot.has_ended() && competes(lot));
        let (now, platforms) = (*now, platforms.clone());
        let gives_way = |lot: &Lot| !is_idle || self.shared.asker.is_wanted(lot.claimant(true));
        if let Some(lot) =
            self.idling.lot.and_then(|id| self.lots.get_mut(&id)).filter(|lot| gives_way(lot) && !lot.is_halted())
        {
            lot.halt(Ending::Stopped, "", now);
            self.touched.insert(lot.spec.id);
        } else if let Some(spec) = self.idling.advance(urge.filter(|_| is_idle), now) {
            tracing::debug!(agent = %spec.requester, "it goes to charge or to land while it is idle");
            let mut lot = Lot::new(spec, &platforms, false, now);
            lot.is_own = true;
            self.insert(lot);
        }
    }
}
