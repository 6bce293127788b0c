//! One reading's past, and what each observer sees in it.

use super::statistics::{Comparison, DAY, HOUR, Spread, Usual, between, mean, means, noticeable, quantile, round};
use super::{Chain, Reading};
use crate::settings::Watch;
use agent_tk::knowledge::Summary;
use jiff::{Timestamp, ToSpan, Zoned};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How many days back the same time of day is looked at, and how many of them it takes to judge: a week, so that
/// the first weekend is no anomaly.
const LOOK_BACK: i64 = 28;
const LEAST_DAYS: usize = 7;

/// True is 1, and false is 0.
pub(super) fn as_number(value: &serde_json::Value) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(f64::from))
}

pub(super) struct Series {
    pub reading: Reading,
    /// Times and values.
    pub samples: Vec<(i64, f64)>,
    pub hours: Vec<Summary>,
    pub days: Vec<Summary>,
}

/// The time of an observation, and the same time by the local clock on the days before.
pub(super) struct Moment {
    now: Zoned,
    earlier: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sign {
    Limit,
    Anomaly,
    Change,
    Silent,
    Trend,
    Pattern,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub at: Timestamp,
    pub kind: Sign,
    pub sensor: String,
    pub quantity: String,
    pub room: Option<String>,
    pub value: f64,
    pub rising: bool,
    /// The furthest watch that a `Limit` has crossed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound: Option<f64>,
    pub text: String,
}

impl Moment {
    pub fn new(now: Zoned) -> Self {
        let earlier = (1..=LOOK_BACK).filter_map(|days| now.checked_sub(days.days()).ok());
        Self { earlier: earlier.map(|it| it.timestamp().as_second()).collect(), now }
    }

    fn second(&self) -> i64 {
        self.now.timestamp().as_second()
    }
}

impl Series {
    /// The stretches of time that the chain shows to a model.
    pub fn windows(&self, chain: Chain, moment: &Moment) -> BTreeMap<&'static str, Spread> {
        let now = moment.second();
        let [hours, days] =
            [&self.hours, &self.days].map(|all| move |back: i64| Spread::of(between(all, now - back * DAY, now + 1)));
        let windows = match chain {
            Chain::FiveMinutes => vec![("last_hour", Spread::of_values(&self.sampled(now - HOUR, now)))],
            Chain::Hourly => vec![("last_24_hours", hours(1)), ("last_7_days", hours(7))],
            Chain::Monthly => vec![("last_30_days", days(30)), ("last_year", days(365))],
            _ => vec![("last_24_hours", hours(1)), ("last_7_days", days(7)), ("last_30_days", days(30))],
        };
        windows.into_iter().filter_map(|(name, spread)| Some((name, spread?.rounded()))).collect()
    }

    pub fn examine(&self, chain: Chain, moment: &Moment, watches: &[Watch]) -> Option<Finding> {
        let (kind, value, rising, text) = match chain {
            Chain::FiveMinutes => self
                .silence(moment)
                .or_else(|| self.limit(watches))
                .or_else(|| self.level(moment))
                .or_else(|| self.jump(moment)),
            Chain::Hourly => self.hour(moment),
            Chain::Daily => self.day(moment),
            Chain::Weekly => self.trend(moment, 7, 28),
            Chain::Monthly => self.trend(moment, 30, 90),
            Chain::Insights => self.pattern(moment),
            Chain::Experiments => None,
        }?;
        let Reading { sensor, quantity, room, .. } = self.reading.clone();
        let text = format!("{sensor} {quantity} {text}");
        let bound = self.crossed(value, watches).filter(|_| kind == Sign::Limit).map(|(bound, _)| bound);
        Some(Finding {
            at: moment.now.timestamp(),
            kind,
            sensor,
            quantity,
            room,
            value: round(value),
            rising,
            bound,
            text,
        })
    }

    fn sampled(&self, after: i64, until: i64) -> Vec<f64> {
        self.samples.iter().filter(|(at, _)| (after + 1..=until).contains(at)).map(|(_, value)| *value).collect()
    }

    /// The hour that holds the time `ago`, and those on either side, on earlier days.
    fn same_time(&self, moment: &Moment, ago: i64) -> Option<Vec<&Summary>> {
        let days =
            moment.earlier.iter().map(|time| between(&self.hours, time - ago - 2 * HOUR + 1, time - ago + HOUR + 1));
        let days: Vec<&[Summary]> = days.filter(|hours| !hours.is_empty()).collect();
        (days.len() >= LEAST_DAYS).then(|| days.into_iter().flatten().collect())
    }

    fn noticeable(&self, moment: &Moment) -> f64 {
        let (now, past) = (moment.second(), if self.hours.is_empty() { &self.days } else { &self.hours });
        noticeable(&self.reading.unit, between(past, now - LOOK_BACK * DAY, now - DAY))
    }

    fn shown(&self, value: f64) -> String {
        format!("{} {}", round(value), self.reading.unit).trim_end().into()
    }

    fn outside(&self, moment: &Moment, value: f64, usual: Usual, [what, when]: [&str; 2]) -> Seen {
        let rising = usual.excludes(value, self.noticeable(moment))?;
        let text = format!(
            "{what} {}; {when} it is usually {} to {}",
            self.shown(value),
            round(usual.low),
            self.shown(usual.high)
        );
        Some((Sign::Anomaly, value, rising, text))
    }

