//! Answers a call for proposals with an offer, or with the reason for none.

use super::future::Future;
use super::{Contractor, Route};
use crate::decision::{Estimate, Needs, Opening, Refusal, RefusalKind, entry, facts_set_by};
use crate::delegation::{Batch, Finding, Job};
use crate::execution::{Origin, Rank};
use crate::family::Family;
use crate::tst::internal::{Binding, Split, Tree, document, literal, time};
use crate::tst::{MAX_BYTES, Task, TaskType};
use crate::wire::{Dropped, clip, from_travel, mission_id, to_point, to_position};
use crate::{Name, State, Travel};
use agent_tk_proto::wire::{Bid, Cfp, Decline, Leg, LotBid, Offer, Terms};
use agent_tk_proto::{Form, Message};
use std::{cmp::Reverse, sync::Arc, time::Duration};
use uuid::Uuid;

/// The most calls that are estimated off the event loop at once.
const MAX_APPRAISALS: usize = 8;
/// A requester's tree may be larger than the task as submitted: it spells out ids and inherited limits.
const MAX_CALL_BYTES: usize = 3 * MAX_BYTES;

/// The most lots of a call whose journeys are routed to see whom it should pass.
const MAX_ROUTED: usize = 64;

/// A call, read.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub mission: Uuid,
    pub requester: Name,
    route: Route,
    /// `None` from a plain requester.
    pub terms: Option<Terms>,
    family: Option<Family>,
    pub tree: Arc<Tree>,
    needs: Needs,
}

/// A lot on offer.
pub(crate) struct Offered {
    pub tree: Arc<Tree>,
    /// Its JSON pointer, for messages.
    path: String,
    binding: Binding,
}

impl Call {
    fn number(&self) -> u64 {
        self.terms.as_ref().map_or(0, |terms| terms.call)
    }

    /// The lots on offer; `None` for one that the tree does not have.
    pub fn lots(&self) -> Vec<Option<Offered>> {
        let Some(terms) = &self.terms else {
            // A plain requester hires one agent for the whole tree, and takes no notice of `execunit`.
            return vec![Some(Offered { tree: self.tree.clone(), path: String::new(), binding: Binding::Any })];
        };
        let split = Split::of(&self.tree, terms.goal);
        let describe = |index: usize| {
            let lot = &split.lots[index];
            let tree = if lot.nodes(&self.tree).len() == self.tree.len() && !lot.condition_only {
                self.tree.clone()
            } else {
                Arc::new(lot.tree(&self.tree))
            };
            // A goal's author wrote no tree.
            let told = terms.lots.binary_search(&(lot.node as u32)).ok().and_then(|column| terms.paths.get(column));
            let path =
                if terms.goal { String::new() } else { told.map_or_else(|| self.tree.path(lot.node), |it| clip(it)) };
            Offered { tree, path, binding: split.groups[lot.group].clone() }
        };
        match terms.planned {
            true => {
                terms.lots.iter().take(self.tree.len()).map(|&node| split.lot_at(node as usize).map(describe)).collect()
            }
            false => vec![Some(describe(0))],
        }
    }
}

#[derive(Debug)]
pub(crate) struct Appraisal {
    mission: Uuid,
    requester: Name,
    route: Route,
    number: u64,
    /// The tree of a plain requester, whose award will not repeat it. Other trees, which can be large, are let go.
    plain: Option<Arc<Tree>>,
    needs: Needs,
    /// These two are as in its terms.
    holds: bool,
    is_tied: bool,
    result: Result<(f64, Bid), Refusal>,
}

impl Appraisal {
    fn new(call: Call, result: Result<(f64, Bid), Refusal>) -> Self {
        let [holds, is_tied] = call.terms.as_ref().map_or([false; 2], |terms| [terms.holds, terms.tied]);
        let (number, Call { mission, requester, route, terms, tree, needs, .. }) = (call.number(), call);
        Self {
            mission,
            requester,
            route,
            number,
            plain: terms.is_none().then_some(tree),
            needs,
            holds,
            is_tied,
            result,
        }
    }
}

