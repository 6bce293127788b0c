//! When a schedule is due, on a clock that may be unset, jump, or stand still while the agent is down.
//!
//! Times of day follow the wall clock. Delays and intervals follow the monotonic clock while the process lives, and
//! the wall clock across a restart.

use super::cron::Cron;
use super::{Missed, NOTES, Schedule, Scheduled, When, cancel, records};
use crate::reactor::initiate;
use agent_tk::Uuid;
use agent_tk::knowledge::{Event, Transaction};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A clock that is before 2020 has not been set, as on a Pi that has just booted.
pub const CLOCK_IS_SET: Timestamp = Timestamp::constant(1_577_836_800, 0);
/// A run that is later than this is missed.
const PUNCTUAL: SignedDuration = SignedDuration::from_secs(60);
/// A clock that goes back further than this was wrong before, and what ran by it does not count.
const CORRECTION: SignedDuration = SignedDuration::from_hours(3);
/// The two clocks may part by this much before a stored time is corrected.
const DRIFT: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    wall: Timestamp,
    /// Names the process, for which `uptime` counts.
    boot: Uuid,
    uptime: SignedDuration,
}

impl Clock {
    pub fn now() -> Self {
        static START: LazyLock<(Uuid, Instant)> = LazyLock::new(|| (Uuid::new_v4(), Instant::now()));
        Self { wall: Timestamp::now(), boot: START.0, uptime: signed(START.1.elapsed()) }
    }

    fn is_set(self) -> bool {
        self.wall >= CLOCK_IS_SET
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub entry: Scheduled,
    /// When the next run was worked out.
    set: Clock,
}

impl Record {
    pub fn first(schedule: Schedule, clock: Clock) -> Result<Self, String> {
        let next = first_run(&schedule, clock.wall)?;
        match &schedule.when {
            When::At(_) if !clock.is_set() => Err("this machine's clock has not been set".into()),
            When::At(at) if next < clock.wall => Err(format!("{at} has already passed")),
            _ => Ok(Self { entry: Scheduled { schedule, next }, set: clock }),
        }
    }

    pub fn save(&self, network: &mut Transaction<'_>) {
        network.set_note(&format!("{NOTES}{}", self.entry.schedule.name), serde_json::to_value(self).ok());
    }

    /// The next run by `clock`, or `None` while that clock cannot tell.
    fn due(&self, clock: Clock) -> Option<Timestamp> {
        let (Scheduled { schedule, next }, set) = (&self.entry, self.set);
        match schedule.when {
            When::After(_) | When::Every(_) if set.boot == clock.boot => {
                Some(later(clock.wall, next.duration_since(set.wall) - (clock.uptime - set.uptime)))
            }
            When::After(_) if set.is_set() && !clock.is_set() => None,
            When::After(span) | When::Every(span) => Some(later(clock.wall, signed(span)).min(*next)),
            _ if !clock.is_set() => None,
            When::Cron(_) if !set.is_set() || set.wall.duration_since(clock.wall) > CORRECTION => {
                first_run(schedule, clock.wall).ok()
            }
            _ => Some(*next),
        }
    }

    /// The last run that has come by `clock`, of those from `due` on. It is the one that a late run stands for.
    fn latest(&self, due: Timestamp, clock: Clock) -> Timestamp {
        let schedule = &self.entry.schedule;
        match schedule.when {
            _ if due > clock.wall => due,
            When::Every(interval) => self.following(due, clock).map_or(due, |next| later(next, -signed(interval))),
            When::Cron(_) => {
                // By halves, since a long outage may have missed very many. None lies after `high`.
                let (mut last, mut high) = (due, clock.wall);
                while high.duration_since(last) >= PUNCTUAL {
                    let middle = later(last, high.duration_since(last) / 2);
                    match first_run(schedule, middle) {
                        Ok(run) if run <= high => last = run,
                        _ => high = middle,
                    }
                }
                last
            }
            When::At(_) | When::After(_) => due,
        }
    }

