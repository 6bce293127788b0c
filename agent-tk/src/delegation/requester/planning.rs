//! Turns the offers for a split mission into a planning problem, and the plan into awards.

use super::auction::{Auction, Phase};
use super::awarding::is_clear_gain;
use super::mission::{Mission, Stage};
use super::{Desk, Requester};
use crate::Name;
use crate::decision::places;
use crate::delegation::{Batch, Finding, Job, from_wire};
use crate::tst::{Area, Binding, Errand, Minimize, Point, Speed, time};
use agent_tk_planner as planner;
use agent_tk_proto::wire::{Bid, Ending, Travel};
use planner::{Infeasible, Obstacle, Plan, Problem};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use uuid::Uuid;

/// How often an auction plans again after a refusal.
const MAX_ATTEMPTS: u32 = 6;

/// What the indexes of a problem stand for.
pub(super) struct Sheet {
    workers: Vec<Name>,
    jobs: Vec<usize>,
    /// When the problem was made.
    made: Duration,
    /// Why some lots are not in it.
    left_out: Option<String>,
}

impl Desk {
    pub fn plan(&mut self, mission: &mut Mission, batch: &mut Batch, now: Duration) {
        if mission.has_searches() && !mission.status.searches_cut {
            return self.cut_searches(mission, batch, now);
        }
        let Some(auction) =
            mission.auction.as_ref().filter(|auction| !auction.bidders.is_empty() && auction.attempts < MAX_ATTEMPTS)
        else {
            return self.fail_auction(mission, None, batch, now);
        };
        let (problem, sheet) = self.problem(mission, auction, now);
        let reserved = |lot: &usize| mission.lots[*lot].stage == Stage::Reserved;
        let nothing_to_gain = sheet.left_out.is_some() && sheet.jobs.iter().all(reserved);
        if nothing_to_gain || (sheet.left_out.is_some() && mission.run.is_none()) {
            return self.fail_auction(mission, sheet.left_out, batch, now);
        }
        // Work that is all in place moves only for a clear gain, so the planner also costs it as it stands.
        let as_is = (mission.run.is_some() && auction.attempts == 0 && auction.lots.iter().all(reserved)).then(|| {
            let mut routes = vec![Vec::new(); sheet.workers.len()];
            for (job, &lot) in sheet.jobs.iter().enumerate() {
                let worker = sheet.workers.iter().position(|name| Some(name) == mission.lots[lot].agent.as_ref());
                worker.into_iter().for_each(|worker| routes[worker].push(job));
            }
            routes.iter_mut().for_each(|route| route.sort_by_key(|&job| mission.lots[sheet.jobs[job]].order));
            routes
        });
        let (id, call) = (mission.head.id, self.next_number());
        batch.work(Job::new(false, move || {
            let as_is = as_is.map(|routes| planner::evaluate(&problem, &routes).map_or(0.0, |plan| plan.cost));
            Finding::Planned { mission: id, call, plan: planner::plan(&problem), as_is }
        }));
        if let Some(auction) = &mut mission.auction {
            (auction.call, auction.attempts, auction.phase) = (call, auction.attempts + 1, Phase::Planning(sheet));
        }
    }

    /// Cuts each search in proportion to how fast its bidders cover ground, and calls again for the pieces.
    fn cut_searches(&mut self, mission: &mut Mission, batch: &mut Batch, now: Duration) {
        let (tree, Some(goal), Some(auction)) = (&mission.head.tree, &mission.head.goal, &mission.auction) else {
            return;
        };
        let is_search = |(_, lot): &(usize, &usize)| tree[mission.split.lots[**lot].node].name == "search-area";
        let mut columns = auction.lots.iter().enumerate().filter(is_search).map(|(column, _)| column);
        let cut = goal.with_searches_cut(tree, |area| {
            let column = columns.next();
            let able = |bid: &&Bid| {
                column
                    .and_then(|column| bid.lots.get(column))
                    .is_some_and(|lot| lot.refusal.is_empty() || lot.refusal.contains("range"))
            };
            let travels = auction
                .bidders
                .values()
                .filter_map(|bidder| bidder.bid.as_ref())
                .filter(able)
                .filter_map(|bid| bid.travel.as_ref());
            shares(area, travels.collect(), goal.speed(), goal.minimize)
        });
        if auction.bidders.is_empty() {
            return self.fail_auction(mission, None, batch, now);
        }
        match cut {
            Ok(tree) => {
                mission.status.searches_cut = true;
                mission.replace_tree(tree, now);
                self.open_auction(mission, batch, now);
            }
            Err(invalid) => self.fail_auction(mission, Some(invalid.to_string()), batch, now),
        }
    }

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

