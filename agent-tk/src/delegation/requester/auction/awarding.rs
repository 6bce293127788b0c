//! Choosing, awarding, and waiting for the confirmation.

use super::super::allocation::is_clear_gain;
use super::super::leases::{LinkId, Notice};
use super::super::lot::{Change, Holder, News};
use super::super::mission::span;
use super::eligibility::carriers;
use super::failure::fail;
use super::{Auction, Market, Mission, Offer, Phase, close, envelope, holding, planning, required_agent, urgency};
use crate::decision::{Refusal, RefusalKind};
use crate::policy::Candidate;
use crate::tst::internal::{Binding, time};
use crate::wire::clip;
use crate::{MissionState, Name};
use agent_tk_proto::wire::{Award, AwardedLot, Cancel, Contract, Receipt, Want};
use agent_tk_proto::{Envelope, Message};
use std::{collections::BTreeMap, time::Duration};

/// On a perfect link, a winner that has not confirmed by then is passed over.
const CONFIRMATION_LIMIT: Duration = Duration::from_secs(5);
const REPEAT_AFTER: Duration = Duration::from_millis(500);
/// After this many refusals over the ceiling, an agent's award has none, so that an auction always ends.
const MAX_REFUSALS: u32 = 3;
const MAX_LOCKS: usize = 64;

/// An award that awaits its answer.
pub(super) struct Awarded {
    /// 0 for a plain bidder.
    pub epoch: u64,
    lots: Vec<usize>,
    /// The cost that was expected.
    cost: f64,
    envelope: Envelope,
    sent: Duration,
    /// What its link adds to an exchange.
    lag: Duration,
    /// Why it could not be sent.
    oversize: Option<String>,
    /// A plain bidder's award is never repeated, since it might run the task twice.
    repeat: Option<Duration>,
}

/// An award's figures, in seconds.
pub(super) struct Price {
    pub work: f64,
    /// Until the agent is expected to be done, and the most that it may now say.
    pub cost: f64,
    pub ceiling: Option<f64>,
}

impl Awarded {
    pub fn next_timer(&self) -> Duration {
        self.repeat.into_iter().fold(self.sent + self.limit(), Duration::min)
    }

    /// Returns whether it is one that is repeated.
    pub fn repeat_at(&mut self, due: Duration) -> bool {
        self.repeat = self.repeat.and(Some(due));
        self.repeat.is_some()
    }

    fn limit(&self) -> Duration {
        if self.oversize.is_some() { Duration::ZERO } else { CONFIRMATION_LIMIT + self.lag * 2 }
    }
}

