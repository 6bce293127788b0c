//! Starts, watches and stops the leaves of a lot that has begun.
//!
//! A leaf's `Started` event is in the same batch as its `Execute` effect, so the intent is on disk before it acts.

use super::Work;
use super::custody::Unhandled;
use super::interface::{Command, Execution, LeafId, LeafResult, Part, Verdict};
use super::lot::{Active, Lot, Stage};
use super::place::{self, Stand};
use super::shared::Shared;
use crate::decision::Needs;
use crate::tst::internal::run::Run;
use crate::tst::internal::{Kind, NodeId, time};
use crate::tst::{Leaf, Motion, OnLeaseLoss};
use crate::{Platforms, Point, Recovery, State};
use agent_tk_proto::wire::{Ending, Event, EventKind, Reply, Resolution, Want};
use std::time::Duration;

/// How long a leaf that no adapter runs may take to stop.
const BUILT_IN_STOP_LIMIT: Duration = Duration::from_secs(30);
/// The longest rest in a clean-up that a shutdown waits out. After a longer one it goes on at the next start.
const REST_LIMIT: Duration = Duration::from_secs(30);
/// How often a leaf runs again because its adapter does not know its outcome.
const MAX_RERUNS: usize = 2;

impl Lot {
    /// Does all that can be done now.
    pub(super) fn advance(&mut self, shared: &mut Shared) {
        let now = shared.now;
        if now >= self.lease_until && self.policy == OnLeaseLoss::Abort && !self.unconfirmed {
            self.halt(Ending::Returned, "the agent lost its lease and aborted", now);
        }
        // Before any leaf is tended: the lot may end in this very call, and its clean-up must not be undone.
        if self.is_halted() && !std::mem::replace(&mut self.halt_told, true) {
            shared.out.commands.push(Command::Halt(self.spec.id.mission));
        }
        self.follow_pause(shared);
        loop {
            let logged = self.log.len();
            if self.may_go_on(shared)
                && self.run.as_ref().and_then(Run::next_timer).is_some_and(|due| due <= self.age.at(now))
            {
                self.record(EventKind::Woke, 0, Ending::None, "", now);
            }
            self.claim_locks(shared);
            self.gives_way = shared.rival.filter(|_| self.can_give_way(shared));
            for node in self.leaves.keys().copied().collect::<Vec<_>>() {
                self.tend(node, shared);
            }
            if self.log.len() == logged {
                break;
            }
        }
        if self.conclude(now) {
            self.end_forgotten_runs(shared);
        }
        self.claim_charger(shared);
        self.is_dormant = self.only_waits(shared);
        if self.has_ended() || self.is_dormant {
            shared.claims.release(self.spec.id);
            self.reclaims = self.gives_way.is_some();
        } else if self.reclaims {
            self.reclaims = !shared.claims.take(&self.needs.resources, self.spec.id);
        }
    }

    /// Has each output made safe whose "on" has run, and whose "off" has not.
    fn end_forgotten_runs(&self, shared: &mut Shared) {
        let tree = &self.spec.tree;
        let started = || self.log.iter().filter(|it| it.kind() == EventKind::Started).map(|it| it.node as NodeId);
        for output in self.needs.switches.iter().filter_map(|name| shared.platforms.action(name)) {
            let last = started().rfind(|&node| tree[node].name == output.name);
            if let Some(on) = last.filter(|&on| Needs::would_end(tree, output, on)) {
                shared.out.commands.push(Command::Secure(self.spec.id.mission, Leaf::new(tree.clone(), on)));
            }
        }
    }

    /// Whether the lot may start leaves. Clean-up always may.
    pub(super) fn may_start(&self, shared: &Shared) -> bool {
        let covered = shared.now < self.lease_until || (self.policy == OnLeaseLoss::Finish && !self.unconfirmed);
        self.is_halted() || (self.want == Want::Run && covered && !shared.is_closing)
    }

    /// Whether the tree's timers may fire. A `timeout` must stop a running leaf even without a lease.
    fn may_go_on(&self, shared: &Shared) -> bool {
        !self.unconfirmed && (!shared.is_closing || self.is_halted())
    }