impl Contractor {
    pub fn call(&mut self, cfp: Cfp, mut route: Route, batch: &mut Batch, now: Duration) -> Result<(), Dropped> {
        if cfp.team_uri.as_deref().filter(|team| !team.is_empty()) != self.definitions.team.as_deref() {
            return Ok(());
        }
        let (mission, requester) = (mission_id(&cfp.uuid)?, cfp.requester_uri.parse()?);
        if cfp.terms.as_ref().is_some_and(|terms| terms.crowded) {
            route.form = Form::Addressed(self.me.name.clone());
        }
        // Each lot is a copy of its subtree, so one that is named again and again would fill the memory.
        if cfp.terms.as_ref().is_some_and(|terms| !terms.lots.is_sorted_by(|a, b| a < b)) {
            return Err(Dropped::Senseless("a call names its lots out of order, or one twice"));
        }
        if self.appraising.contains(&(mission, cfp.terms.as_ref().map_or(0, |terms| terms.call))) {
            return Ok(());
        }
        let tree = match (read_tree(mission, &cfp, self.site.as_deref()), &cfp.terms) {
            (Ok(tree), _) => tree,
            (Err(cause), None) => return Err(cause),
            (Err(cause), Some(terms)) => {
                self.decline(&requester, mission, terms.call, &route, Refusal::unable(cause.to_string()), batch);
                return Ok(());
            }
        };
        self.queue.tidy();
        let needs = Needs::of_tree(&tree, &self.estimator.platforms);
        let family = cfp.terms.as_ref().and_then(|terms| terms.family.as_ref()).map(Family::read).transpose()?;
        let call = Call { mission, requester, route, terms: cfp.terms, family, tree, needs };
        self.announce |= call.terms.as_ref().is_some_and(|terms| self.lacks_site(&call.requester, &terms.site));
        let via = call.terms.iter().flat_map(|terms| &terms.via).cloned().collect::<Vec<_>>();
        let busy = self.appraising.len() >= MAX_APPRAISALS;
        match self.may_bid(&call, now).and_then(|()| self.open_to(mission, &via, &call.requester, &call.needs)) {
            Err(refusal) => self.appraised(Appraisal::new(call, Err(refusal)), batch, now),
            Ok(()) if busy && (self.definitions.leads.is_some() || !self.estimator.is_quick(&call.tree)) => {
                let result = Err(Refusal::busy(format!("is already estimating its limit of {MAX_APPRAISALS} tasks")));
                self.appraised(Appraisal::new(call, result), batch, now);
            }
            Ok(()) if self.definitions.leads.is_some() => {
                self.appraising.insert((mission, call.number()));
                self.unquoted.push(call);
            }
            Ok(()) => self.appraise(call, batch),
        }
        Ok(())
    }

    /// Why this agent is not for the call's mission, whatever its estimate.
    fn may_bid(&self, call: &Call, now: Duration) -> Result<(), Refusal> {
        if call.terms.is_none() && call.tree.asks_people() {
            return Err(Refusal::unable("cannot ask a person through a plain requester"));
        }
        let Some(terms) = &call.terms else { return Ok(()) };
        if terms.simulated && !self.me.simulated {
            return Err(Refusal::misfit("is real, and the mission is simulated"));
        }
        if call.needs.moves && self.lacks_site(&call.requester, &terms.site) {
            return Err(Refusal::away("has yet to get the site from the server"));
        }
        let own = || Family::of(call.mission, call.requester.clone(), terms.number);
        let origin = Origin { family: call.family.clone().unwrap_or_else(own), age: time::seconds(terms.age) };
        let platforms = &self.estimator.platforms;
        let bars = |tree: &Arc<Tree>, needs: &Needs| self.queue.overruling.bars(&origin, (tree, needs), platforms, now);
        // Part of a split mission that has been awarded may be a clean-up, so its awards are overruled one by one.
        if (terms.planned && terms.stamp.is_some()) || bars(&call.tree, &call.needs).is_none() {
            return Ok(());
        }
        let is_others = |binding: &Binding| matches!(binding, Binding::Pinned(agent) if **agent != *self.me.name);
        let mut lots = call.lots().into_iter().flatten().filter(|lot| !is_others(&lot.binding));
        let why = lots.find_map(|lot| bars(&lot.tree, &Needs::of_tree(&lot.tree, platforms)));
        why.map_or(Ok(()), |why| Err(Refusal { reason: why.into(), kind: RefusalKind::Overruled }))
    }