/// Awards what the offers allow, or gives up.
pub(super) fn decide(mission: &mut Mission, market: &mut Market<'_>) {
    let Some(auction) = &mut mission.auction else { return };
    auction.phase = Phase::Awarding(BTreeMap::new());
    if !auction.lots.iter().any(|&lot| mission.lots[lot].can_move()) {
        return drop(close(mission));
    }
    // A plain bidder reports nothing, so it can only have a whole mission that nobody has been given before.
    let is_whole = mission.lots.len() == 1;
    let takes_plain = (is_whole || mission.split.groups.iter().all(|it| *it == Binding::Any))
        && mission.run.is_none()
        && !mission.split.reacts;
    let has_ours = auction.offers.values().any(|offer| offer.bid.is_some());
    let is_planned = mission.is_planned() && (has_ours || !takes_plain);
    let pinned = required_agent(mission, 0, market.directory).filter(|_| is_whole).map(String::from);
    let carrier = is_whole.then(|| carriers(mission).remove(&0)).flatten();
    let Some(auction) = &mut mission.auction else { return };
    let unfit = |name: &Name, offer: &Offer| match (&pinned, &carrier) {
        (Some(pinned), _) if **name != **pinned => Some(format!("is not {pinned}, to which the task is pinned")),
        (_, Some(carrier)) if name != carrier => Some(format!("is not {carrier}, which has its load")),
        _ if offer.bid.is_none() && (is_planned || !takes_plain) => {
            Some("is a plain bidder, which cannot take part of a mission".into())
        }
        _ => None,
    };
    let unfit: Vec<_> =
        auction.offers.iter().filter_map(|(name, offer)| Some((name.clone(), unfit(name, offer)?))).collect();
    unfit.into_iter().for_each(|(name, reason)| auction.take_answer(name, Err(Refusal::misfit(reason))));
    if is_planned {
        return planning::plan(mission, market);
    }
    let ranked = rank(mission, market);
    let (Some(ranked), Some(auction)) = (holding::sift(mission, ranked, market), &mission.auction) else { return };
    let Some((winner, cost)) = ranked.first().cloned() else {
        let is_unknown =
            |name: &String| !auction.declines.contains_key(name.as_str()) && market.directory.peer(name).is_none();
        let why = pinned.filter(is_unknown).map(|name| {
            let tree = &mission.head.tree;
            let pin = tree.subtree(0).find(|&node| tree[node].execunit == Some(format!("/{name}")));
            format!("{} is pinned to {name}, but no agent has that name", tree.describe(pin.unwrap_or(0), ""))
        });
        return fail(mission, why, market);
    };
    let stays =
        |agent: &Name| *agent == winner || auction.offers.get(agent).is_none_or(|it| !is_clear_gain(it.cost, cost));
    if mission.lots[0].holder().is_some_and(|holder| stays(&holder.agent)) {
        return drop(close(mission));
    }
    let offer = &auction.offers[&winner];
    let work = offer.cost - offer.free_in();
    let runner_up = ranked.get(1).map(|(_, cost)| *cost).filter(|_| offer.refusals < MAX_REFUSALS);
    let ceiling = runner_up.map(|runner_up| runner_up.max(cost) + work / 10.0 + 0.05);
    let (age, lots) = (mission.age.at(market.now).as_secs_f64(), Vec::from_iter(0..mission.lots.len()));
    lots.iter().for_each(|&lot| mission.lot(lot).planned = span(age + cost - work, age + cost));
    urgency::take_place(mission, [&winner]);
    award(mission, &winner, lots, Price { work, cost, ceiling }, market);
    end_dry_run(mission);
}