    /// Whether an agent that shuts down has to wait for this lot. A part that its team has goes on without it.
    pub(super) fn delays_shutdown(&self, now: Duration) -> bool {
        let acts = |(node, leaf): (&NodeId, &Active)| {
            let is_here = leaf.live && (leaf.stop || !self.is_part(*node));
            matches!(leaf.stage, Stage::Acting(_)) && (is_here || self.is_halted())
        };
        // A clean-up may rest between two attempts.
        let wakes_soon =
            self.run.as_ref().and_then(Run::next_timer).is_some_and(|due| due <= self.age.at(now) + REST_LIMIT);
        (self.is_halted() && !self.unconfirmed && wakes_soon) || self.leaves.iter().any(acts)
    }

    /// The actions that an adapter is doing for it, and has not been told to stop.
    pub(super) fn acting(&self) -> impl Iterator<Item = &str> {
        let acting = self.leaves.iter().filter(|(_, leaf)| leaf.live && !leaf.stop && leaf.told.is_none());
        acting.map(|(&node, _)| self.spec.tree[node].name.as_str())
    }

    fn only_waits(&self, shared: &Shared) -> bool {
        // It does no more before the restart, and another lot's clean-up may need its resources.
        if shared.is_closing && !self.is_halted() {
            let may_act = |(node, leaf): (&NodeId, &Active)| {
                (leaf.live && !self.is_part(*node)) || leaf.stage == Stage::Interrupted { asked: true }
            };
            return !self.leaves.iter().any(may_act);
        }
        let idle = |(&node, leaf): (&NodeId, &Active)| match leaf.stage {
            Stage::Acting(_) => self.is_others_turn(node) && (shared.yields || !self.passed_down.contains(&node)),
            Stage::Doubted(_) => !leaf.live,
            Stage::Pending if self.gives_way.is_some() => true,
            Stage::Pending if leaf.is_held_up || (shared.yields && self.lacks_locks(node, shared)) => true,
            Stage::Pending => self.want != Want::Pause && !self.unconfirmed && !self.may_start(shared),
            Stage::Interrupted { .. } => false,
        };
        !self.leaves.is_empty() && self.leaves.iter().all(idle)
    }

    /// Until a restarted lot has had an order, its keeper may give its locks to another copy of the journal.
    pub(super) fn lacks_locks(&self, node: NodeId, shared: &Shared) -> bool {
        self.spans.needed_by(node).is_some() && (self.unconfirmed || !shared.has_locks(self))
    }

    fn follow_pause(&mut self, shared: &mut Shared) {
        let paused = self.want == Want::Pause && !self.is_halted();
        if std::mem::replace(&mut self.paused, paused) != paused {
            for (&node, leaf) in self.leaves.iter_mut().filter(|(_, leaf)| leaf.live && leaf.told.is_none()) {
                leaf.watch(!paused, shared.now);
                shared.out.commands.push(Command::Pause(LeafId { lot: self.spec.id, node }, paused));
            }
        }
    }

