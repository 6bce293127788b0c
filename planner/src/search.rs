//! The search: insert every job, make room for any that did not fit, then ruin and recreate under annealing.

use crate::insertion::{Inserter, Prices};
use crate::model::{Model, Unit};
use crate::progress::{TOLERANCE, distance};
use crate::ruin::Ruin;
use crate::schedule::Schedule;
use crate::{Infeasible, Objective, Plan, Problem, obstacle};
use fastrand::Rng;

pub(crate) fn tune(_index: usize, value: f64) -> f64 {
    value
}

/// A greater effort counts as this.
const MAX_EFFORT: f64 = 1000.0;

/// The best plan found that keeps every rule.
pub fn plan(problem: &Problem) -> Result<Plan, Infeasible> {
    let model = Model::new(problem)?;
    let seats = model.seat_exclusive_groups()?;
    let mut empty = Schedule::new(&model);
    empty.retime()?;
    let effort = if problem.effort > 0.0 { problem.effort.min(MAX_EFFORT) } else { 0.0 };

    let mut search = Search::new(empty.clone());
    let mut absent = search.construct(|_, _| true);
    if !absent.is_empty() && model.exclusive {
        // Choosing freely, one exclusive group may have taken the only worker that another can use.
        let mut seated = Search::new(empty);
        let left =
            seated.construct(|job, worker| !model.is_exclusive(job) || seats[worker] == Some(problem.jobs[job].group));
        if left.len() < absent.len() {
            (search, absent) = (seated, left);
        }
    }
    search.make_room(absent, effort.max(1.0))?;
    Ok(search.improve(effort))
}

/// How long a phase may run: a number of rounds, which ends small problems, and of steps, which ends large ones.
struct Budget {
    rounds: f64,
    steps: f64,
    round: f64,
    first_step: u64,
}

impl Budget {
    fn new(schedule: &Schedule, effort: f64) -> Self {
        let jobs = schedule.model.units.len() as f64;
        let (rounds, steps) = (10.0 * jobs + 0.3 * jobs * jobs * jobs, 1.5e6 * jobs.clamp(200.0, 1600.0));
        Self { rounds: rounds * effort, steps: steps * effort, round: 0.0, first_step: schedule.steps }
    }

    /// Starts a round, if there is one left, and returns the share of the budget that is spent.
    fn next(&mut self, schedule: &Schedule) -> Option<f64> {
        let (round, steps) = (self.round, (schedule.steps - self.first_step) as f64);
        self.round += 1.0;
        (round < self.rounds && steps < self.steps).then(|| (round / self.rounds).max(steps / self.steps))
    }
}

struct Search<'a> {
    model: &'a Model<'a>,
    /// The schedule that a round changes, and the one that it goes back to.
    trial: Schedule<'a>,
    kept: Schedule<'a>,
    inserter: Inserter,
    ruin: Ruin,
    rng: Rng,
}

impl<'a> Search<'a> {
    fn new(empty: Schedule<'a>) -> Self {
        let (model, problem) = (empty.model, empty.model.problem);
        let mut rng = Rng::with_seed(problem.seed);
        let inserter = Inserter::new(Prices::greedy(problem.objective, 0.0), rng.fork());
        Self { model, kept: empty.clone(), trial: empty, inserter, ruin: Ruin::new(model, rng.fork()), rng }
    }

    /// Inserts every unit, the hardest first, and returns those that did not fit.
    fn construct(&mut self, allowed: impl Fn(usize, usize) -> bool) -> Vec<Unit> {
        let mut units: Vec<Unit> = self.model.all_units().collect();
        sort_by(&mut units, |job| -self.size(job));
        sort_by(&mut units, |job| self.due(job));
        units.retain(|&unit| {
            self.inserter.prices.target = self.trial.makespan();
            !self.inserter.insert(&mut self.trial, unit, |worker| allowed(unit.first, worker))
        });
        self.trial.copy_changes(&mut self.kept, true);
        units
    }

    /// The seconds of a job, of the chain after it, and of the way to it from where a worker starts.
    fn size(&self, job: usize) -> f64 {
        let (problem, worker) = (self.model.problem, self.model.group(job).able[0] as usize);
        let journey = match (problem.jobs[job].places, &problem.workers[worker].vehicle) {
            (Some((entry, _)), Some(vehicle)) if !self.model.coupled => {
                distance(&vehicle.start, &entry) * vehicle.seconds_per_metre(problem.jobs[job].pace)
            }
            _ => 0.0,
        };
        journey + self.model.nodes[job].shortest + self.kept.ties[job].tail
    }

    fn due(&self, job: usize) -> f64 {
        self.model.problem.jobs[job].latest_start(self.kept.ties[job].due, 0.0, self.model.nodes[job].shortest)
    }

    /// Puts units in one of several orders, since each mends a ruin differently.
    fn arrange(&mut self, units: &mut [Unit]) {
        self.rng.shuffle(units);
        match self.rng.u32(..10) {
            0..3 => sort_by(units, |job| -self.size(job)),
            3 => sort_by(units, |job| self.size(job)),
            4 => sort_by(units, |job| self.due(job)),
            5 if self.model.coupled => units.sort_by_key(|unit| unit.first),
            _ => {}
        }
    }

    fn blink(&mut self) -> f32 {
        let small = (2.0 / self.model.units.len() as f32).min(0.4);
        if self.rng.bool() { small.max(0.01) } else { 0.01 }
    }