    fn problem(&self, mission: &Mission, auction: &Auction, now: Duration) -> (Problem, Sheet) {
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

    fn award_plan(
        &mut self,
        mission: &mut Mission,
        sheet: &Sheet,
        mut plan: Plan,
        batch: &mut Batch,
        now: Duration,
    ) -> Result<(), String> {
        let made = mission.age.at(sheet.made).as_secs_f64();
        // Lots keep their places unless all the unstarted ones are planned together.
        let whole = mission.auction.as_ref().is_some_and(|it| {
            (0..mission.lots.len()).all(|lot| it.covers(lot) || mission.lots[lot].stage != Stage::Reserved)
        });
        let mut turns: Vec<(usize, usize)> =
            plan.routes.iter().flat_map(|route| route.iter().copied().enumerate()).collect();
        turns.sort_by(|a, b| plan.times[a.1].0.total_cmp(&plan.times[b.1].0).then(a.cmp(b)));
        for (_, job) in turns {
            let order = mission.status.next_order;
            let lot = mission.lot(sheet.jobs[job]);
            (lot.order, lot.planned) =
                (if whole { order } else { lot.order }, Some([made + plan.times[job].0, made + plan.times[job].1]));
            mission.status.next_order = order.saturating_add(1);
        }
        let starts: Vec<f64> =
            plan.routes.iter().map(|route| route.first().map_or(0.0, |&job| plan.times[job].0)).collect();
        let ends: Vec<f64> =
            plan.routes.iter().map(|route| route.last().map_or(0.0, |&job| plan.times[job].1)).collect();
        for route in &mut plan.routes {
            *route = route
                .iter()
                .map(|&job| sheet.jobs[job])
                .filter(|&lot| matches!(mission.lots[lot].stage, Stage::Open | Stage::Reserved))
                .collect();
        }
        self.add_returns(mission, sheet, &mut plan.routes, now)?;
        let first_try =
            mission.auction.as_ref().is_some_and(|auction| auction.attempts == 1 && auction.bidders.len() > 1);
        for (worker, route) in plan.routes.into_iter().enumerate().filter(|(_, route)| !route.is_empty()) {
            let finish = plan.finishes[worker];
            for &lot in route.iter().filter(|&&lot| mission.is_return(lot)).collect::<Vec<_>>() {
                (mission.lot(lot).order, mission.lot(lot).planned) =
                    (u32::MAX, Some([made + ends[worker], made + finish]));
            }
            let ceiling = (first_try && finish > 0.0).then_some(finish * 1.25 + 1.0);
            self.award(mission, &sheet.workers[worker], route, (finish - starts[worker], finish, ceiling), batch, now);
        }
        Ok(())
    }

    /// Ends the route of each agent that a returning goal has used with a journey home, and waives the others.
    fn add_returns(
        &mut self,
        mission: &mut Mission,
        sheet: &Sheet,
        routes: &mut [Vec<usize>],
        now: Duration,
    ) -> Result<(), String> {
        let Some(goal) = mission.head.goal.clone().filter(|goal| goal.returns) else { return Ok(()) };
        let unstarted =
            |lot: &usize| mission.is_return(*lot) && matches!(mission.lots[*lot].stage, Stage::Open | Stage::Reserved);
        let owner = |lot: usize| self.required_agent(mission, mission.split.lots[lot].group).map(|name| (name, lot));
        let mut spare: BTreeMap<String, usize> = (0..mission.lots.len()).filter(unstarted).filter_map(owner).collect();
        let mut new = Vec::new();
        for (agent, route) in sheet.workers.iter().zip(routes) {
            let has_left = mission.lots.iter().any(|lot| lot.ran && lot.agent.as_ref() == Some(agent));
            if route.is_empty() && !has_left {
                continue;
            } else if let Some(lot) = spare.remove(&**agent) {
                route.extend((!route.is_empty() || mission.lots[lot].stage == Stage::Open).then_some(lot));
            } else if !route.is_empty() {
                let bid = mission.auction.as_ref().and_then(|auction| auction.bidders.get(agent)?.bid.as_ref());
                let start = bid.and_then(|bid| from_wire(bid.travel.as_ref()?.position.as_ref()?));
                route.push(mission.lots.len() + new.len());
                new.push((&**agent, *mission.status.homes.entry(agent.clone()).or_insert(start)));
            }
        }
        if !new.is_empty() {
            mission
                .replace_tree(goal.with_returns(&mission.head.tree, &new).map_err(|invalid| invalid.to_string())?, now);
        }
        for (agent, lot) in spare {
            if mission.lots[lot].stage == Stage::Open || sheet.workers.iter().any(|worker| **worker == *agent) {
                self.waive(mission, lot, now);
            }
        }
        Ok(())
    }

    fn waive(&mut self, mission: &mut Mission, lot: usize, now: Duration) {
        self.vacate(mission, lot);
        (mission.lot(lot).waived, mission.lot(lot).stage) = (true, Stage::Over);
        if mission.lots[lot].enabled {
            self.conclude(mission, lot, Ending::Succeeded, String::new(), now);
        }
    }

    /// A mission does not wait for a lost or drained agent just to send it home.
    pub fn waive_stranded_returns(&mut self, mission: &mut Mission, now: Duration) {
        for lot in 0..mission.lots.len() {
            let state = &mission.lots[lot];
            let stranded = || state.agent.as_ref().is_none_or(|agent| !self.directory.is_available(agent, now));
            if state.stage == Stage::Open && mission.run.is_some() && mission.is_return(lot) && stranded() {
                self.waive(mission, lot, now);
            }
        }
    }
}

impl Requester {
    pub fn planned(
        &mut self,
        id: Uuid,
        call: u64,
        plan: Result<Plan, Infeasible>,
        as_is: Option<f64>,
        batch: &mut Batch,
        now: Duration,
    ) {
        let (desk, Some(mission)) = (&mut self.desk, self.missions.get_mut(&id)) else { return };
        let Some(auction) =
            mission.auction.as_mut().filter(|it| it.call == call && matches!(it.phase, Phase::Planning(_)))
        else {
            return;
        };
        let Phase::Planning(sheet) = std::mem::replace(&mut auction.phase, Phase::Awarding(BTreeMap::new())) else {
            return;
        };
        auction.lead = now.saturating_sub(sheet.made) * 2 + Duration::from_millis(100);
        desk.touched.insert(id);
        let awarded = match plan {
            _ if as_is.is_some_and(|as_is| plan.as_ref().map_or(true, |plan| !is_clear_gain(as_is, plan.cost))) => {
                return;
            }
            Ok(plan) => desk.award_plan(mission, &sheet, plan, batch, now),
            Err(infeasible) => Err(explain(mission, &sheet, infeasible)),
        };
        match awarded {
            Ok(()) => {
                if let Some(why) = sheet.left_out {
                    mission.status.waiting = format!("waiting for an agent: {why}");
                }
                desk.end_dry_run(mission);
            }
            Err(why) => desk.fail_auction(mission, Some(why), batch, now),
        }
    }
}

fn explain(mission: &Mission, sheet: &Sheet, Infeasible { job, obstacle }: Infeasible) -> String {
    let Some(&lot) = sheet.jobs.get(job) else { return "no plan was found".into() };
    let (what, tree, node) = (mission.describe(lot), &mission.head.tree, mission.split.lots[lot].node);
    let at = |limit: Option<Duration>| limit.map(|limit| format!(" at {}", time::show(limit))).unwrap_or_default();
    let window = tree.leaves(node).next().and_then(|leaf| tree[leaf].motion()?.stay.latest);
    match (obstacle, &mission.split.groups[mission.split.lots[lot].group]) {
        (Obstacle::Exclusive, Binding::Alias(alias)) => {
            format!(
                "the alias {alias} of {what} has no agent left: each alias needs its own, and {} offered",
                sheet.workers.len()
            )
        }
        (Obstacle::Latest, _) => {
            format!("no plan starts {what} by its `latest`{}", at(window.or(tree[node].limits.latest)))
        }
        (Obstacle::Deadline, _) => {
            format!("no plan that includes {what} meets the deadline{}", at(tree[node].limits.deadline))
        }
        (Obstacle::Capacity, _) => format!("no agent has the capacity for {what}"),
        (Obstacle::Range, _) => format!("no agent has the range for {what} together with the rest"),
        _ => format!("no one agent can do {what} together with the rest of its `execunit`"),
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
    match speed {
        Speed::Share(share) => planner::Pace { share, cap: f64::INFINITY },
        Speed::AtMost(cap) => planner::Pace { share: 1.0, cap },
    }
}

/// The planner's model of a vehicle, if the offer's figures make one.
fn vehicle(travel: &Travel, home: Option<Point>) -> Option<planner::Vehicle> {
    let (start, positive) = (from_wire(travel.position.as_ref()?)?, |number: &f64| number.is_finite() && *number > 0.0);
    let energy = travel.range.filter(positive).map(|range| planner::Energy {
        range,
        left: range * travel.battery.min(1.0).max(0.0),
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

/// The pieces of an area for these vehicles. None is narrower than a lane, so a small area goes to the fastest few.
fn shares(area: &Area, mut travels: Vec<&Travel>, speed: Speed, minimize: Minimize) -> Vec<Area> {
    let rate = |travel: &Travel| speed.on(travel.max_speed) * travel.sweep_width;
    travels.retain(|travel| rate(travel).is_finite() && rate(travel) > 0.0);
    travels.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
    travels.truncate(if minimize == Minimize::Distance { 1 } else { 64 });
    let side = area.square_metres().sqrt();
    while travels.len() > 1
        && travels
            .last()
            .is_some_and(|last| side * rate(last) / travels.iter().map(|it| rate(it)).sum::<f64>() < last.sweep_width)
    {
        travels.pop();
    }
    let pieces: Vec<Area> = if travels.len() > 1 {
        area.cut(&travels.into_iter().map(rate).collect::<Vec<_>>()).concat()
    } else {
        Vec::new()
    };
    if pieces.is_empty() { vec![area.clone()] } else { pieces }
}
