//! Lengths of time and times of day, as people say them.

use super::words::{Word, after, number, skip, starts};
use jiff::{SignedDuration, Zoned};

const UNITS: [(&str, u64); 4] = [
    ("day|days", 86_400),
    ("hour|hours|hr|hrs|h", 3600),
    ("minute|minutes|min|mins", 60),
    ("second|seconds|sec|secs", 1),
];

/// Hours, minutes and seconds, in the units in which they were said.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Length(pub [u64; 3]);

impl Length {
    pub fn seconds(self) -> u64 {
        self.0[0] * 3600 + self.0[1] * 60 + self.0[2]
    }

    /// Fractions go to the next smaller unit.
    fn add(&mut self, amount: f64, unit: u64) {
        let mut left = (amount * unit as f64).round() as u64;
        for (part, size) in self.0.iter_mut().zip([3600, 60, 1]).filter(|(_, size)| *size <= unit) {
            (*part, left) = (*part + left / size, left % size);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum When {
    In(Length),
    /// With `either_half`, it was not said whether morning or afternoon is meant.
    At {
        hour: i8,
        minute: i8,
        either_half: bool,
        tomorrow: bool,
    },
}

impl When {
    /// The next such moment.
    pub fn after(self, now: &Zoned) -> Option<Zoned> {
        match self {
            Self::In(length) => now.checked_add(SignedDuration::from_secs(length.seconds().try_into().ok()?)).ok(),
            Self::At { hour, minute, either_half, tomorrow } => {
                let days = [now.date(), now.date().tomorrow().ok()?].into_iter().skip(tomorrow.into());
                let hours = if either_half && !tomorrow { [hour % 12, hour % 12 + 12] } else { [hour; 2] };
                let moments = days.flat_map(|day| hours.map(|hour| day.at(hour, minute, 0, 0)));
                moments.filter_map(|it| it.to_zoned(now.time_zone().clone()).ok()).find(|it| it > now)
            }
        }
    }
}

/// The length of time that `words` start with, and the rest.
pub(crate) fn length(mut words: &[Word]) -> Option<(Length, &[Word])> {
    let (mut total, mut last) = (Length::default(), u64::MAX);
    while let Some((amount, rest)) = amount(if last == u64::MAX { words } else { skip(words, "and") }) {
        let unit = UNITS.iter().find_map(|(names, size)| Some((*size, after(rest, names)?)));
        let Some((size, rest)) = unit.filter(|(size, _)| *size < last) else { break };
        let half =
            after(rest, "and a half").filter(|rest| UNITS.iter().all(|(names, _)| starts(rest, names).is_none()));
        total.add(amount + if half.is_some() { 0.5 } else { 0.0 }, size);
        (words, last) = (half.unwrap_or(rest), size);
    }
    (total.seconds() > 0).then_some((total, words))
}

fn amount(words: &[Word]) -> Option<(f64, &[Word])> {
    let shares = [("half|a half|one half", 0.5), ("quarter|a quarter", 0.25), ("three quarters", 0.75)];
    let share = shares.iter().find_map(|(names, share)| Some((*share, after(words, names)?)));
    let (amount, rest) = share.or_else(|| number(words)).or_else(|| Some((1.0, after(words, "a|an")?)))?;
    match after(rest, "and a half|and 1/2|1/2") {
        _ if amount < 0.0 => None,
        _ if amount < 1.0 => Some((amount, skip(rest, "a|an|of a|of an"))),
        Some(rest) => Some((amount + 0.5, rest)),
        None => Some((amount, rest)),
    }
}

/// "In ten minutes" or "at 11:05" at the start of `words`, and the rest.
pub(crate) fn when(words: &[Word]) -> Option<(When, &[Word])> {
    if let Some(rest) = after(words, "in|after") {
        return length(rest).map(|(length, rest)| (When::In(length), skip(rest, "from now")));
    }
    let (early, tonight) = (starts(words, "tomorrow").is_some(), starts(words, "tonight").is_some());
    let rest = after(skip(words, "tomorrow|tonight"), "at")?;
    let (hour, minute, rest) = clock(rest)?;
    let padded = after(skip(words, "tomorrow|tonight"), "at")?.first()?.text.starts_with('0');
    let rest = skip(rest, "o'clock|o clock");
    let twelve =
        (1..=12).contains(&hour) && !padded && starts(skip(words, "tomorrow|tonight"), "at noon|at midday").is_none();
    let morning = after(rest, "am|a m|in the morning");
    let night = after(rest, "at night|tonight").or(tonight.then_some(rest));
    let (hour, either_half, rest) = match (morning, after(rest, "pm|p m|in the afternoon|in the evening"), night) {
        (Some(_), ..) if hour > 12 => return None,
        (Some(rest), ..) => (hour % 12, false, rest),
        (_, Some(rest), _) => (hour % 12 + 12, false, rest),
        (_, _, Some(rest)) => (
            if (5..12).contains(&hour) {
                hour + 12
            } else if hour == 12 {
                0
            } else {
                hour
            },
            false,
            rest,
        ),
        _ => (hour, twelve, rest),
    };
    let tomorrow = early || starts(rest, "tomorrow").is_some();
    Some((When::At { hour, minute, either_half, tomorrow }, skip(rest, "tomorrow")))
}

fn clock(words: &[Word]) -> Option<(i8, i8, &[Word])> {
    let whole = |words| {
        number(words).filter(|(n, _)| n.fract() == 0.0 && (0.0..60.0).contains(n)).map(|(n, rest)| (n as i8, rest))
    };
    let (first, rest) = words.split_first()?;
    let (hour, minute, rest) = match (first.text.as_str(), first.text.split_once([':', '.'])) {
        ("noon" | "midday", _) => (12, 0, rest),
        ("midnight", _) => (0, 0, rest),
        (_, Some((hour, minute))) if minute.len() == 2 => (hour.parse().ok()?, minute.parse().ok()?, rest),
        (_, Some(_)) => return None,
        _ => match (after(words, "half past"), after(words, "quarter past|a quarter past")) {
            (Some(rest), _) => whole(rest).map(|(hour, rest)| (hour, 30, rest))?,
            (_, Some(rest)) => whole(rest).map(|(hour, rest)| (hour, 15, rest))?,
            _ => {
                let (hour, rest) = whole(words)?;
                let (minute, rest) = whole(skip(rest, "oh")).unwrap_or((0, rest));
                (hour, minute, rest)
            }
        },
    };
    ((0..24).contains(&hour) && (0..60).contains(&minute)).then_some((hour, minute, rest))
}

/// Each way to take a time off the start or the end of `words`, with what is left.
pub(crate) fn around(words: &[Word]) -> impl Iterator<Item = (When, &[Word])> {
    let at_end = (1..words.len())
        .filter_map(|at| when(&words[at..]).filter(|(_, rest)| rest.is_empty()).map(|(when, _)| (when, &words[..at])));
    when(words).into_iter().chain(at_end)
}