    /// The run after the one that was `due`, and after the present.
    fn following(&self, due: Timestamp, clock: Clock) -> Option<Timestamp> {
        match self.entry.schedule.when {
            When::At(_) | When::After(_) => None,
            When::Every(interval) => {
                let into_period = clock.wall.duration_since(due).as_nanos() % interval.as_nanos() as i128;
                Some(later(clock.wall, signed(interval) - SignedDuration::from_nanos(into_period as i64)))
            }
            When::Cron(_) => first_run(&self.entry.schedule, clock.wall).ok(),
        }
    }
}

pub(super) fn first_run(schedule: &Schedule, now: Timestamp) -> Result<Timestamp, String> {
    let unknown = |name| format!("there is no time zone {name:.60?}; write one as Europe/Stockholm or UTC");
    let zone = schedule.time_zone.as_ref().map(|name| TimeZone::get(name.trim()).map_err(|_| unknown(name)));
    let zone = zone.transpose()?.unwrap_or_else(TimeZone::system);
    match &schedule.when {
        When::After(span) | When::Every(span) => Ok(later(now, signed(*span))),
        When::Cron(line) => Cron::parse(line)?.next(now, &zone).ok_or_else(|| format!("{line:.60?} never comes")),
        When::At(text) => moment(text.trim(), now, &zone).ok_or_else(|| {
            format!("`at` is a time such as \"22:00\", \"2030-05-01 22:00\" or \"2030-05-01T20:00Z\", not {text:.60?}")
        }),
    }
}

fn moment(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    if text.contains('-') {
        return text.parse().ok().or_else(|| zone.to_timestamp(text.parse().ok()?).ok());
    }
    let formats = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I %p"];
    let time = formats.iter().find_map(|format| civil::Time::strptime(format, text).ok())?;
    let dates = zone.to_datetime(now).date().series(jiff::Span::new().days(1)).take(3);
    dates.filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok()).find(|moment| *moment > now)
}

fn signed(span: Duration) -> SignedDuration {
    span.try_into().unwrap_or(SignedDuration::MAX)
}

fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

/// The reactor's copy of the schedules.
#[derive(Default)]
pub(crate) struct Timetable(BTreeMap<String, Record>);

impl Timetable {
    pub fn reload(&mut self, network: &Transaction<'_>) {
        self.0 = records(network).map(|record| (record.entry.schedule.name.clone(), record)).collect();
    }

    /// Returns whether a schedule changed.
    pub fn follow(&mut self, network: &Transaction<'_>, events: &[Event]) -> bool {
        let mut changed = false;
        for event in events {
            if let Event::Noted(key) = event
                && let Some(name) = key.strip_prefix(NOTES)
            {
                self.0.remove(name);
                self.0.extend(network.note(key).and_then(|it| Some((name.into(), Record::deserialize(it).ok()?))));
                changed = true;
            }
        }
        changed
    }

    /// Initiates the jobs that are due, in the change that also moves their schedules on, so each runs once.
    /// Those named in `held` wait. Returns the time until the next.
    pub fn run(&mut self, network: &mut Transaction<'_>, clock: Clock, held: &BTreeSet<String>) -> Option<Duration> {
        let (mut ended, mut soonest) = (Vec::new(), None::<Timestamp>);
        let free = self.0.iter_mut().filter(|(name, _)| !held.contains(*name));
        let mut due: Vec<_> = free.filter_map(|(_, record)| Some((record.due(clock)?, record))).collect();
        // After an outage, of an "on" and an "off" the one that would have come last has the last word.
        due.sort_by_cached_key(|(due, record)| record.latest(*due, clock));
        for (due, record) in due {
            let (Schedule { name, job, missed, .. }, is_due) = (&record.entry.schedule, due <= clock.wall);
            if is_due && *missed == Missed::Skip && clock.wall.duration_since(due) > PUNCTUAL {
                tracing::warn!("the schedule {name:?} skips its run of {due:.0}, which was missed");
            } else if is_due && let Err(cause) = network.attempt(|it| initiate(it, job, &format!("schedule {name}"))) {
                tracing::error!("the schedule {name:?} cannot make its run of {due:.0}: {cause}");
            }
            let Some(next) = (if is_due { record.following(due, clock) } else { Some(due) }) else {
                cancel(network, name);
                ended.push(name.clone());
                continue;
            };
            if is_due || next.duration_since(record.entry.next).abs() > DRIFT {
                (record.entry.next, record.set) = (next, clock);
                record.save(network);
            }
            soonest = Some(soonest.map_or(next, |soonest| soonest.min(next)));
        }
        ended.iter().for_each(|name| drop(self.0.remove(name)));
        soonest.map(|next| next.duration_since(clock.wall).unsigned_abs())
    }
}

#[cfg(test)]
#[path = "tests.rs"]
mod tests;