    /// Estimates a call from a snapshot of the queue.
    pub fn appraise(&mut self, call: Call, batch: &mut Batch) {
        let place = call.terms.as_ref().and_then(|terms| Some((terms.stamp?, Reverse(terms.lead))));
        let (stamp, lead) = place.unwrap_or((Rank::LAST.stamp, Rank::LAST.lead));
        let rank = Rank { priority: Reverse(call.tree.priority()), stamp, lead, mission: call.mission, ..Rank::LAST };
        // A mission keeps the place of its first award, and a plain requester's award names none.
        let due = call.tree.due(0).filter(|_| call.terms.is_some() && place.is_none());
        let is_whole = call.terms.as_ref().is_none_or(|terms| !terms.planned);
        let mut future = self.future(rank, &call.needs, is_whole, due);
        if call.terms.as_ref().is_some_and(|terms| terms.holds) {
            future.let_pass();
        }
        if let Some(terms) = call.terms.as_ref().filter(|_| is_whole) {
            let backlog = terms.backlog.iter().filter(|it| it.simulated == self.me.simulated);
            future.estimator.taken =
                backlog.map(|it| (it.name.clone(), time::seconds(terms.age + it.seconds))).collect();
        }
        let bid = Bid {
            call: call.number(),
            journal: self.me.identity.journal.clone(),
            seen: self.seen.get(&call.requester).copied().unwrap_or(0),
            stamp: self.queue.last_stamp(),
            queued: self.queue.missions() as u32,
            simulated: self.me.simulated,
            safe: call.needs.is_safe(),
            unloads: future.will_unload,
            heeds_tags: call.tree.requires_tags(),
            ..Bid::default()
        };
        let me = self.me.name.clone();
        let quick = self.estimator.is_quick(&call.tree);
        if !quick {
            self.appraising.insert((call.mission, call.number()));
        }
        batch.work(Job::new(quick, move || {
            let result = appraise(&call, &mut future, &me, bid);
            Finding::Appraised(Box::new(Appraisal::new(call, result)))
        }));
    }

    pub fn appraised(&mut self, appraisal: Appraisal, batch: &mut Batch, now: Duration) {
        let Appraisal { mission, requester, route, number, plain, needs, holds, is_tied, result } = appraisal;
        self.appraising.remove(&(mission, number));
        match result.and_then(|offer| self.has_room(mission, 1, &needs, holds).map(|()| offer)) {
            Ok((cost, bid)) => {
                self.revisions.awaits_device |= bid.lots.iter().any(|lot| lot.away);
                let bid = plain.is_none().then_some(bid);
                if let Some(tree) = plain {
                    self.plain.remember_call(mission, requester.clone(), tree, now);
                }
                let offer = Offer {
                    agent_uri: self.me.name.to_string(),
                    requester_uri: requester.to_string(),
                    cost: Some(cost),
                    task_uuid: mission.to_string(),
                    signature: Vec::new(),
                    bid,
                };
                route.answer((&self.me.name, &requester), is_tied, Message::Offer(offer), batch);
            }
            Err(refusal) => {
                self.note_refusal(&refusal, &needs);
                self.decline(&requester, mission, number, &route, refusal, batch);
            }
        }
    }

    fn decline(&self, requester: &Name, mission: Uuid, call: u64, route: &Route, refusal: Refusal, batch: &mut Batch) {
        let decline = Decline {
            task_uuid: mission.to_string(),
            call,
            reason: clip(&refusal.reason),
            busy: refusal.is_busy(),
            full: refusal.kind == RefusalKind::Full,
            away: refusal.kind == RefusalKind::Away,
            overruled: refusal.kind == RefusalKind::Overruled,
            misfit: refusal.kind == RefusalKind::Misfit,
        };
        batch.post(route.envelope(self.me.inbox(requester), Message::Decline(decline)));
    }
}

