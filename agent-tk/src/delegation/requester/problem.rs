//! Turns the offers for a split mission into the planner's problem.

use super::Desk;
use super::auction::Auction;
use super::mission::{Mission, Stage};
use crate::Name;
use crate::decision::places;
use crate::delegation::from_wire;
use crate::tst::internal::{Binding, Kind, Minimize, time};
use crate::tst::{Errand, Point, Speed};
use agent_tk_planner::{self as planner, Problem};
use agent_tk_proto::wire::{Bid, Travel};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// What the indexes of a problem stand for.
pub(super) struct Sheet {
    pub workers: Vec<Name>,
    pub jobs: Vec<usize>,
    /// When the problem was made.
    pub made: Duration,
    /// Why some lots are not in it.
    pub left_out: Option<String>,
}

impl Desk {
    /// For each group with a past or a present outside this auction: its agent, and whether it must stay there even
    /// if that means waiting. It must if some of it is held, or has done something that cannot be repeated.
    fn anchors(mission: &Mission, auction: &Auction) -> BTreeMap<usize, (Name, bool)> {
        let mut anchors = BTreeMap::new();
        for (index, (lot, state)) in mission.split.lots.iter().zip(&mission.lots).enumerate() {
            let on_offer = auction.covers(index) && matches!(state.stage, Stage::Open | Stage::Reserved);
            if let Some(agent) = state.agent.as_ref().filter(|_| !on_offer && (state.ran || state.holder.is_some())) {
                let firm = state.holder.is_some()
                    || mission.traces.range(lot.nodes(&mission.head.tree)).any(|(_, it)| !it.ran.is_empty() || it.done);
                let anchor = anchors.entry(lot.group).or_insert((agent.clone(), firm));
                if firm || !anchor.1 {
                    *anchor = (agent.clone(), firm);
                }
            }
        }
        anchors
    }

