//! Plain statistics on summaries. What is unusual lies well outside what the past has shown.

use agent_tk::knowledge::Summary;
use serde::{Deserialize, Serialize};

pub(super) const HOUR: i64 = 3600;
pub(super) const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

/// The summaries that start from `from` and before `to`.
pub(super) fn between(summaries: &[Summary], from: i64, to: i64) -> &[Summary] {
    let at = |time: i64| summaries.partition_point(|it| (it.at as i64) < time);
    summaries.get(at(from)..at(to)).unwrap_or_default()
}

impl Spread {
    /// Each period weighs the same, however often the sensor spoke in it.
    pub fn of(summaries: &[Summary]) -> Option<Self> {
        let min = summaries.iter().map(|it| it.min).reduce(f64::min)?;
        let max = summaries.iter().map(|it| it.max).reduce(f64::max)?;
        Some(Self { min, mean: mean(&means(summaries))?, max })
    }

    pub fn of_values(values: &[f64]) -> Option<Self> {
        let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
        Some(Self { min: min?, mean: mean(values)?, max: max? })
    }

    pub fn rounded(self) -> Self {
        Self { min: round(self.min), mean: round(self.mean), max: round(self.max) }
    }
}

/// To two decimals, or to three digits if it is small.
pub(crate) fn round(value: f64) -> f64 {
    let text = if value.abs() < 1.0 { format!("{value:.2e}") } else { format!("{value:.2}") };
    text.parse().unwrap_or(value)
}

pub(super) fn means(summaries: &[Summary]) -> Vec<f64> {
    summaries.iter().map(|it| it.mean).collect()
}

pub(super) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().map(|it| it / values.len() as f64).sum())
}

pub(super) fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get((values.len().checked_sub(1)? as f64 * share).round() as usize).copied()
}

/// The least difference that matters to people: by the unit, and at least a tenth of the reading's whole usual range.
pub(super) fn noticeable(unit: &str, past: &[Summary]) -> f64 {
    let by_unit: f64 = match unit {
        "°C" => 0.5,
        "°F" => 1.0,
        "%" | "hPa" => 3.0,
        "lx" => 50.0,
        "ppm" => 100.0,
        _ => f64::EPSILON,
    };
    Usual::of(past.iter().map(|it| (it.min, it.max))).map_or(by_unit, |it| by_unit.max((it.high - it.low) / 10.0))
}

/// The range in which nine of ten past values lay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Usual {
    pub low: f64,
    pub high: f64,
}

impl Usual {
    pub fn of(ranges: impl Iterator<Item = (f64, f64)>) -> Option<Self> {
        let (lows, highs) = ranges.unzip();
        Some(Self { low: quantile(lows, 0.05)?, high: quantile(highs, 0.95)? })
    }

    /// Whether `value` is above the range or below it, if it is outside by more than half the range's width. For
    /// normally distributed values that is 3.3 standard deviations from their mean.
    pub fn excludes(self, value: f64, noticeable: f64) -> Option<bool> {
        let margin = ((self.high - self.low) / 2.0).max(noticeable);
        (value > self.high + margin || value < self.low - margin).then_some(value > self.high)
    }
}

/// Two sets of daily means, compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub before: f64,
    pub after: f64,
    pub difference: f64,
    /// Welch's standard error of the difference.
    pub standard_error: f64,
    pub days_before: usize,
    pub days_after: usize,
    /// Whether the difference passes a two-sided t-test at 5%.
    pub beyond_chance: bool,
}

impl Comparison {
    /// It needs two days on each side.
    pub fn of(before: &[f64], after: &[f64]) -> Option<Self> {
        let moments = |days: &[f64]| {
            let (mean, count) = (mean(days).filter(|_| days.len() > 1)?, days.len() as f64);
            Some((mean, days.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0) / count))
        };
        let ((old, old_error), (new, new_error)) = (moments(before)?, moments(after)?);
        let error = Some((old_error + new_error).sqrt()).filter(|it| it.is_finite())?;
        // Student's t, with the degrees of freedom of the smaller side, which errs towards caution.
        let critical = match before.len().min(after.len()) - 1 {
            few @ 1..=9 => [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26][few - 1],
            10..20 => 2.23,
            _ => 2.09,
        };
        Some(Self {
            before: round(old),
            after: round(new),
            difference: round(new - old),
            standard_error: round(error),
            days_before: before.len(),
            days_after: after.len(),
            beyond_chance: (new - old).abs() > critical * error + old.abs() * 1e-9,
        })
    }
}

#[test]
fn a_comparison_is_welchs() {
    let found = Comparison::of(&[20.0, 21.0, 22.0], &[25.0, 26.0, 27.0]).unwrap();
    assert_eq!((found.difference, found.standard_error, found.beyond_chance), (5.0, 0.816, true));
    assert!(!Comparison::of(&[20.0, 21.0, 22.0], &[22.0, 23.0, 24.0]).unwrap().beyond_chance);
    assert_eq!(Comparison::of(&[20.0], &[25.0, 26.0]), None);
}