fn read_tree(mission: Uuid, cfp: &Cfp, site: Option<&agent_tk_site::Site>) -> Result<Arc<Tree>, Dropped> {
    if cfp.terms.is_some() {
        return requesters_tree(mission, &cfp.task_description);
    }
    let task_type: TaskType = cfp.task_type.parse().map_err(|cause| Dropped::Task(mission, String::from(cause)))?;
    let task =
        document::read(&cfp.task_description).and_then(|value| Task::read(task_type, literal(value), Duration::ZERO));
    let route = task
        .and_then(|task| crate::delegation::siting::on_site(task, site))
        .and_then(|task| task.goal().map_or(Ok(task.tree().clone()), |goal| goal.as_route(task.tree()).map(Arc::new)));
    plain(mission, route.map_err(|invalid| Dropped::Task(mission, invalid.to_string()))?)
}

/// Reads a tree that a requester has already validated and written out.
pub(super) fn requesters_tree(mission: Uuid, json: &str) -> Result<Arc<Tree>, Dropped> {
    if json.len() > MAX_CALL_BYTES {
        return Err(Dropped::Limit(MAX_CALL_BYTES >> 20, "MiB in a task"));
    }
    plain(mission, serde_json::from_str(json).map_err(|cause| Dropped::Task(mission, cause.to_string()))?)
}

fn plain(mission: Uuid, tree: Arc<Tree>) -> Result<Arc<Tree>, Dropped> {
    if tree.reacts() { Err(Dropped::Task(mission, "only a requester can put in its values".into())) } else { Ok(tree) }
}

/// The cost of a call for the agent `me`, and `bid` with its figures.
fn appraise(call: &Call, future: &mut Future, me: &Name, mut bid: Bid) -> Result<(f64, Bid), Refusal> {
    let age = call.terms.as_ref().map_or(Duration::ZERO, |terms| time::seconds(terms.age));
    let (facts, offered) = (facts_set_by(&call.tree), call.lots());
    let is_others = |lot: &Offered| matches!(&lot.binding, Binding::Pinned(agent) if **agent != **me);
    let admit = |lot: &Option<Offered>| match lot {
        None => Err(Refusal::unable("is asked about a lot that the tree does not have")),
        Some(lot @ Offered { binding: Binding::Pinned(agent), .. }) if is_others(lot) => {
            Err(Refusal::misfit(format!("is not {agent}, to which the task is pinned")))
        }
        Some(Offered { tree, path, .. }) => {
            future.estimator.admit(tree, path, &facts).map(|()| (tree.clone(), path.clone()))
        }
    };
    let Some(terms) = call.terms.as_ref().filter(|terms| terms.planned) else {
        let (tree, path) = admit(&offered[0])?;
        let lots = [(tree, path, Duration::ZERO)];
        let mut estimates = future.fit(&lots, age)?;
        let own = Opening { from: estimates[0].start.saturating_sub(age), until: None, state: estimates[0].state };
        let mut hurried = bid.clone();
        let sooner = future.hurry(&own, estimates[0].duration(), age, &mut hurried);
        // From there it may lack the range or the room.
        match sooner.map(|opening| future.estimator.fit(&lots, &[opening], age)) {
            Some(Err(_)) => {}
            sooner => {
                estimates = sooner.and_then(Result::ok).unwrap_or(estimates);
                bid = hurried;
            }
        }
        bid.free_in = estimates[0].start.saturating_sub(age).as_secs_f64();
        return Ok((estimates[0].end.saturating_sub(age).as_secs_f64(), bid));
    };
    // A planner needs an open end, so take the first opening that has one.
    let opening = future.openings.iter().find(|opening| opening.until.is_none()).or(future.openings.last());
    let opening = opening.cloned().unwrap_or(Opening { from: Duration::ZERO, until: None, state: State::default() });
    let state = opening.state;
    let rate = |(tree, path): (Arc<Tree>, String)| {
        future
            .estimator
            .rate(&tree, &path, State { time: age, ..state })
            .map(|(from, estimate)| figures(&tree, &from, &estimate))
    };
    let lots: Vec<Result<LotBid, Refusal>> = offered.iter().map(|lot| admit(lot).and_then(rate)).collect();
    let travel = future.estimator.platforms.travel();
    // A vehicle that lacks the range for a goal's search may have it for a piece.
    let is_search =
        |lot: &Option<Offered>| lot.as_ref().is_some_and(|it| it.tree[0].name == "search-area") && admit(lot).is_ok();
    let may_share = terms.goal && travel.as_ref().is_some_and(|it| it.range.is_some()) && offered.iter().any(is_search);
    if !may_share && lots.iter().all(Result::is_err) {
        // What it lacks for a lot that it might have had says more than that another lot is somebody else's.
        let refusals = || {
            offered
                .iter()
                .zip(&lots)
                .filter_map(|(lot, it)| Some((lot.as_ref().is_some_and(is_others), it.as_ref().err()?)))
        };
        return Err(match refusals().min_by_key(|(is_others, it)| (*is_others, !it.is_for_now(), it.kind)) {
            Some((is_others, nearest)) if !is_others || refusals().all(|(_, other)| other == nearest) => {
                nearest.clone()
            }
            _ => Refusal::misfit("is not among the agents to which the task's parts are pinned"),
        });
    }
    let refused = |Refusal { reason, kind }| LotBid {
        refusal: clip(&reason),
        away: kind == RefusalKind::Away,
        misfit: kind == RefusalKind::Misfit,
        ..LotBid::default()
    };
    let takes = (!future.passing.is_empty()).then(|| alone(&offered, &lots, state, travel.as_deref()));
    let sooner = takes.and_then(|takes| future.hurry(&opening, takes, age, &mut bid));
    let Opening { from: free_in, state, .. } = sooner.unwrap_or(opening);
    bid.lots = lots.into_iter().map(|lot| lot.unwrap_or_else(refused)).collect();
    bid.free_in = free_in.as_secs_f64();
    bid.travel = travel.map(|travel| from_travel(&travel, &state));
    Ok((bid.free_in + bid.lots.iter().map(|lot| lot.seconds).sum::<f64>(), bid))
}