/// The agents with their costs, best first. Those that the policy passes over count as busy.
fn rank(mission: &mut Mission, market: &Market<'_>) -> Vec<(Name, f64)> {
    let Some(auction) = &mission.auction else { return Vec::new() };
    let (mut ranked, mut passed_over) = (Vec::new(), Vec::new());
    for (agent, offer) in &auction.offers {
        let ((unseen, queued), free_in) = (auction.unseen(agent, market.directory), offer.free_in());
        let candidate = Candidate { agent, free_in: free_in + unseen, work: offer.cost - free_in, queued };
        // Among equals, the shorter queue wins, and then the agent that has gone longest without work.
        let last_award = market.directory.peer(agent).map_or(0, |peer| peer.last_award());
        match if offer.is_safe() { Some(offer.cost) } else { market.settings.policy.bid(&candidate) } {
            Some(mut bid) => {
                if market.settings.policy.plans() {
                    let late = urgency::lateness(mission, offer.cost + unseen, market.now);
                    bid += urgency::surcharge(mission, auction, agent, late);
                }
                ranked.push((((bid * 1000.0).round() as i64, queued, last_award), agent.clone(), offer.cost + unseen))
            }
            None => passed_over.push(agent.clone()),
        }
    }
    if let Some(auction) = &mut mission.auction {
        for agent in passed_over {
            auction.take_answer(agent, Err(Refusal::busy("is passed over by the allocation policy")));
        }
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    ranked.into_iter().map(|(_, agent, cost)| (agent, cost)).collect()
}

/// Awards `lots`, in order.
pub(super) fn award(mission: &mut Mission, agent: &Name, lots: Vec<usize>, price: Price, market: &mut Market<'_>) {
    let simulated = mission.auction.as_ref().and_then(|auction| auction.bid_of(agent)).is_some_and(|bid| bid.simulated);
    // Anybody could have written what comes on the open topic, so an agent lets that replace nothing.
    let may_replace = lots.iter().any(|&lot| mission.lots[lot].agent.is_some());
    mission.auction.iter_mut().for_each(|auction| auction.is_idle = false);
    for &lot in &lots {
        mission.apply(lot, Change::Withdrawn);
        mission.lot(lot).simulated =
            simulated || market.directory.peer(agent).is_some_and(|it| it.pretends(mission, lot));
        mission.lot(lot).agent = Some(agent.clone());
    }
    let (head, Some(auction)) = (&mission.head, mission.auction.as_ref().filter(|_| !mission.dry_run)) else { return };
    let newest = auction.offers.values().filter_map(|offer| Some(offer.bid.as_ref()?.stamp)).max().unwrap_or(0);
    let stamp = *mission.status.stamp.get_or_insert_with(|| market.counters.stamp_after(newest));
    let first_switch = urgency::first_switch(mission, auction, market.directory);
    let describe = |&index: &usize| {
        let (lot, state, outline) = (&mission.split.lots[index], &mission.lots[index], &mission.outline);
        AwardedLot {
            lot: lot.node as u32,
            path: head.tree.path(lot.node),
            task: lot.tree(&head.tree).to_value(0).to_string(),
            order: state.order,
            round: state.round,
            planned: state.planned.filter(|_| mission.lots.len() > 1).map_or(0.0, |[start, _]| start),
            settled: mission.settled(index),
            carries: outline.carries(index, lot.group),
            passes: outline.is_awaited(index, lot.group),
            locked: outline.locker_of(&head.tree, lot.node).is_some(),
            keeps: urgency::keeps(mission, lot.node, first_switch),
        }
    };
    let contract = auction.bid_of(agent).map(|bid| Contract {
        epoch: market.counters.next(),
        journal: bid.journal.clone(),
        ceiling: price.ceiling,
        age: mission.age.at(market.now).as_secs_f64(),
        priority: head.tree.priority(),
        stamp,
        lead: mission.status.lead.unwrap_or(0),
        lease: market.settings.lease.as_secs_f64(),
        lots: lots.iter().map(describe).collect(),
        waits: mission.lots.len() > 1,
        via: head.via.clone(),
        family: head.family.as_ref().map(crate::family::Family::written),
        number: head.number,
        holds: mission.holds_others_up(),
        tied: auction.offers.get(agent).is_some_and(|offer| offer.is_tied),
    });
    let bytes = contract.iter().flat_map(|it| &it.lots).map(|lot| lot.task.len() + lot.path.len() + 64).sum();
    let epoch = contract.as_ref().map_or(0, |contract| contract.epoch);
    tracing::debug!(mission = %head.id, %agent, epoch, lots = lots.len(), cost = price.cost, "an award is made");
    let motions = lots.iter().flat_map(|&lot| mission.leaves_of(lot)).filter_map(|leaf| head.tree[leaf].motion());
    let exit = motions.filter_map(|motion| motion.end()).last();
    market.directory.note_award(agent, epoch, (price.work, exit), market.now);
    let (agent_uri, requester_uri, uuid) = (agent.to_string(), market.me.name.to_string(), head.id.to_string());
    let award = Award { agent_uri, requester_uri, acceptance: true, uuid, signature: Vec::new(), contract };
    let envelope = envelope(head.id, auction.form_for(agent, may_replace, market.me), Message::Award(award));
    let is_near_limit = bytes > market.uplink.max_packet / 8;
    let oversize = is_near_limit.then(|| market.oversize("award", envelope.payload().len())).flatten();
    if oversize.is_none() {
        market.batch.post(envelope.clone());
    }
    let (sent, lag) = (market.now, market.lag([agent], bytes));
    let repeat = (epoch > 0).then_some(sent + REPEAT_AFTER + lag);
    if let Some(Auction { phase: Phase::Awarding(awards), .. }) = &mut mission.auction {
        let awarded = Awarded { epoch, lots, cost: price.cost, envelope, sent, lag, oversize, repeat };
        let earlier = awards.insert(agent.clone(), awarded);
        debug_assert!(earlier.is_none(), "an agent has two awards of one auction to answer");
    }
}

pub(super) fn end_dry_run(mission: &mut Mission) {
    if mission.dry_run {
        close(mission);
        mission.end = Some((MissionState::Pending, "dry run: nothing was awarded".into()));
    }
}

/// Repeats awards, passes over silent winners, and ends the auction once all have confirmed.
pub(super) fn follow(mission: &mut Mission, market: &mut Market<'_>) {
    let (now, Some(Auction { phase: Phase::Awarding(awards), .. })) = (market.now, &mut mission.auction) else {
        return;
    };
    if awards.is_empty() {
        close(mission);
        if !mission.lots.iter().any(|lot| lot.is_open()) {
            mission.status.waiting.clear();
        } else if mission.status.accepted {
            mission.retry_at = now + mission.back_off(market.settings);
        }
        return;
    }
    for award in awards.values_mut().filter(|award| award.repeat.is_some_and(|due| due <= now)) {
        award.repeat = Some(now + REPEAT_AFTER + award.lag);
        market.batch.post(award.envelope.clone());
    }
    let Some((agent, award)) = awards.iter().find(|(_, award)| now >= award.sent + award.limit()) else { return };
    let (agent, waited) = (agent.clone(), Duration::from_secs(award.limit().as_secs()));
    if let Some(why) = award.oversize.clone() {
        return pass_over(mission, agent, Refusal::unable(format!("cannot be sent the task: {why}")), market);
    }
    if market.directory.missed_by(&agent) {
        mission.auction.iter_mut().for_each(|auction| auction.is_unconfirmed = true);
    }
    pass_over(mission, agent, Refusal::away(format!("did not confirm within {}", time::show(waited))), market);
}

/// Ends the auction of a mission that has ended.
pub(in super::super) fn abandon(mission: &mut Mission, market: &mut Market<'_>) {
    withdraw(mission, market);
    mission.auction = None;
}

/// Takes in an agent's answer to its award. A plain bidder's has an empty receipt.
pub(in super::super) fn confirmation(
    mission: &mut Mission,
    agent: Name,
    takes_it: bool,
    receipt: &Receipt,
    market: &mut Market<'_>,
) {
    let awaited = mission.auction.as_mut().filter(|auction| auction.awaits(&agent, receipt.epoch));
    let Some(Auction { phase: Phase::Awarding(awards), .. }) = awaited else { return };
    let tree = &mission.head.tree;
    let is_locking = !receipt.locks.is_empty() || tree.subtree(0).any(|node| !tree[node].shared_locks.is_empty());
    if takes_it && receipt.epoch > 0 && is_locking && !receipt.claims {
        let refusal = Refusal::unable("would not ask for its shared locks; upgrade it from release 0.1");
        return pass_over(mission, agent, refusal, market);
    }
    let Some(award) = awards.remove(&agent) else { return };
    if !takes_it {
        refused(mission, agent, &award, receipt, market);
    } else if award.epoch > 0 {
        confirmed(mission, &agent, &award, receipt, market);
    } else {
        close(mission);
        mission.lots.iter_mut().for_each(|lot| lot.ran = true);
        mission.end = Some((MissionState::Assigned, format!("{agent} is a plain bidder, and reports nothing more")));
    }
}

fn pass_over(mission: &mut Mission, agent: Name, refusal: Refusal, market: &mut Market<'_>) {
    tracing::debug!(mission = %mission.head.id, %agent, "it is passed over: {}", refusal.reason);
    withdraw(mission, market);
    mission.auction.iter_mut().for_each(|auction| auction.take_answer(agent.clone(), Err(refusal.clone())));
    decide(mission, market);
}

/// Cancels the awards that have no answer yet.
fn withdraw(mission: &mut Mission, market: &mut Market<'_>) {
    let (id, Some(auction)) = (mission.head.id, &mut mission.auction) else { return };
    let Phase::Awarding(awards) = &mut auction.phase else { return };
    for (agent, award) in std::mem::take(awards) {
        market.directory.void_award(&agent, award.epoch);
        let epoch = Some(award.epoch).filter(|epoch| *epoch > 0);
        let cancel = Cancel { agent_uri: agent.to_string(), uuid: id.to_string(), signature: Vec::new(), epoch };
        market.batch.post(envelope(id, auction.form_for(&agent, true, market.me), Message::Cancel(cancel)));
    }
}

fn confirmed(mission: &mut Mission, agent: &Name, award: &Awarded, receipt: &Receipt, market: &mut Market<'_>) {
    let Message::Award(Award { contract: Some(contract), .. }) = &award.envelope.message else { return };
    let life = receipt.tick.map_or(0, |tick| tick.life);
    market.directory.confirm_award(agent, award.epoch, market.counters.last(), market.now);
    // A lot that has ended or been skipped meanwhile is released when its agent reports it.
    for index in award.lots.iter().copied().filter(|&lot| mission.lots[lot].is_open()).collect::<Vec<_>>() {
        let node = mission.split.lots[index].node as u32;
        let locks = receipt.locks.iter().filter(|lock| lock.lot == node).map(|lock| clip(&lock.name));
        let told = Some(if contract.waits { Want::Wait } else { Want::Queue });
        let holder = Holder {
            agent: agent.clone(),
            journal: contract.journal.clone(),
            life,
            epoch: award.epoch,
            lease: market.settings.lease,
            acked: 0,
            once: receipt.once.iter().filter(|name| mission.actions_of(index).any(|it| it == *name)).cloned().collect(),
            locks: locks.take(MAX_LOCKS).collect(),
            doubts: BTreeMap::new(),
            resolutions: BTreeMap::new(),
            news: News { is_ready: receipt.ready.contains(&node), told, ..News::default() },
        };
        mission.apply(index, Change::Confirmed(holder));
    }
    let link = LinkId { agent: agent.clone(), journal: contract.journal.clone(), life };
    mission.notices.push(Notice::Heard { link, tick: receipt.tick });
}

fn refused(mission: &mut Mission, agent: Name, award: &Awarded, receipt: &Receipt, market: &mut Market<'_>) {
    market.directory.void_award(&agent, award.epoch);
    let (is_planned, Some(auction)) = (mission.is_planned(), &mut mission.auction) else { return };
    let new_cost = receipt.cost.filter(|cost| (0.0..1e15).contains(cost));
    // A plan may fail only because time passed while it was made, so its agents get a second one.
    let gets_another =
        |it: &&mut Offer| it.refusals < MAX_REFUSALS && (new_cost.is_some() || (is_planned && it.refusals == 0));
    let Some(offer) = auction.offers.get_mut(&agent).filter(|_| award.epoch > 0).filter(gets_another) else {
        let reason = if receipt.reason.is_empty() { "refused the award" } else { &receipt.reason };
        let flags =
            [(receipt.full, RefusalKind::Full), (receipt.busy, RefusalKind::Busy), (receipt.away, RefusalKind::Away)];
        return pass_over(mission, agent, Refusal::of_flags(reason, flags), market);
    };
    offer.refusals += 1;
    match (new_cost, &mut offer.bid) {
        (Some(cost), Some(bid)) if is_planned => bid.free_in += (cost - award.cost).max(0.0),
        (Some(cost), Some(bid)) => {
            bid.free_in = (bid.free_in + cost - offer.cost).max(0.0);
            bid.seen = award.epoch;
            offer.cost = cost;
        }
        _ => {}
    }
    withdraw(mission, market);
    decide(mission, market);
}
