//! The call, and when it closes.
//!
//! Only the first call for a small mission that is pinned to no known agent is open. Any other is addressed.
//!
//! It closes as soon as everyone invited has answered and there is something to award. The offer window is the
//! fallback, for a silent agent and for a plain bidder that nobody has heard of yet.

use super::{Auction, Audience, Market, Mission, Offer, Phase, SMALL_TASK, envelope, required_agent};
use super::{awarding, eligibility, failure, invitations, planning, returns};
use crate::Name;
use crate::decision::{Refusal, RefusalKind};
use crate::tst::internal::time;
use agent_tk_proto::wire::{Cfp, Terms};
use agent_tk_proto::{Form, Message};
use std::{collections::BTreeMap, time::Duration};

/// The most offers and declines that an auction takes from agents that it has not invited.
const MAX_ANSWERS: usize = 1024;
/// Past this many auctions at once, only what a plain bidder needs goes on the open topics.
const MAX_FOLLOWED: usize = 8;
/// The bytes that a call is allowed for its ids and terms.
const TERMS: usize = 512;

/// Calls for a mission's open lots, and with `replan` for its reserved ones too. It is one of `under_way` auctions.
pub(in super::super) fn open(mission: &mut Mission, under_way: usize, market: &mut Market<'_>) {
    let (now, limit) = (market.now, market.settings.open_auction_limit);
    returns::waive_stranded(mission, market);
    if mission.needs_vetting() {
        super::super::reacting::vet(mission, market.directory);
    }
    let replan = std::mem::take(&mut mission.replan);
    let is_on_offer = |&lot: &usize| mission.lots[lot].is_open() || (replan && mission.lots[lot].is_reserved());
    // An overdue lot fails when its turn comes, and must not spoil the plan for those before it.
    let is_in_time = |&lot: &usize| !mission.is_overdue(lot, mission.age.at(now));
    let mut lots: Vec<usize> = (0..mission.lots.len()).filter(is_on_offer).filter(is_in_time).collect();
    mission.late.alone.retain(|lot| lots.contains(lot));
    match mission.late.alone.pop_first() {
        Some(lot) => lots = vec![lot],
        None => mission.late.is_eager = false,
    }
    if mission.end.is_some() {
        return;
    } else if lots.is_empty() {
        return awarding::end_dry_run(mission);
    }
    let online = market.directory.peers().values().filter(|peer| peer.is_online(now));
    let task = written(mission, &lots);
    // A plain bidder sends no heartbeat, so a name that nobody knows may be one.
    let is_pinned = |&lot: &usize| {
        required_agent(mission, mission.group(lot), market.directory)
            .is_some_and(|it| market.directory.peer(it).is_some())
    };
    let is_first = !mission.status.accepted && !mission.status.searches_cut && !mission.split.reacts;
    let audience = match online.take(limit.saturating_add(1)).count() > limit {
        true => Audience::Likely,
        false if !is_first || task.len() > SMALL_TASK || lots.iter().any(is_pinned) => Audience::Capable,
        false => Audience::Everyone,
    };
    tracing::debug!(mission = %mission.head.id, lots = lots.len(), ?audience, replan, "an auction opens");
    let is_idle = lots.iter().all(|&lot| mission.lots[lot].is_reserved());
    let escapes = task.bytes().filter(|byte| matches!(byte, b'"' | b'\\')).count();
    let oversize = market.oversize("call", task.len() + escapes + 8 * lots.len() + TERMS);
    mission.wait = None;
    let auction = Auction::new(market.counters.next(), lots, audience, task, now);
    mission.auction = Some(Auction { is_idle, is_crowded: under_way > MAX_FOLLOWED, ..auction });
    match oversize {
        Some(why) => failure::conclude(mission, Some(why), market),
        None => drop(invitations::invite(mission, market)),
    }
}

/// The task of a call for `lots`. A tree that reacts is the requester's own, so agents get only those lots of it.
fn written(mission: &Mission, lots: &[usize]) -> String {
    match mission.split.reacts {
        true => mission.split.side_by_side(&mission.head.tree, lots).to_string(),
        false => mission.head.tree.to_value_with_uuids(mission.head.id).to_string(),
    }
}

/// Calls agents, of which `invited` says whether each is waited for. Returns whether there was anyone.
pub(super) fn call(
    mission: &mut Mission,
    invited: BTreeMap<Name, bool>,
    repeat: bool,
    market: &mut Market<'_>,
) -> bool {
    let (anyone, Some(auction)) = (!invited.is_empty(), &mut mission.auction) else { return false };
    let is_awaited = auction.is_open() || anyone;
    let window = if is_awaited {
        market.settings.offer_window + market.lag(invited.keys(), auction.bytes) * 2
    } else {
        Duration::ZERO
    };
    auction.window = window;
    auction.phase =
        Phase::Calling { closes: market.now + window, repeat: Some(market.now + window / 2), is_quiet: false };
    auction.asked.extend(invited.keys().cloned());
    auction.silent = invited;
    send(mission, repeat, market);
    anyone
}