/// About how long the lots that the agent can do would take it, in the order of the tree. A plan may give it fewer.
fn alone(
    offered: &[Option<Offered>],
    bids: &[Result<LotBid, Refusal>],
    from: State,
    travel: Option<&Travel>,
) -> Duration {
    let (mut place, mut seconds) = (from.position, 0.0);
    let lots = offered.iter().zip(bids).filter_map(|(lot, bid)| Some((&lot.as_ref()?.tree, bid.as_ref().ok()?)));
    for (index, (tree, bid)) in lots.enumerate() {
        let way = || {
            let (travel, motion) = (travel?, tree.leaves(0).find_map(|leaf| tree[leaf].motion())?);
            Some(travel.router().metres(&place?, motion.points().first()?)? / motion.speed.on(travel.max_speed))
        };
        seconds += bid.seconds + (index < MAX_ROUTED).then(way).flatten().unwrap_or(0.0);
        place = bid.exit.as_ref().or(bid.entry.as_ref()).and_then(to_point).or(place);
    }
    time::seconds(seconds)
}

fn figures(tree: &Tree, from: &State, estimate: &Estimate) -> LotBid {
    let (seconds, metres) = (estimate.duration().as_secs_f64(), (estimate.state.odometer - from.odometer).max(0.0));
    let Some(course) = estimate.course.as_ref().filter(|course| !course.legs.is_empty() || course.energy > 0.0) else {
        return LotBid { seconds, metres, ..LotBid::default() };
    };
    let first = tree.leaves(0).next().and_then(|leaf| tree[leaf].motion());
    let is_stay = course.legs.len() == 1 && first.is_some_and(|it| it.points() == from.position.as_slice());
    // A plan cannot follow a battery that an action of the adapter's own refills, so it is told only the sum.
    let legs = course.legs.iter().filter(|_| !is_stay && course.energy > -1e-9);
    let legs: Vec<Leg> = legs.map(|leg| Leg { node: leg.node as u32, before: leg.before }).collect();
    let entry = entry(tree, 0);
    LotBid {
        seconds,
        metres,
        entry: entry.map(to_position),
        exit: estimate.state.position.filter(|exit| entry.is_some_and(|entry| entry != *exit)).map(to_position),
        energy: if course.energy > 1e-9 { course.energy } else { 0.0 },
        after: if legs.is_empty() { 0.0 } else { course.after },
        legs,
        ..LotBid::default()
    }
}
