//! One worker doing one job: the only place that knows the rules of time, load and energy.

use crate::{Energy, Job, Obstacle, Pace, Place, Problem, Vehicle, Work, Worker};

/// What rounding may add to a time, a load or a distance.
pub(crate) const TOLERANCE: f64 = 1e-7;

/// Whether `value` keeps an upper bound. What is not a number keeps none.
pub(crate) fn within(value: f64, bound: f64) -> bool {
    value <= bound + TOLERANCE
}

pub(crate) fn distance(a: &Place, b: &Place) -> f64 {
    let (x, y, z) = (a[0] - b[0], a[1] - b[1], a[2] - b[2]);
    (x * x + y * y + z * z).sqrt()
}

impl Vehicle {
    pub(crate) fn seconds_per_metre(&self, pace: Pace) -> f64 {
        1.0 / (self.max_speed * pace.share).min(pace.cap)
    }

    /// An overloaded vehicle can still do what adds nothing to its load.
    pub(crate) fn can_carry(&self, load: f64) -> bool {
        within(load, self.capacity.max(0.0))
    }
}

impl Job {
    /// The work for `worker`, if it can do the job and its figures make sense.
    pub(crate) fn work_of(&self, worker: usize) -> Option<Work> {
        let sound = |figure: f64| (0.0..f64::INFINITY).contains(&figure);
        self.work.get(worker).copied().flatten().filter(|work| sound(work.seconds) && sound(work.metres))
    }

    /// The journey, any wait and the work, for a worker that is at `from` and free at `free_at`. It checks no limit.
    pub fn seconds_for(&self, problem: &Problem, worker: usize, from: Option<Place>, free_at: f64) -> f64 {
        let metres = from.zip(self.places).map_or(0.0, |(from, (entry, _))| distance(&from, &entry));
        let journey =
            problem.workers[worker].vehicle.as_ref().map_or(0.0, |it| metres * it.seconds_per_metre(self.pace));
        let begins = (free_at.max(self.start.0) + journey).max(self.window.0);
        begins - free_at + self.work_of(worker).map_or(0.0, |work| work.seconds)
    }

    /// When the job ends, if it starts at `start` and the journey and the work take so long.
    #[inline]
    pub(crate) fn end(&self, start: f64, journey: f64, work: f64) -> Result<f64, Obstacle> {
        let arrival = start + journey;
        let begin = if arrival < self.window.0 { self.window.0 } else { arrival };
        if !(within(start, self.start.1) && within(begin, self.window.1)) {
            Err(Obstacle::Latest)
        } else if !within(begin + work, self.deadline) {
            Err(Obstacle::Deadline)
        } else {
            Ok(begin + work)
        }
    }

    /// The latest start that keeps the job's bounds and ends it by `due`.
    pub(crate) fn latest_start(&self, due: f64, journey: f64, work: f64) -> f64 {
        self.start.1.min(self.window.1.min(self.deadline.min(due) - work) - journey)
    }
}

/// A worker's state between two jobs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    pub place: Place,
    pub time: f64,
    pub load: f64,
    /// Metres left in the battery; 0 without one.
    pub charge: f64,
    /// Metres covered so far.
    pub metres: f64,
    /// Seconds so far of anything but waiting.
    pub busy: f64,
    /// When the last job started.
    pub started: f64,
    /// The straight distance to the last job's entry, and the seconds of its journey.
    pub approach: (f64, f64),
}

impl Progress {
    pub fn new(worker: &Worker) -> Self {
        let vehicle = worker.vehicle.as_ref();
        Self {
            place: vehicle.map_or([0.0; 3], |vehicle| vehicle.start),
            time: worker.free_at.max(0.0),
            charge: vehicle.and_then(|vehicle| vehicle.energy.as_ref()).map_or(0.0, |energy| energy.left),
            ..Self::default()
        }
    }

    /// Does `job`, which the order between jobs allows from `release`. After an error the state means nothing.
    #[inline(always)]
    pub fn work(&mut self, problem: &Problem, worker: usize, job: usize, release: f64) -> Result<(), Obstacle> {
        let job = &problem.jobs[job];
        let work = job.work_of(worker).ok_or(Obstacle::Nobody)?;
        self.approach = (0.0, 0.0);
        if let Some(vehicle) = &problem.workers[worker].vehicle {
            self.load += job.load;
            if !vehicle.can_carry(self.load) {
                return Err(Obstacle::Capacity);
            }
            if let Some(places) = job.places.or((work.metres > 0.0).then_some((self.place, self.place))) {
                self.travel(vehicle, job.pace, places, work.metres)?;
            }
        }
        self.started = self.time.max(release.max(job.start.0));
        self.time = job.end(self.started, self.approach.1, work.seconds)?;
        self.metres += work.metres;
        self.busy += self.approach.1 + work.seconds;
        Ok(())
    }

    /// Ends a route that has a job.
    pub fn finish(&mut self, problem: &Problem, worker: usize) -> Result<(), Obstacle> {
        self.approach = (0.0, 0.0);
        let Some(homeward) = problem.homeward else { return Ok(()) };
        if let Some(vehicle) = &problem.workers[worker].vehicle {
            self.travel(vehicle, homeward.pace, (vehicle.home, vehicle.home), 0.0)?;
        }
        self.time += self.approach.1;
        self.busy += self.approach.1;
        if within(self.time, homeward.deadline) { Ok(()) } else { Err(Obstacle::Deadline) }
    }

    #[inline(always)]
    fn travel(&mut self, vehicle: &Vehicle, pace: Pace, places: (Place, Place), work: f64) -> Result<(), Obstacle> {
        let straight = distance(&self.place, &places.0);
        let (mut metres, mut charging) = (straight, 0.0);
        if let Some(energy) = &vehicle.energy {
            (metres, charging, self.charge) = energy.journey(self.place, self.charge, straight, places, work)?;
        }
        self.approach = (straight, metres * vehicle.seconds_per_metre(pace) + charging);
        self.metres += metres;
        self.place = places.1;
        Ok(())
    }
}

impl Energy {
    /// The metres to the entry, the seconds spent charging on the way, and the charge left after the work.
    fn journey(
        &self,
        from: Place,
        charge: f64,
        straight: f64,
        (entry, exit): (Place, Place),
        work: f64,
    ) -> Result<(f64, f64, f64), Obstacle> {
        let reserves = || self.chargers.iter().map(|charger| distance(&exit, charger));
        let left = charge - straight - work;
        if within(0.0, left) && (self.chargers.is_empty() || reserves().any(|reserve| within(reserve, left))) {
            return Ok((straight, 0.0, left));
        }
        let reserve = reserves().fold(f64::INFINITY, f64::min);
        let (there, onward) = self
            .chargers
            .iter()
            .map(|charger| (distance(&from, charger), distance(charger, &entry)))
            .filter(|&(there, onward)| within(there, charge) && within(onward + work + reserve, self.range))
            .min_by(|a, b| (a.0 + a.1).total_cmp(&(b.0 + b.1)))
            .ok_or(Obstacle::Range)?;
        let missing = (1.0 - (charge - there) / self.range).max(0.0);
        Ok((there + onward, self.charge_time * missing, self.range - onward - work))
    }
}
