//! Tabu search on the critical path, for ordered work without journeys.
//!
//! Where jobs wait for each other, every insertion costs a pass over the whole plan. These moves are priced from the
//! times as they stand, so each pass buys the best of all of them.

use crate::budget::Budget;
use crate::progress::{TOLERANCE, within};
use crate::schedule::{Schedule, is_better};
use fastrand::Rng;

/// The price of each second that a move adds to a job's work, since a slower worker uses up room that others need.
const THRIFT: f64 = 0.7;

/// A job, and the worker and position that it has after the move.
type Move = (usize, usize, usize);

/// Moves one critical job at a time in `trial`, and leaves both schedules as the best one seen.
pub(crate) fn shorten<'a>(trial: &mut Schedule<'a>, best: &mut Schedule<'a>, mut budget: Budget, rng: &mut Rng) {
    let jobs = trial.model.units.len();
    // For each job, the round from which it may move again.
    let mut resting = vec![0; jobs];
    let (mut round, mut path) = (0, Vec::new());
    while budget.next(trial).is_some() {
        round += 1;
        critical_path(trial, rng, &mut path);
        let mut choice = Choice { chosen: None, price: f64::INFINITY, steps: 0 };
        let (makespan, record) = (trial.makespan(), best.makespan());
        rng.shuffle(&mut path);
        for &job in &path {
            // A resting job moves only for a new record.
            let limit = if resting[job] > round { record - TOLERANCE } else { f64::INFINITY };
            choice.weigh(trial, job, makespan, limit);
        }
        trial.steps += choice.steps + 50;
        let Some((job, worker, position)) = choice.chosen else { continue };
        resting[job] = round + 2 + rng.usize(..=path.len() * 3 / 2);
        let Some(old) = trial.slot(job) else { continue };
        trial.shift(job, (worker, position));
        if trial.retime().is_err() {
            trial.shift(job, old);
            if trial.retime().is_err() {
                break;
            }
        } else if is_better(trial.rank(), best.rank()) {
            trial.copy_changes(best, true);
        }
    }
    trial.copy_changes(best, false);
}

/// The jobs of one of the chains that end the plan, from last to first.
fn critical_path(schedule: &Schedule, rng: &mut Rng, path: &mut Vec<usize>) {
    let (nodes, makespan) = (&schedule.model.nodes, schedule.makespan());
    let times = |node: usize| match schedule.slot(node) {
        Some((worker, position)) => {
            let at = &schedule.routes[worker].gaps[position + 1].at;
            (at.started, at.time)
        }
        None => (schedule.ties[node].release, schedule.ties[node].release),
    };
    let last = schedule.routes.iter().filter(|route| within(makespan, route.end.time));
    let mut next = last.filter_map(|route| route.jobs.last().copied()).max_by_key(|_| rng.u32(..));
    path.clear();
    while let Some(node) = next {
        let slot = schedule.slot(node);
        path.extend(slot.map(|_| node));
        let queued = slot.and_then(|(worker, position)| schedule.routes[worker].jobs.get(position.checked_sub(1)?));
        let start = times(node).0;
        let causes = nodes[node].before.iter().chain(queued).filter(|&&other| within(start, times(other).1));
        next = causes.max_by_key(|_| rng.u32(..)).copied();
    }
}

struct Choice {
    chosen: Option<Move>,
    price: f64,
    steps: u64,
}

impl Choice {
    /// Prices each move of `job` by the longest chain through the jobs that it disturbs.
    fn weigh(&mut self, schedule: &Schedule, job: usize, makespan: f64, limit: f64) {
        let (model, Some((own, position))) = (schedule.model, schedule.slot(job)) else { return };
        let facts = |job: usize, worker: usize| {
            let (ties, job) = (schedule.ties[job], &model.problem.jobs[job]);
            let seconds = job.work[worker].map_or(0.0, |work| work.seconds);
            (ties.release.max(job.start.0).max(job.window.0), seconds, ties.tail)
        };
        let (release, own_seconds, tail) = facts(job, own);
        let is_free = model.group(job).jobs.len() == 1 && !model.is_exclusive(job);
        for worker in model.group(job).able.iter().map(|&it| it as usize).filter(|&it| is_free || it == own) {
            let (jobs, gaps) = (&schedule.routes[worker].jobs, &schedule.routes[worker].gaps);
            let seconds = facts(job, worker).1;
            let surcharge = THRIFT * (seconds - own_seconds);
            self.steps += 4;
            if release + seconds + tail + surcharge >= self.price {
                continue;
            }
            // Between these gaps the job waits for nothing that waits for it, and the best gap is among them.
            let first = gaps[1..].partition_point(|gap| gap.at.time <= release);
            let last = gaps[..jobs.len()].partition_point(|gap| gap.ahead.tail > tail);
            let through = |before: f64, after: f64| before.max(release) + seconds + after.max(tail);
            self.steps += 8 + 2 * first.abs_diff(last) as u64;
            let mut offer = |chain: f64, position: usize| {
                // Shuffling the inside of a critical block changes nothing.
                let is_idle = worker == own && (chain - makespan).abs() < TOLERANCE;
                if chain < limit && chain + surcharge < self.price && !is_idle {
                    (self.chosen, self.price) = (Some((job, worker, position)), chain + surcharge);
                }
            };
            if worker != own {
                for (position, gap) in gaps[..=first.max(last)].iter().enumerate().skip(first.min(last)) {
                    offer(through(gap.at.time, gap.ahead.tail), position);
                }
                continue;
            }
            let (mut time, mut chain) = (gaps[position].at.time, 0.0_f64);
            for passed in position + 1..last {
                let (release, seconds, tail) = facts(jobs[passed], own);
                time = time.max(release) + seconds;
                chain = chain.max(time + tail);
                offer(chain.max(through(time, gaps[passed + 1].ahead.tail)), passed);
            }
            let (mut rest, mut chain) = (gaps[position + 1].ahead.tail, 0.0_f64);
            for passed in (first..position).rev() {
                let (release, seconds, tail) = facts(jobs[passed], own);
                rest = rest.max(tail) + seconds;
                chain = chain.max(release + rest);
                offer(chain.max(through(gaps[passed].at.time, rest)), passed);
            }
        }
    }
}