    fn tend(&mut self, node: NodeId, shared: &mut Shared) {
        let (id, now, age) = (LeafId { lot: self.spec.id, node }, shared.now, self.age.at(shared.now));
        let (tree, stop_limit) = (self.spec.tree.clone(), self.stop_limit(node, &shared.platforms));
        let is_part = self.is_part(node);
        let suspending = shared.is_closing && !self.is_halted() && !is_part;
        let suspending = suspending || self.gives_way.is_some();
        let may_start = self.may_start(shared) && self.gives_way.is_none();
        let Some(leaf) = self.leaves.get_mut(&node) else { return };
        match (leaf.stage, &tree[node].kind) {
            (Stage::Pending, _) | (Stage::Acting(_), Kind::Wait(_) | Kind::Ask(..)) if leaf.stop && !leaf.live => {
                self.finish(node, Ending::Stopped, "", shared);
            }
            (Stage::Pending, _) if may_start => self.start(node, shared),
            (Stage::Acting(since), Kind::Wait(duration)) if age >= since + *duration => {
                self.finish(node, Ending::Succeeded, "", shared)
            }
            // The first order after a restart may bring an answer that was given in time.
            (Stage::Acting(since), Kind::Ask(_, limit)) if age >= since + *limit && !leaf.live && !self.unconfirmed => {
                self.finish(node, Ending::Failed, &format!("nobody answered within {}", time::show(*limit)), shared)
            }
            (Stage::Acting(_), _) if leaf.live => match leaf.told {
                None if leaf.stop
                    || suspending
                    || leaf.excess.is_some()
                    || leaf.watchdog.is_some_and(|it| now >= it.1) =>
                {
                    (leaf.told, leaf.hung) = (Some(now), !leaf.stop && !suspending);
                    shared.out.commands.push(Command::Stop(id));
                }
                Some(told) if now >= told + stop_limit && leaf.hung => {
                    shared.out.commands.push(Command::Abandon(id));
                    self.hear(node, Verdict::Ended(LeafResult::Stopped), shared);
                }
                Some(told) if now >= told + stop_limit => {
                    let why = format!("it has not stopped {} after it was told to", time::show(stop_limit));
                    self.record(EventKind::Doubted, node, Ending::None, &why, now);
                }
                _ => {}
            },
            (Stage::Interrupted { asked: false }, kind) if !shared.is_closing => {
                leaf.stage = Stage::Interrupted { asked: true };
                if is_part {
                    // The part's own mission has its own journal; asking for it again only finds it.
                    (leaf.stage, leaf.live) = (Stage::Acting(age), true);
                    shared.out.parts.push(self.part(node, shared.now));
                } else if kind.is_action() {
                    shared.out.commands.push(Command::Recover(self.execution(node, shared)));
                } else {
                    self.record(EventKind::Reset, node, Ending::None, "", now);
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, node: NodeId, shared: &mut Shared) {
        let (tree, round, now) = (self.spec.tree.clone(), self.round(node), shared.now);
        let settled =
            |round: Option<u32>| self.spec.settled.iter().find(|it| it.node as NodeId == node && it.round == round);
        if let Some(known) = settled(Some(round)).or_else(|| settled(None)) {
            let ending = if known.succeeded { Ending::Succeeded } else { Ending::Failed };
            let what = (node, ending, "as settled under an earlier award");
            return self.record_at(
                EventKind::Finished,
                what,
                tree[node].motion().filter(|_| known.succeeded).and_then(Motion::end),
                now,
            );
        } else if tree[node].kind == Kind::Noop {
            return self.finish(node, Ending::Succeeded, "", shared);
        } else if let Err(cause) = shared.admit(self, node) {
            return self.finish(node, Ending::Failed, &cause.to_string(), shared);
        }
        let (id, secures) = (LeafId { lot: self.spec.id, node }, self.needs.secures.contains(&tree[node].name));
        let (platforms, mut execution) = (shared.platforms.clone(), self.execution(node, shared));
        let own = platforms.action(&tree[node].name);
        if own.is_some_and(|action| self.barred.contains(&action.name) && !action.is_kept_safe_by(&execution.leaf)) {
            return self.finish(node, Ending::Failed, "another mission has put it in its safe state", shared);
        }
        let returning = self.place_to_return_to(node, shared).filter(|_| !secures);
        if let Some(leaf) = returning.and_then(place::way_back) {
            execution = Execution { leaf, key: format!("{}#back", execution.key), ..execution };
        }
        let moves = execution.leaf.motion().is_some();
        let is_held_up = moves && shared.holder.is_some_and(|it| place::waits_for(self, it, shared.has_locks(self)));
        self.leaves.get_mut(&node).into_iter().for_each(|leaf| leaf.is_held_up = is_held_up);
        if is_held_up || self.lacks_locks(node, shared) {
            return;
        }
        let mut watchdog = None;
        if let Some(action) = platforms.action(execution.leaf.name()) {
            let mut take = || {
                let resources = [&self.needs.resources[..], &action.resources].concat();
                shared.claims.take(&resources, id.lot) && shared.locks.take(&action.resources, (id.lot, node))
            };
            if !(secures || self.joined || take()) {
                return;
            }
            shared.switched.extend(action.safe.as_ref().map(|_| (id.lot, node)));
            // The lot's estimate bounds that of any leaf in it, and was made off the event loop.
            let by_estimate = || self.spec.estimate.duration().max(action.duration) * 10 + Duration::from_secs(600);
            let limit = action.time_limit.unwrap_or_else(by_estimate);
            watchdog = Some((limit, now + limit.min(time::MAX_DURATION)));
        }
        if moves {
            shared.mover = Some(id);
            shared.stand = None;
            self.set_off = returning.is_none().then_some(State { time: self.age.at(now), ..shared.state });
        }
        if returning.is_none() {
            let question = if let Kind::Ask(question, _) = &tree[node].kind { question.as_str() } else { "" };
            self.record(EventKind::Started, node, Ending::None, question, now);
        }
        if self.is_part(node) {
            shared.out.parts.push(self.part(node, shared.now));
        } else if matches!(execution.leaf.kind(), Kind::Wait(_) | Kind::Ask(..)) {
            return;
        } else if secures {
            shared.securing.push(execution);
        } else {
            shared.out.commands.push(Command::Execute(execution));
        }
        if let Some(leaf) = self.leaves.get_mut(&node) {
            let stage = Stage::Acting(self.age.at(now));
            *leaf = Active { stage, stop: leaf.stop, live: true, watchdog, returning, ..Active::default() };
        }
    }

    /// The place where a leaf that names none is to happen, if the vehicle is not there.
    fn place_to_return_to(&self, node: NodeId, shared: &Shared) -> Option<Point> {
        let relies = self.spec.tree[node].names_its_place() == Some(false) && !self.is_part(node);
        // Beside a journey of its own lot, it happens on the way.
        let is_on_the_way = shared.mover.is_some_and(|mover| mover.lot == self.spec.id);
        let is_moving = shared.mover.is_some() || shared.follower.has_steps();
        let is_away = |place: &Point| place::is_away(*place, shared.stand, shared.state.position, is_moving);
        self.place.filter(|_| relies && !is_on_the_way && shared.platforms.action("move-to").is_some()).filter(is_away)
    }

    fn finish(&mut self, node: NodeId, ending: Ending, message: &str, shared: &mut Shared) {
        let (id, leaf, now) = (LeafId { lot: self.spec.id, node }, &self.spec.tree[node], shared.now);
        let is_undisturbed = shared.mover.is_none() && shared.stand.is_some_and(|it| it.is_at(self.place));
        let (has_moved, set_off) = (self.let_go(node, shared), self.set_off.take_if(|_| leaf.motion().is_some()));
        let place = match leaf.motion().filter(|_| ending == Ending::Succeeded).and_then(Motion::end) {
            _ if self.is_part(node) => None,
            Some(named) => Some(named),
            // It has stayed where it was, or was to.
            None if leaf.motion().is_some() && leaf.names_its_place() == Some(false) => {
                self.place.or(shared.state.position)
            }
            // An action of another kind may have moved it too.
            None => shared.state.position.filter(|_| has_moved || (leaf.kind == Kind::Action && is_undisturbed)),
        };
        let is_there = has_moved || is_undisturbed;
        shared.stand = place.filter(|_| is_there).map(|place| Stand::new(id.lot.mission, place, now)).or(shared.stand);
        let Shared { custody, missions, out, .. } = shared;
        if ending == Ending::Succeeded
            && !self.is_part(node)
            && custody.handled(self, node, |mission| missions.contains_key(&mission), &mut out.writes)
            // Its adapter has not seen it happen, or does not count loads.
            && leaf.picks_up().or(leaf.drops_off()) != Some(0.0)
            && set_off.is_none_or(|before| before.load == shared.sensed_load)
        {
            shared.tell_load();
        }
        let (ending, message, result) = self.with_result(node, ending, message);
        self.record_with(EventKind::Finished, (node, ending, &message), place, &result, now);
    }

    /// Frees what a leaf had while it acted. Returns whether it was moving the vehicle for its own sake.
    fn let_go(&self, node: NodeId, shared: &mut Shared) -> bool {
        shared.locks.release((self.spec.id, node));
        let was_moving = shared.mover.take_if(|mover| *mover == LeafId { lot: self.spec.id, node }).is_some();
        was_moving && self.leaves.get(&node).is_none_or(|leaf| leaf.returning.is_none())
    }

    /// Takes in what became of a leaf.
    pub(super) fn hear(&mut self, node: NodeId, verdict: Verdict, shared: &mut Shared) {
        let (once, now, is_empty) = (self.is_once(node), shared.now, shared.custody.is_gone(self, node));
        let this_run = (EventKind::Reset, node as u32, self.round(node));
        let may_rerun = || self.log.iter().filter(|it| (it.kind(), it.node, it.round) == this_run).count() < MAX_RERUNS;
        let Some(leaf) = self.leaves.get_mut(&node) else { return };
        leaf.doubted_below = matches!(verdict, Verdict::Doubted(_));
        match verdict {
            Verdict::Ended(result) if std::mem::take(&mut leaf.live) => match result {
                LeafResult::Succeeded if leaf.returning.is_some() => {
                    let stand = |place| Stand::new(self.spec.id.mission, place, now);
                    shared.stand = leaf.returning.map(stand);
                    *leaf = Active { stop: leaf.stop, ..Active::default() };
                    self.let_go(node, shared);
                }
                LeafResult::Succeeded if is_empty => {
                    self.finish(node, Ending::Failed, &Unhandled::Gone.to_string(), shared)
                }
                LeafResult::Succeeded => self.finish(node, Ending::Succeeded, "", shared),
                LeafResult::Unmet(why) => self.finish(node, Ending::Unmet, &why, shared),
                // It is in doubt already, for not having stopped.
                LeafResult::Unknown(_) if once && matches!(leaf.stage, Stage::Doubted(_)) => {
                    _ = self.let_go(node, shared)
                }
                LeafResult::Unknown(why) if leaf.returning.is_none() && (once || leaf.told.is_none()) => {
                    let stage = Stage::Interrupted { asked: false };
                    *leaf = Active { stage, stop: leaf.stop, unknown: Some(why), ..Active::default() };
                    self.let_go(node, shared);
                }
                _ if leaf.hung => {
                    let limit = time::show(leaf.watchdog.unwrap_or_default().0);
                    self.finish(node, Ending::Failed, &format!("it ran past its time limit of {limit}"), shared);
                }
                _ if leaf.stop && leaf.told.is_some() => self.finish(node, Ending::Stopped, "", shared),
                _ if leaf.told.is_some() => {
                    // The agent is shutting down, or the lot gives way. The leaf is taken up again as after a crash.
                    leaf.stage =
                        if leaf.returning.is_some() { Stage::Pending } else { Stage::Interrupted { asked: false } };
                    self.let_go(node, shared);
                }
                LeafResult::Failed(why) | LeafResult::Unknown(why) if leaf.returning.is_some() => {
                    let why = format!("the vehicle could not go back to where it is to happen: {why}");
                    self.finish(node, Ending::Failed, &why, shared)
                }
                LeafResult::Failed(why) | LeafResult::Unknown(why) => self.finish(node, Ending::Failed, &why, shared),
                LeafResult::Stopped => self.finish(node, Ending::Failed, "it stopped without being told to", shared),
            },
            Verdict::Recovered(recovery) if matches!(leaf.stage, Stage::Interrupted { .. }) => match recovery {
                Recovery::Succeeded => self.finish(node, Ending::Succeeded, "", shared),
                Recovery::Failed(why) => self.finish(node, Ending::Failed, &why, shared),
                Recovery::Unknown if once => {
                    let why = leaf.unknown.take().unwrap_or_else(|| "its agent stopped while it ran".into());
                    self.record(EventKind::Doubted, node, Ending::None, &why, now)
                }
                _ if leaf.unknown.is_some() && !leaf.stop && !may_rerun() => {
                    let why = leaf.unknown.take().unwrap_or_default();
                    self.finish(node, Ending::Failed, &why, shared)
                }
                Recovery::Unknown | Recovery::NotStarted => self.record(EventKind::Reset, node, Ending::None, "", now),
            },
            Verdict::Overruled(why) => {
                self.overrule(&why, now);
                self.finish(node, Ending::Stopped, &why, shared);
            }
            Verdict::Doubted(why) if matches!(leaf.stage, Stage::Acting(_)) => {
                self.record(EventKind::Doubted, node, Ending::None, &why, now)
            }
            _ => {}
        }
    }

    /// Applies an operator's word. It names the event that raised the doubt, so a repeated order changes nothing.
    pub(super) fn resolve(&mut self, resolution: &Resolution, shared: &mut Shared) {
        let Some((&node, leaf)) =
            self.leaves.iter_mut().find(|(_, leaf)| leaf.stage == Stage::Doubted(resolution.event))
        else {
            return;
        };
        let (id, live) = (LeafId { lot: self.spec.id, node }, std::mem::take(&mut leaf.live));
        if self.is_part(node) {
            shared.out.resolutions.push((id, self.key(node), resolution.ending()));
        } else if live {
            shared.out.commands.push(Command::Abandon(id));
        }
        match resolution.ending() {
            Ending::None => {
                self.let_go(node, shared);
                self.record(EventKind::Reset, node, Ending::None, "", shared.now);
                // The team is at work again already, so a stop or a pause has to reach it.
                if self.is_part(node) {
                    self.start(node, shared);
                }
            }
            ending => self.finish(node, ending, "so resolved by an operator", shared),
        }
    }

    /// Applies a person's word. It names its leaf's round, so a repeated order changes nothing.
    pub(super) fn take_reply(&mut self, reply: &Reply, shared: &mut Shared) {
        let node = reply.node as NodeId;
        let is_open = self.leaves.get(&node).is_some_and(|it| matches!(it.stage, Stage::Acting(_)) && !it.live);
        if !is_open || !matches!(self.spec.tree[node].kind, Kind::Ask(..)) || self.round(node) != reply.round {
            return;
        }
        match (reply.denied, reply.answer.as_str()) {
            (false, answer) => {
                let result = super::read_value(answer, crate::tst::MAX_RESULT_BYTES).map(Ok);
                self.leaves.entry(node).and_modify(|leaf| leaf.result = result);
                self.finish(node, Ending::Succeeded, "", shared)
            }
            (true, "") => self.finish(node, Ending::Failed, "a person denied it", shared),
            (true, answer) => self.finish(node, Ending::Failed, &format!("a person denied it: {answer}"), shared),
        }
    }

    /// Nobody will resolve the doubts of a lot that has no requester to report to.
    pub(super) fn drop_doubts(&mut self, shared: &mut Shared) {
        let doubted = self.leaves.iter().filter(|(_, leaf)| matches!(leaf.stage, Stage::Doubted(_)));
        let doubted = doubted.filter(|(_, leaf)| !leaf.live || leaf.doubted_below);
        for node in doubted.map(|(&node, _)| node).collect::<Vec<_>>() {
            if self.is_part(node) {
                shared.out.resolutions.push((LeafId { lot: self.spec.id, node }, self.key(node), Ending::Failed));
            }
            self.finish(node, Ending::Failed, "its outcome is unknown", shared);
        }
    }

    /// When [`advance`](Self::advance) has something to do without any input.
    pub(super) fn next_timer(&self, shared: &Shared) -> Option<Duration> {
        let (platforms, now) = (&shared.platforms, shared.now);
        let leaves =
            self.leaves.iter().filter_map(|(&node, leaf)| match (leaf.stage, &self.spec.tree[node].kind, leaf.told) {
                (Stage::Acting(since), Kind::Wait(duration) | Kind::Ask(_, duration), _) if !leaf.live => {
                    Some(self.age.when(since + *duration))
                }
                (Stage::Acting(_), _, Some(told)) => Some(told + self.stop_limit(node, platforms)),
                // The keeper is asked within this instant, and so has a lease from the next.
                _ if matches!(leaf.charger, Some((_, false))) => {
                    shared.asker.gives_up().or(Some(now + Duration::from_secs(1)))
                }
                (Stage::Acting(_), ..) => leaf.watchdog.map(|(_, due)| due),
                _ => None,
            });
        let tree = self.run.as_ref().and_then(Run::next_timer).map(|due| self.age.when(due));
        let rival = self.gives_way.map(|rival| rival.until);
        leaves.chain(tree).chain(rival).chain([self.lease_until]).filter(|due| *due > now && *due < Duration::MAX).min()
    }

    fn stop_limit(&self, node: NodeId, platforms: &Platforms) -> Duration {
        platforms
            .action(&self.spec.tree[node].name)
            .map_or(BUILT_IN_STOP_LIMIT, |action| action.stop_limit.min(time::MAX_DURATION))
    }

    fn execution(&self, node: NodeId, shared: &Shared) -> Execution {
        let (leaf, now) = (shared.platforms.typed(Leaf::new(self.spec.tree.clone(), node)), shared.now);
        Execution { id: LeafId { lot: self.spec.id, node }, leaf, key: self.key(node), mission_time: self.age.at(now) }
    }

    fn part(&self, node: NodeId, now: Duration) -> Part {
        let (id, key, paused) = (LeafId { lot: self.spec.id, node }, self.key(node), self.paused);
        let is_prompt = self.spec.id.lot == 0 && crate::decision::is_first(&self.spec.tree, node);
        let family = self.family().extended(self.age.at(now), is_prompt);
        if !self.passed_down.contains(&node) {
            let work = Work::Named(Leaf::new(self.spec.tree.clone(), node), self.spec.rank.priority.0);
            return Part { id, key, work, via: self.spec.via.clone(), family, paused };
        }
        let via = self.spec.via.iter().cloned().chain([self.spec.requester.to_string()]).collect();
        // From the first start of this round, so that the part is the same task whenever it is asked for again.
        let is_start =
            |it: &&Event| (it.kind(), it.node, it.round) == (EventKind::Started, node as u32, self.round(node));
        let started = self.log.iter().find(is_start).map(|event| time::seconds(event.at));
        let work = Work::PassedDown(crate::decision::part(&self.spec.tree, node, started));
        Part { id, key, work, via, family, paused }
    }
}