    pub fn problem(&self, mission: &Mission, auction: &Auction, now: Duration) -> (Problem, Sheet) {
        let (tree, split, age) = (&mission.head.tree, &mission.split, mission.age.at(now).as_secs_f64());
        let bids: Vec<(&Name, &Bid)> =
            auction.bidders.iter().filter_map(|(name, bidder)| Some((name, bidder.bid.as_ref()?))).collect();
        let anchors = Self::anchors(mission, auction);
        let is_alias = |group: usize| matches!(split.groups[group], Binding::Alias(_));
        let required = |group: usize| {
            let anchor = anchors.get(&group).filter(|(agent, firm)| *firm || auction.bidders.contains_key(agent));
            self.required_agent(mission, group).or(anchor.map(|(agent, _)| agent.to_string()))
        };
        let required: Vec<Option<String>> = (0..split.groups.len()).map(required).collect();
        let aliased: Vec<(usize, &str)> = required
            .iter()
            .enumerate()
            .filter(|(group, _)| is_alias(*group))
            .filter_map(|(group, it)| Some((group, it.as_deref()?)))
            .collect();
        let allowed = |group: usize, agent: &str| match &required[group] {
            Some(required) => required == agent,
            None => !is_alias(group) || aliased.iter().all(|(_, taken)| *taken != agent),
        };
        // A loop brings back the lots that have had their round, and they go to the same agent as the rest.
        let looped = |lot: &usize| {
            let mut above = tree.lineage(split.lots[*lot].node).skip(1);
            !auction.covers(*lot) && above.any(|node| matches!(tree[node].kind, Kind::Repeat(_) | Kind::Retry { .. }))
        };
        let returning: Vec<usize> = (0..split.lots.len()).filter(looped).collect();
        let allowed = |group: usize, agent: &str| {
            let may_do = |lot: &usize| self.directory.peers.get(agent).is_none_or(|peer| peer.may_do(mission, *lot));
            allowed(group, agent) && returning.iter().filter(|lot| split.lots[**lot].group == group).all(may_do)
        };
        let work = |column: usize, group: usize| -> Vec<Option<planner::Work>> {
            let offered = |(name, bid): &(&Name, &Bid)| {
                bid.lots
                    .get(column)
                    .filter(|lot| lot.refusal.is_empty() && allowed(group, name))
                    .map(|lot| planner::Work { seconds: lot.seconds, metres: lot.metres })
            };
            bids.iter().map(offered).collect()
        };
        let movable = |(_, lot): &(usize, &usize)| {
            matches!(mission.lots[**lot].stage, Stage::Open | Stage::Reserved) && !mission.is_return(**lot)
        };
        let rows: Vec<_> = auction
            .lots
            .iter()
            .enumerate()
            .filter(movable)
            .map(|(column, &lot)| (column, lot, work(column, split.lots[lot].group)))
            .collect();

        let (mut takers, mut stuck, mut left_out) = (BTreeMap::new(), BTreeSet::new(), None);
        for (column, lot, work) in &rows {
            let group = split.lots[*lot].group;
            let able: &mut Vec<bool> = takers.entry(group).or_insert_with(|| vec![true; bids.len()]);
            able.iter_mut().zip(work).for_each(|(able, work)| *able &= work.is_some());
            if !able.contains(&true)
                && stuck.insert(group)
                && (mission.lots[*lot].stage == Stage::Open || mission.run.is_none())
            {
                left_out
                    .get_or_insert_with(|| self.no_taker(mission, auction, *lot, *column, required[group].as_deref()));
            }
        }
        let rows: Vec<_> = rows.into_iter().filter(|(_, lot, _)| !stuck.contains(&split.lots[*lot].group)).collect();
        let jobs: Vec<usize> = rows.iter().map(|(_, lot, _)| *lot).collect();
        let job_of = |lot: usize| jobs.binary_search(&lot).ok();
        let indexes = |lots: Vec<usize>| lots.into_iter().filter_map(job_of).collect();
        let from_now = |time: Option<Duration>| time.map_or(f64::INFINITY, |time| time.as_secs_f64() - age);
        let goal = mission.head.goal.as_ref();
        let worker = |(name, bid): &(&Name, &Bid)| planner::Worker {
            free_at: bid.free_in + self.burden(name, &auction.bidders[*name]).0 + auction.lead.as_secs_f64(),
            vehicle: bid
                .travel
                .as_ref()
                .and_then(|travel| vehicle(travel, mission.status.homes.get(*name).copied().flatten())),
        };
        let problem = Problem {
            workers: bids.iter().map(worker).collect(),
            exclusive: (0..split.groups.len()).map(|group| is_alias(group) && required[group].is_none()).collect(),
            order: split
                .order(tree, |lot| job_of(lot).is_some())
                .into_iter()
                .map(|(first, then)| (indexes(first), indexes(then)))
                .collect(),
            objective: if goal.is_some_and(|goal| goal.minimize == Minimize::Distance) {
                planner::Objective::Distance
            } else {
                planner::Objective::Makespan
            },
            homeward: goal.filter(|goal| goal.returns).map(|goal| planner::Homeward {
                pace: pace(goal.speed()),
                deadline: from_now(tree[0].limits.deadline),
            }),
            jobs: rows.into_iter().map(|(_, lot, work)| job(mission, lot, work, age)).collect(),
            seed: self.settings.seed,
            effort: self.settings.effort,
        };
        (
            problem,
            Sheet { workers: bids.into_iter().map(|(name, _)| name.clone()).collect(), jobs, made: now, left_out },
        )
    }

