//! Shares out a split mission for a policy that does not plan: lot by lot, each to the end of one route.

use crate::Name;
use crate::policy::{Candidate, Policy};
use agent_tk_planner::{self as planner, Infeasible, Obstacle, Place, Plan, Problem};

/// The end of a worker's route so far.
#[derive(Clone, Copy)]
struct Tail {
    free_at: f64,
    place: Option<Place>,
    queued: u32,
    has_exclusive: bool,
}

/// `workers` are the names of the problem's workers, each with the missions that it has already.
pub(super) fn append(problem: &Problem, workers: &[(Name, u32)], policy: &dyn Policy) -> Result<Plan, Infeasible> {
    let tail = |(worker, (_, queued)): (&planner::Worker, &(Name, u32))| Tail {
        free_at: worker.free_at,
        place: worker.vehicle.as_ref().map(|vehicle| vehicle.start),
        queued: *queued,
        has_exclusive: false,
    };
    let mut tails: Vec<Tail> = problem.workers.iter().zip(workers).map(tail).collect();
    let (mut routes, mut owners) = (vec![Vec::new(); tails.len()], vec![None; problem.exclusive.len()]);
    let mut able = vec![vec![true; tails.len()]; owners.len()];
    for job in &problem.jobs {
        able[job.group].iter_mut().zip(&job.work).for_each(|(able, work)| *able &= work.is_some());
    }
    for (index, job) in problem.jobs.iter().enumerate() {
        let (owner, exclusive) = (owners[job.group], problem.exclusive[job.group]);
        let allowed = |worker: &usize| {
            owner.map_or(able[job.group][*worker] && !(exclusive && tails[*worker].has_exclusive), |it| it == *worker)
        };
        let bid = |worker: usize| {
            let Tail { free_at, queued, place, .. } = tails[worker];
            let work = job.seconds_for(problem, worker, place, free_at);
            let bid = policy.bid(&Candidate { agent: &workers[worker].0, free_in: free_at, work, queued });
            (bid.is_none(), bid.unwrap_or(free_at), worker, work)
        };
        let best = (0..tails.len()).filter(allowed).map(bid).min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let obstacle = if exclusive { Obstacle::Exclusive } else { Obstacle::Nobody };
        let (.., worker, work) = best.ok_or(Infeasible { job: index, obstacle })?;
        let tail = &mut tails[worker];
        (tail.free_at, tail.queued) = (tail.free_at + work, tail.queued.saturating_add(1));
        tail.place = tail.place.map(|place| job.places.map_or(place, |(_, exit)| exit));
        tail.has_exclusive |= exclusive;
        owners[job.group] = Some(worker);
        routes[worker].push(index);
    }
    planner::evaluate(problem, &routes)
}