    fn silence(&self, moment: &Moment) -> Seen {
        let (cause, (at, last)) = self.reading.stale.as_ref().zip(self.samples.last())?;
        (moment.second() - at > HOUR)
            .then(|| (Sign::Silent, *last, false, format!("has had no value for over an hour: {cause}")))
    }

    fn limit(&self, watches: &[Watch]) -> Seen {
        let value = as_number(&self.reading.value)?;
        let (bound, rising) = self.crossed(value, watches)?;
        let word = if rising { "above" } else { "below" };
        Some((Sign::Limit, value, rising, format!("is {}, {word} {}", self.shown(value), self.shown(bound))))
    }

    /// The furthest bound that `value` has crossed, and whether it is above that.
    fn crossed(&self, value: f64, watches: &[Watch]) -> Option<(f64, bool)> {
        let reading = &self.reading;
        let applies = |it: &&Watch| {
            it.quantity.eq_ignore_ascii_case(&reading.quantity)
                && it.sensor.as_ref().is_none_or(|it| reading.answers_to(it))
        };
        let above = watches.iter().filter(applies).filter_map(|it| it.above).filter(|it| value > *it).reduce(f64::max);
        let below = watches.iter().filter(applies).filter_map(|it| it.below).filter(|it| value < *it).reduce(f64::min);
        above.map(|bound| (bound, true)).or(below.map(|bound| (bound, false)))
    }

    /// The median of five minutes, so that one bad sample among several is no event.
    fn current(&self, moment: &Moment) -> Option<f64> {
        quantile(self.sampled(moment.second() - 300, moment.second()), 0.5)
    }

    fn level(&self, moment: &Moment) -> Seen {
        let usual = Usual::of(self.same_time(moment, 0)?.into_iter().map(|it| (it.min, it.max)))?;
        self.outside(moment, self.current(moment)?, usual, ["is", "at this time of day"])
    }

    /// A move in half an hour of twice what a whole hour brings at its liveliest, at any time of day.
    fn jump(&self, moment: &Moment) -> Seen {
        let (now, value) = (moment.second(), self.current(moment)?);
        let change = value - quantile(self.sampled(now - 2100, now - 1500), 0.5)?;
        let past = self.same_time(moment, 0).map(|_| between(&self.hours, now - LOOK_BACK * DAY, now - 2 * HOUR))?;
        let swing = quantile(past.iter().filter(|it| it.count > 1).map(|it| it.max - it.min).collect(), 0.99)?;
        let text = format!(
            "has {} by {} in half an hour",
            if change > 0.0 { "risen" } else { "fallen" },
            self.shown(change.abs())
        );
        (change.abs() > 2.0 * swing.max(self.noticeable(moment))).then_some((Sign::Change, value, change > 0.0, text))
    }

    fn hour(&self, moment: &Moment) -> Seen {
        let last = between(&self.hours, moment.second() - 2 * HOUR + 1, moment.second() - HOUR + 1).last()?;
        let usual = Usual::of(self.same_time(moment, HOUR)?.into_iter().map(|it| (it.mean, it.mean)))?;
        self.outside(moment, last.mean, usual, ["had an hour's mean of", "at this time of day"])
    }

    fn day(&self, moment: &Moment) -> Seen {
        let now = moment.second();
        let (last, past) = (between(&self.hours, now - DAY, now), between(&self.days, now - 32 * DAY, now - 2 * DAY));
        let usual =
            Usual::of(past.iter().map(|it| (it.mean, it.mean))).filter(|_| past.len() >= 7 && last.len() >= 18)?;
        self.outside(moment, mean(&means(last))?, usual, ["had a day's mean of", "over a day"])
    }

    fn trend(&self, moment: &Moment, recent: i64, earlier: i64) -> Seen {
        let today = moment.second() - moment.second().rem_euclid(DAY);
        let days = |from: i64, to: i64| means(between(&self.days, today - from * DAY, today - to * DAY));
        let found = Comparison::of(&days(recent + earlier, recent), &days(recent, 0))?;
        let text = format!(
            "has a mean of {} over {recent} days, against {} before",
            self.shown(found.after),
            self.shown(found.before)
        );
        let is_clear = found.beyond_chance && found.difference.abs() > self.noticeable(moment);
        is_clear.then_some((Sign::Trend, found.after, found.difference > 0.0, text))
    }

    /// An hour of the day that is well above the day's mean on three days of four.
    fn pattern(&self, moment: &Moment) -> Seen {
        let mut excess = vec![Vec::new(); 24];
        for start in &moment.earlier {
            let day = between(&self.hours, *start, start + DAY);
            let Some(level) = mean(&means(day)).filter(|_| day.len() >= 18) else { continue };
            for hour in day {
                let local = moment.now.time_zone().to_datetime(Timestamp::from_second(hour.at as i64).ok()?);
                excess[local.hour() as usize].push(hour.mean - level);
            }
        }
        let sure = excess.into_iter().enumerate().filter(|(_, days)| days.len() >= 7);
        let (hour, least) =
            sure.filter_map(|(hour, days)| Some((hour, quantile(days, 0.25)?))).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let text =
            format!("peaks around {hour:02}:00, on most days {} or more above the day's mean", self.shown(least));
        (least > self.noticeable(moment)).then_some((Sign::Pattern, least, true, text))
    }
}

/// The kind of a finding, its value, whether it is high or low, and its words.
type Seen = Option<(Sign, f64, bool, String)>;
