//! Runs the planner on the offers for a split mission, and turns its plan into awards.

use super::appending::append;
use super::auction::Phase;
use super::awarding::is_clear_gain;
use super::mission::{Mission, Stage, span};
use super::problem::Sheet;
use super::{Desk, Requester};
use crate::Name;
use crate::delegation::{Batch, Finding, Job};
use crate::tst::internal::{Binding, time};
use agent_tk_planner::{self as planner, Infeasible, Obstacle, Plan};
use std::collections::BTreeMap;
use std::time::Duration;
use uuid::Uuid;

/// How often an auction plans again after a refusal.
const MAX_ATTEMPTS: u32 = 6;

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
        let queued = |name: &Name| (name.clone(), self.burden(name, &auction.bidders[name]).1);
        let workers: Vec<_> = sheet.workers.iter().map(queued).collect();
        let (id, call, policy) = (mission.head.id, self.next_number(), self.settings.policy.clone());
        batch.work(Job::new(false, move || {
            let as_is = as_is.map(|routes| planner::evaluate(&problem, &routes).map_or(0.0, |plan| plan.cost));
            let plan = if policy.plans() { planner::plan(&problem) } else { append(&problem, &workers, &*policy) };
            Finding::Planned { mission: id, call, plan, as_is }
        }));
        if let Some(auction) = &mut mission.auction {
            (auction.call, auction.attempts, auction.phase) = (call, auction.attempts + 1, Phase::Planning(sheet));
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
                (if whole { order } else { lot.order }, span(made + plan.times[job].0, made + plan.times[job].1));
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
                    (u32::MAX, span(made + ends[worker], made + finish));
            }
            let ceiling = (first_try && finish > 0.0).then_some(finish * 1.25 + 1.0);
            self.award(mission, &sheet.workers[worker], route, (finish - starts[worker], finish, ceiling), batch, now);
        }
        Ok(())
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