    fn no_taker(
        &self,
        mission: &Mission,
        auction: &Auction,
        lot: usize,
        column: usize,
        required: Option<&str>,
    ) -> String {
        let what = mission.describe(lot);
        let of_bidders = auction
            .bidders
            .iter()
            .filter_map(|(name, bidder)| Some((name, &bidder.bid.as_ref()?.lots.get(column)?.refusal)));
        let reasons = of_bidders.chain(auction.declines.iter().map(|(name, refusal)| (name, &refusal.reason)));
        let reasons = reasons.filter(|(name, _)| required.is_none_or(|required| ***name == *required));
        let (mute, reasons): (Vec<_>, Vec<_>) = reasons.partition(|(_, reason)| reason.is_empty());
        let listed =
            reasons.iter().take(3).map(|(name, reason)| format!("{name}: {reason}")).collect::<Vec<_>>().join("; ");
        match required {
            _ if !mute.is_empty() => format!("no one agent can do {what} together with the rest of its `execunit`"),
            Some(name) if reasons.is_empty() && self.directory.peers.contains_key(name) => {
                format!("{what} must go to {name}, which is offline")
            }
            Some(name) if reasons.is_empty() => format!("{what} is pinned to {name}, but no agent has that name"),
            _ => format!("no agent can take {what} ({listed})"),
        }
    }
}

fn job(mission: &Mission, lot: usize, work: Vec<Option<planner::Work>>, age: f64) -> planner::Job {
    let (tree, split) = (&mission.head.tree, &mission.split);
    let (node, motions) = (split.lots[lot].node, || mission.leaves_of(lot).filter_map(|leaf| tree[leaf].motion()));
    let not_before = |time: Option<Duration>| time.map_or(0.0, |time| (time.as_secs_f64() - age).max(0.0));
    let not_after = |time: Option<Duration>| time.map_or(f64::INFINITY, |time| time.as_secs_f64() - age);
    let opens = tree
        .lineage(node)
        .take_while(|&above| split.lots_under(tree, above).start == lot && mission.lots[lot].round == 0);
    let stay = mission
        .leaves_of(lot)
        .next()
        .and_then(|leaf| tree[leaf].motion())
        .map(|motion| motion.stay)
        .unwrap_or_default();
    let load = |errand: &Errand| match errand {
        Errand::PickUp(_, load) => *load,
        Errand::DropOff(_, load) => -load,
        _ => 0.0,
    };
    planner::Job {
        group: split.lots[lot].group,
        places: places(tree, node)
            .filter(|_| !split.lots[lot].condition_only)
            .map(|(entry, exit)| (entry.cartesian(), exit.cartesian())),
        pace: pace(motions().next().map_or(Speed::STANDARD, |motion| motion.speed)),
        start: (
            not_before(tree.lineage(node).filter_map(|above| tree[above].limits.earliest).max()),
            not_after(opens.filter_map(|above| tree[above].limits.latest).min()),
        ),
        window: (not_before(stay.earliest), not_after(stay.latest)),
        deadline: not_after(tree[node].limits.deadline),
        load: motions().map(|motion| load(&motion.errand)).sum(),
        work,
    }
}

fn pace(speed: Speed) -> planner::Pace {
    planner::Pace { share: speed.share, cap: speed.limit }
}

/// The planner's model of a vehicle, if the offer's figures make one.
fn vehicle(travel: &Travel, home: Option<Point>) -> Option<planner::Vehicle> {
    let (start, positive) = (from_wire(travel.position.as_ref()?)?, |number: &f64| number.is_finite() && *number > 0.0);
    let energy = travel.range.filter(positive).map(|range| planner::Energy {
        range,
        left: if travel.battery > 0.0 { range * travel.battery.min(1.0) } else { 0.0 },
        chargers: travel.chargers.iter().take(64).filter_map(from_wire).map(|charger| charger.cartesian()).collect(),
        charge_time: time::seconds(travel.charge_time).as_secs_f64(),
    });
    let capacity = travel.capacity.filter(|capacity| capacity.is_finite()).unwrap_or(f64::INFINITY);
    let max_speed = Some(travel.max_speed).filter(positive)?;
    Some(planner::Vehicle {
        start: start.cartesian(),
        home: home.unwrap_or(start).cartesian(),
        max_speed,
        capacity,
        energy,
    })
}