/// Sends the call to those who have yet to answer. A repeat never goes to the open topic: a plain bidder might take it
/// for a second task.
fn send(mission: &mut Mission, repeat: bool, market: &mut Market<'_>) {
    let task = mission.auction.as_mut().and_then(|auction| auction.task.take());
    let (head, Some(auction)) = (&mission.head, &mission.auction) else { return };
    let mut forms: Vec<Form> = match auction.is_open() && !repeat {
        true => vec![Form::Open],
        false => {
            let known = auction.silent.keys().filter(|name| market.directory.peer(name).is_some());
            known.cloned().map(Form::Addressed).collect()
        }
    };
    let Some(last) = forms.pop() else { return };
    let terms = Terms {
        call: auction.call,
        age: mission.age.at(market.now).as_secs_f64(),
        stamp: mission.status.stamp,
        lead: mission.status.lead.unwrap_or(0),
        lots: auction.lots.iter().map(|&lot| mission.split.lots[lot].node as u32).collect(),
        goal: head.goal.is_some(),
        planned: mission.is_planned(),
        via: head.via.clone(),
        family: head.family.as_ref().map(crate::family::Family::written),
        number: head.number,
        site: market.directory.site_digest().into(),
        simulated: head.simulated,
        holds: mission.holds_others_up(),
        backlog: market.keeper.backlog(market.now),
        tied: true,
        crowded: auction.is_crowded,
        paths: Vec::new(),
    };
    let terms = if mission.split.reacts { side_by_side(mission, &auction.lots, terms) } else { terms };
    let call = Cfp {
        uuid: head.id.to_string(),
        requester_uri: market.me.name.to_string(),
        team_uri: head.team.as_ref().map(Name::to_string),
        task_type: "TST".into(),
        task_description: task.unwrap_or_else(|| written(mission, &auction.lots)),
        signature: Vec::new(),
        terms: Some(terms),
    };
    forms.into_iter().for_each(|form| market.batch.post(envelope(head.id, form, Message::Cfp(call.clone()))));
    market.batch.post(envelope(head.id, last, Message::Cfp(call)));
}

/// The terms for a task that has only `lots`, one after another under its root.
fn side_by_side(mission: &Mission, lots: &[usize], terms: Terms) -> Terms {
    let tree = &mission.head.tree;
    let nodes = || lots.iter().map(|&lot| mission.split.lots[lot].nodes(tree));
    Terms {
        lots: nodes().scan(1, |next, nodes| Some(std::mem::replace(next, *next + nodes.len() as u32))).collect(),
        goal: terms.goal && nodes().all(|nodes| nodes.len() == 1),
        paths: nodes().map(|nodes| tree.path(nodes.start)).collect(),
        ..terms
    }
}

/// Takes in an offer or a decline, if it answers the call that is open. A plain bidder names none.
pub(in super::super) fn answer(
    mission: &mut Mission,
    agent: Name,
    call: Option<u64>,
    answer: Result<Offer, Refusal>,
    market: &Market<'_>,
) {
    let is_current =
        |it: &&mut Auction| matches!(it.phase, Phase::Calling { .. }) && call.is_none_or(|call| call == it.call);
    let Some(auction) = mission.auction.as_mut().filter(is_current) else { return };
    if auction.offers.get(&agent).is_some_and(|old| old.is_tied) && answer.as_ref().is_ok_and(|new| !new.is_tied) {
        return;
    }
    let is_invited = auction.silent.remove(&agent).is_some() | auction.lagging.remove(&agent);
    if is_invited || auction.offers.len() + auction.declines.len() < MAX_ANSWERS {
        let answer = answer.and_then(|offer| eligibility::screen(mission, &agent, offer, market.directory));
        mission
            .auction
            .iter_mut()
            .zip([(agent, answer)])
            .for_each(|(auction, (agent, answer))| auction.take_answer(agent, answer));
    }
}

/// Moves a mission's auction on.
pub(in super::super) fn advance(mission: &mut Mission, market: &mut Market<'_>) {
    match mission.auction.as_ref().map(|auction| &auction.phase) {
        Some(Phase::Calling { .. }) => close_if_due(mission, market),
        Some(Phase::Planning { due, .. }) if *due <= market.now => planning::break_down(mission, market),
        Some(Phase::Awarding(_)) => awarding::follow(mission, market),
        _ => {}
    }
}

fn close_if_due(mission: &mut Mission, market: &mut Market<'_>) {
    let (now, Some(auction)) = (market.now, &mut mission.auction) else { return };
    let all_answered = auction.silent.iter().all(|(name, awaited)| !awaited || market.directory.is_offline(name, now));
    // Nobody unknown can answer an addressed call, a team's or a recall, so there is no reason to sit out the window.
    let is_closed_circle =
        (!auction.is_open() || mission.head.team.is_some() || auction.recalls > 0) && auction.silent.is_empty();
    // One stranger's offer suggests more to come.
    let invited = || auction.offers.iter().filter(|(name, _)| auction.asked.contains(*name));
    let is_covered = (0..auction.lots.len()).all(|column| invited().any(|(_, offer)| offer.refusal(column).is_none()));
    let is_able = |refusal: &Refusal| refusal.is_for_now() || refusal.kind == RefusalKind::Overruled;
    let is_decided = is_covered || auction.declines.values().any(is_able) || is_closed_circle;
    let Phase::Calling { closes, repeat, is_quiet } = &mut auction.phase else { return };
    let is_over = now >= *closes;
    if !(is_over || (all_answered && is_decided)) {
        *is_quiet |= all_answered;
        if repeat.take_if(|due| *due <= now).is_some() {
            send(mission, true, market);
        }
        return;
    }
    for name in std::mem::take(&mut auction.silent).into_keys().filter(|name| market.directory.missed_by(name)) {
        let waited = Duration::from_millis(auction.window.as_millis() as u64 / 100 * 100)
            .max(market.settings.offer_window)
            * (auction.recalls + 1);
        let reason =
            if is_over { format!("did not answer within {}", time::show(waited)) } else { "did not answer".into() };
        auction.lagging.insert(name.clone());
        auction.declines.insert(name, Refusal::away(reason));
    }
    awarding::decide(mission, market);
}
