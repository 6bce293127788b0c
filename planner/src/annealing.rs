//! Improves a complete schedule: splices, and ruin and recreate, with changes for the worse ever less often kept.

use crate::budget::Budget;
use crate::insertion::Prices;
use crate::model::Unit;
use crate::schedule::{Schedule, is_better};
use crate::search::Search;
use crate::splice::Splice;
use crate::{Infeasible, Objective};

/// Two figures that fall geometrically, each from its first value to its second.
#[derive(Clone, Copy)]
pub(crate) struct Cooling {
    /// In units of a job's mean cost.
    temperature: (f64, f64),
    /// The share of the best makespan within which routes count as long, and are evened out.
    band: (f64, f64),
}

/// Warm enough throughout for routes to change their shape.
pub(crate) const EXPLORE: Cooling = Cooling { temperature: (2.0, 0.12), band: (0.2, 0.02) };
/// Settles the details, and at last cares for the longest route alone.
pub(crate) const POLISH: Cooling = Cooling { temperature: (0.12, 0.02), band: (0.02, 0.001) };

fn fall((from, to): (f64, f64), spent: f64) -> f64 {
    from * (to / from).powf(spent)
}

impl Search<'_> {
    /// Leaves the best schedule seen.
    pub fn anneal(&mut self, effort: f64, cooling: Cooling) -> Result<(), Infeasible> {
        let (problem, jobs) = (self.model.problem, self.model.units.len());
        let (mut best, mut best_rank) = (self.kept.to_plan(), self.kept.rank());
        let mut budget = Budget::new(&self.trial, effort);
        let mut units = Vec::new();
        while let Some(spent) = budget.next(&self.trial) {
            let prices = self.prices(best.cost, fall(cooling.band, spent));
            let temperature = self.scale() * fall(cooling.temperature, spent);
            let threshold = self.energy(&self.kept, &prices) - temperature * (1.0 - self.rng.f64()).ln();

            let seed = self.seed();
            let spliced = !self.model.coupled && self.rng.f64() < 0.5 && self.splice(seed, &prices, 2.0 * self.scale());
            let mut complete = !spliced || self.trial.retime().is_ok();
            if complete && !(spliced && self.energy(&self.trial, &prices) <= threshold) {
                self.ruin.around(&mut self.trial, seed);
                units.clone_from(&self.ruin.removed);
                self.arrange(&mut units);
                self.inserter.prices = prices;
                if jobs < 30 && self.rng.bool() {
                    self.inserter.prices =
                        Prices::greedy(problem.objective, best.cost * self.rng.f64().mul_add(0.5, 0.6).min(1.0));
                }
                self.inserter.blink = self.blink();
                complete = self.trial.retime().is_ok()
                    && units
                        .iter()
                        .all(|&unit| self.energy(&self.trial, &prices) <= threshold && self.insert_nearby(unit));
            }
            if complete && is_better(self.trial.rank(), best_rank) {
                (best, best_rank) = (self.trial.to_plan(), self.trial.rank());
                self.trial.steps += jobs as u64;
            }
            let keep = complete && self.energy(&self.trial, &prices) <= threshold;
            self.trial.steps += 100 + 2 * problem.workers.len() as u64;
            self.trial.copy_changes(&mut self.kept, keep);
        }
        self.kept = Schedule::new(self.model);
        self.kept.adopt(&best.routes)?;
        self.trial = self.kept.clone();
        Ok(())
    }

    /// Makes the most promising of a few splices next to `seed`, if it seems to cost less than `limit`.
    fn splice(&mut self, seed: usize, prices: &Prices, mut limit: f64) -> bool {
        let (schedule, rng, mut best) = (&mut self.trial, &mut self.rng, None);
        let neighbours = self.ruin.neighbours(self.model, seed);
        let Some((worker, position)) = schedule.slot(seed) else { return false };
        for _ in 0..12 {
            let own = (worker, position + rng.usize(..2));
            let near = neighbours.get(rng.usize(1..16)).and_then(|&job| schedule.slot(job as usize));
            let other = match near.filter(|_| rng.u8(..4) > 0) {
                Some((worker, position)) => (worker, position + rng.usize(..2)),
                None => {
                    let worker = rng.usize(..schedule.routes.len());
                    (worker, rng.usize(..2) * schedule.routes[worker].jobs.len())
                }
            };
            let cuts = if rng.bool() { [own, other] } else { [other, own] };
            let splice = Splice { cuts, reversed: own.0 == other.0 || rng.bool() };
            let is_trivial = own.0 == other.0 && own.1.abs_diff(other.1) < 3;
            let price = if is_trivial { f64::INFINITY } else { splice.estimate(schedule, prices) };
            if price < limit {
                (best, limit) = (Some(splice), price);
            }
        }
        schedule.steps += 100;
        best.is_some_and(|splice| splice.apply(schedule))
    }

    /// In a large problem, tries first the routes that pass near the unit, those without a job, and one more.
    fn insert_nearby(&mut self, unit: Unit) -> bool {
        let schedule = &mut self.trial;
        if self.model.units.len() >= 100 && !self.model.coupled {
            let neighbours = self.ruin.neighbours(self.model, unit.first);
            self.nearby.clear();
            self.nearby.extend(schedule.routes.iter().map(|route| route.jobs.is_empty() || neighbours.is_empty()));
            let slots = neighbours.iter().filter_map(|&job| schedule.slot(job as usize));
            slots.take(12).for_each(|(worker, _)| self.nearby[worker] = true);
            self.nearby[self.rng.usize(..schedule.routes.len())] = true;
            if self.inserter.insert(schedule, unit, |worker| self.nearby[worker]) {
                return true;
            }
        }
        self.inserter.insert(schedule, unit, |_| true)
    }

    /// Routes that are timed alone pay by the square for coming within `band` of the best makespan.
    fn prices(&self, best: f64, band: f64) -> Prices {
        match self.model.problem.objective {
            Objective::Distance => Prices::greedy(Objective::Distance, 0.0),
            Objective::Makespan if self.model.coupled => {
                Prices { metre: 1e-6, busy: 1.0, chain: 0.1, overrun: 3.0, steepness: 0.0, target: best * 0.98 }
            }
            Objective::Makespan => {
                let band = best * band;
                let steepness = if band > 0.0 { 0.5 / band } else { 0.0 };
                Prices { metre: 1e-6, busy: 0.06, chain: 1e-4, overrun: 0.0, steepness, target: best - band }
            }
        }
    }

    /// What annealing keeps small. The makespan alone would hide a gain on any route but the longest.
    fn energy(&self, schedule: &Schedule, prices: &Prices) -> f64 {
        let ends = schedule.routes.iter().map(|route| &route.end);
        let sum: f64 =
            ends.map(|end| prices.metre * end.metres + prices.busy * end.busy + prices.of_overrun(end.time)).sum();
        let urgency = match self.model.problem.objective {
            Objective::Distance => 0.0,
            Objective::Makespan if self.model.coupled => prices.overrun,
            Objective::Makespan => 2.0,
        };
        sum + (prices.chain + urgency) * schedule.makespan()
    }

    /// The size of a typical change in energy.
    fn scale(&self) -> f64 {
        let total = match self.model.problem.objective {
            Objective::Distance => self.kept.metres(),
            Objective::Makespan => self.kept.routes.iter().map(|route| route.end.busy).sum(),
        };
        total / self.model.units.len() as f64
    }

    /// A job to ruin around: often one that holds up the end of the plan.
    fn seed(&mut self) -> usize {
        let (jobs, schedule) = (self.model.units.len(), &self.kept);
        if self.model.problem.objective == Objective::Distance || self.rng.f64() >= 0.3 {
            return self.rng.usize(..jobs);
        }
        let length = |job: usize| {
            let Some((worker, position)) = schedule.slot(job) else { return 0.0 };
            let (route, gaps) = (&schedule.routes[worker], &schedule.routes[worker].gaps);
            if self.model.coupled { gaps[position + 1].at.started + gaps[position].ahead.tail } else { route.end.time }
        };
        (0..8).map(|_| self.rng.usize(..jobs)).max_by(|&a, &b| length(a).total_cmp(&length(b))).unwrap_or(0)
    }
}
