//! Which agents may have a lot, whatever they offer.

use super::super::loads::aboard;
use super::{Auction, Directory, Mission, Offer};
use crate::Name;
use crate::decision::Refusal;
use crate::tst::internal::Binding;
use std::collections::BTreeMap;

/// The agent that a group's `execunit` names, if it names one.
pub(in super::super) fn required_agent<'a>(
    mission: &'a Mission,
    group: usize,
    directory: &Directory,
) -> Option<&'a str> {
    let bids = |name: &str| mission.auction.as_ref().is_some_and(|auction| auction.offers.contains_key(name));
    match &mission.split.groups[group] {
        Binding::Pinned(name) => Some(name),
        Binding::Alias(name) if directory.peer(name).is_some() || bids(name) => Some(name),
        _ => None,
    }
}

/// For each group with a load aboard, its carrier. Nobody else can do the rest of it.
pub(super) fn carriers(mission: &Mission) -> BTreeMap<usize, Name> {
    aboard(mission).into_iter().map(|load| (load.group, load.agent)).collect()
}

/// Strikes from an offer the lots that its agent must not have, and refuses one that is left with none.
///
/// - A drained agent gets only safe states, and the rest of a delivery whose load it carries.
/// - A simulated mission goes only to simulated agents. A simulated agent gets a real mission's lot only if that is
///   pinned to it, or no real agent, online or not, has its actions. The same goes for a real agent's simulated actions.
pub(super) fn screen(
    mission: &Mission,
    agent: &Name,
    mut offer: Offer,
    directory: &Directory,
) -> Result<Offer, Refusal> {
    let is_simulated = offer.bid.as_ref().is_some_and(|bid| bid.simulated);
    let is_drained = directory.is_drained(agent) && !offer.is_safe();
    if mission.head.simulated && !is_simulated {
        return Err(Refusal::misfit("is real, and the mission is simulated"));
    }
    if !offer.bid.as_ref().is_some_and(|bid| bid.heeds_tags) && mission.head.tree.requires_tags() {
        return Err(Refusal::misfit("knows nothing of tags: it is a plain bidder, or of release 0.1"));
    }
    if offer.bid.is_none() && mission.head.tree.asks_people() {
        return Err(Refusal::misfit("is a plain bidder, which cannot ask a person"));
    }
    let pretends = |lot: usize| {
        !mission.head.simulated && (is_simulated || directory.peer(agent).is_some_and(|it| it.pretends(mission, lot)))
    };
    let rival_for = |lot: usize| pretends(lot).then(|| directory.real_agent_for(mission, lot, !is_simulated))?;
    let may_bar = |auction: &&Auction| is_drained || auction.lots.iter().any(|&lot| rival_for(lot).is_some());
    let Some(auction) = mission.auction.as_ref().filter(may_bar) else { return Ok(offer) };
    let carriers = carriers(mission);
    let bar = |lot: usize| {
        let is_carrier = carriers.get(&mission.group(lot)) == Some(agent);
        if is_drained && !is_carrier {
            return Some(Refusal::unable("is drained"));
        }
        let is_bound = is_carrier || required_agent(mission, mission.group(lot), directory).is_some();
        let rival = rival_for(lot).filter(|_| !is_bound)?;
        let reason = format!("is simulated, and a real {rival} has those actions; pin the task to /{agent} to try it");
        Some(if rival == agent { Refusal::away(reason) } else { Refusal::unable(reason) })
    };
    let Some(lots) = offer.bid.as_mut().map(|bid| &mut bid.lots).filter(|lots| !lots.is_empty()) else {
        return auction.lots.iter().find_map(|&lot| bar(lot)).map_or(Ok(offer), Err);
    };
    let mut last = None;
    for (figures, &lot) in lots.iter_mut().zip(&auction.lots).filter(|(figures, _)| figures.is_ok()) {
        if let Some(refusal) = bar(lot) {
            *figures = Err(refusal.clone());
            last = Some(refusal);
        }
    }
    last.filter(|_| lots.iter().all(Result::is_err)).map_or(Ok(offer), Err)
}