    /// Ruins and recreates until no unit is left out. A unit weighs more for each round that it is out, so the hard
    /// ones get in at the cost of easy ones.
    fn make_room(&mut self, mut absent: Vec<Unit>, effort: f64) -> Result<(), Infeasible> {
        if absent.is_empty() {
            return Ok(());
        }
        let mut budget = Budget::new(&self.trial, effort);
        let mut weights = vec![1_u64; self.model.units.len()];
        let mut fullest = (self.kept.clone(), absent.clone());
        let mut units = Vec::new();
        while !absent.is_empty() {
            if budget.next(&self.trial).is_none() {
                return Err(obstacle::blame(fullest.0, &fullest.1));
            }
            let tried = absent.len().min(4);
            for index in 0..tried {
                let other = self.rng.usize(index..absent.len());
                absent.swap(index, other);
            }
            let seed = if self.rng.bool() { absent[0].first } else { self.rng.usize(..weights.len()) };
            self.ruin.around(&mut self.trial, seed);
            let mut keep = self.trial.retime().is_ok();
            if keep {
                units.clone_from(&self.ruin.removed);
                units.extend(&absent[..tried]);
                self.arrange(&mut units);
                if self.rng.bool() {
                    units.sort_by_key(|unit| std::cmp::Reverse(weights[unit.first]));
                }
                // Short routes leave the most room.
                let chain = if self.rng.bool() { 1e-3 } else { self.rng.f64() };
                self.inserter.prices = Prices { metre: 0.0, busy: 1.0, chain, overrun: 0.0, target: 0.0 };
                self.inserter.blink = self.blink();
                units.retain(|&unit| !self.inserter.insert(&mut self.trial, unit, |_| true));
                let weight = |units: &[Unit]| units.iter().map(|unit| weights[unit.first]).sum::<u64>();
                keep = units.len() < tried || weight(&units) <= weight(&absent[..tried]);
            }
            self.trial.copy_changes(&mut self.kept, keep);
            if keep {
                absent.splice(..tried, units.drain(..));
            }
            absent.iter().for_each(|unit| weights[unit.first] += 1);
            self.trial.steps += absent.len() as u64;
            if absent.len() < fullest.1.len() {
                self.trial.steps += 4 * weights.len() as u64;
                fullest = (self.kept.clone(), absent.clone());
            }
        }
        Ok(())
    }

    /// Anneals from a complete schedule, and returns the best plan seen.
    fn improve(&mut self, effort: f64) -> Plan {
        let (problem, jobs) = (self.model.problem, self.model.units.len());
        let (mut best, mut best_rank) = (self.kept.to_plan(), self.kept.rank());
        let mut budget = Budget::new(&self.trial, effort);
        let mut units = Vec::new();
        while let Some(spent) = budget.next(&self.trial) {
            let prices = self.prices(best.cost, spent);
            let (hot, cold) =
                if self.model.coupled { (tune(6, 1.0), tune(7, 0.1)) } else { (tune(6, 1.0), tune(7, 0.02)) };
            let temperature = self.scale() * hot * (cold / hot).powf(spent);
            let threshold = self.energy(&self.kept, &prices) - temperature * (1.0 - self.rng.f64()).ln();

            let seed = self.seed();
            self.ruin.around(&mut self.trial, seed);
            units.clone_from(&self.ruin.removed);
            self.arrange(&mut units);
            self.inserter.prices = prices;
            if jobs < 30 && self.rng.bool() {
                self.inserter.prices =
                    Prices::greedy(problem.objective, best.cost * self.rng.f64().mul_add(0.5, 0.6).min(1.0));
            }
            self.inserter.blink = self.blink();
            let complete = self.trial.retime().is_ok()
                && units.iter().all(|&unit| self.inserter.insert(&mut self.trial, unit, |_| true));
            if complete && is_better(self.trial.rank(), best_rank) {
                (best, best_rank) = (self.trial.to_plan(), self.trial.rank());
                self.trial.steps += jobs as u64;
            }
            let keep = complete && self.energy(&self.trial, &prices) <= threshold;
            self.trial.steps += 100 + 2 * problem.workers.len() as u64;
            self.trial.copy_changes(&mut self.kept, keep);
        }
        best
    }

    fn prices(&self, best: f64, spent: f64) -> Prices {
        let _ = spent;
        match self.model.problem.objective {
            Objective::Distance => Prices::greedy(Objective::Distance, 0.0),
            Objective::Makespan if self.model.coupled => Prices {
                metre: 1e-6,
                busy: 1.0,
                chain: tune(8, 0.1),
                overrun: tune(9, 3.0),
                target: best * tune(10, 0.98),
            },
            Objective::Makespan => {
                Prices { metre: 1e-6, busy: 1.0, chain: 1e-4, overrun: tune(9, 3.0), target: best * tune(10, 0.99) }
            }
        }
    }

    /// What annealing keeps small. The makespan alone would hide a gain on any route but the longest.
    fn energy(&self, schedule: &Schedule, prices: &Prices) -> f64 {
        let overrun = |time: f64| prices.overrun * (time - prices.target).max(0.0);
        let ends = schedule.routes.iter().map(|route| &route.end);
        let sum: f64 = ends.map(|end| prices.metre * end.metres + prices.busy * end.busy + overrun(end.time)).sum();
        sum + (prices.chain + tune(11, 1.0) * prices.overrun) * schedule.makespan()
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
        if self.model.problem.objective == Objective::Distance || self.rng.f64() >= tune(12, 0.3) {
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

fn sort_by(units: &mut [Unit], key: impl Fn(usize) -> f64) {
    units.sort_by(|a, b| key(a.first).total_cmp(&key(b.first)));
}

fn is_better(rank: [f64; 3], other: [f64; 3]) -> bool {
    rank.iter().zip(other).find(|(a, b)| (*a - b).abs() > TOLERANCE).is_some_and(|(a, b)| *a < b)
}
