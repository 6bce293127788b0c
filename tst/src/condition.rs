//! Conditions on an agent's facts and its clock, for `if`, `check`, `wait-for` and triggers.

use crate::hours::{self, Hours};
use crate::invalid::{Invalid, Keys, flag, number, word};
use crate::json::Part;
use crate::{Json, time};
use serde_json::Value;
use std::{fmt, time::Duration};

/// Which fact: a subject and a relation, such as `soil` and `moisture`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct FactKey {
    /// What the fact is about.
    pub subject: String,
    /// What it says of the subject.
    pub relation: String,
}

impl FactKey {
    /// The relation of a fact that names none.
    #[doc(hidden)]
    pub const DEFAULT_RELATION: &str = "value";

    /// The key of `subject`'s `relation`.
    pub fn new(subject: impl Into<String>, relation: impl Into<String>) -> Self {
        Self { subject: subject.into(), relation: relation.into() }
    }

    pub(crate) fn read(params: Keys<'_>, invalid: &mut Invalid) -> Option<Self> {
        let relation = params.optional(&["relation"], invalid, word).unwrap_or_else(|| Self::DEFAULT_RELATION.into());
        Some(Self { subject: params.required(&["subject"], invalid, word)?, relation })
    }
}

impl fmt::Display for FactKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.subject, self.relation)
    }
}

/// Comparisons with one fact, all of which must hold, or a test of the clock. With none, the fact must exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    fact: Option<FactKey>,
    /// Boxed, since every node of a tree has room for a condition. `None` is [`Aspect::Value`].
    aspect: Option<Box<Aspect>>,
    tests: Vec<(&'static str, Json)>,
}

/// What a condition looks at.
#[derive(Clone, Debug, PartialEq)]
pub enum Aspect {
    /// Its fact's present value.
    Value,
    /// Whether its reading is stale, or with `false` fresh.
    Stale(bool),
    /// A figure of its fact's values, over this long before now.
    Over(Statistic, Duration),
    /// The clock.
    Clock(Hours),
}

/// How several values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Added up.
    Sum,
    /// Their mean.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl Statistic {
    const ALL: [Self; 4] = [Self::Sum, Self::Mean, Self::Min, Self::Max];
}

pub(crate) const TESTS: [&str; 6] = ["equals", "not-equals", "above", "below", "at-least", "at-most"];
/// The key of each of [`Statistic::ALL`], then `stale`.
pub(crate) const ASPECTS: [&str; 5] = ["sum", "mean", "min", "max", "stale"];
/// Readings are summarised by the hour for a little longer.
const MAX_STRETCH: Duration = Duration::from_secs(90 * 86_400);

impl Condition {
    /// Reads the parameters of a `check`, in which `${` is only text.
    pub fn parse(params: &Value) -> Result<Self, Invalid> {
        let (params, mut invalid) = (Json::from(params), Invalid::default());
        let entries = params.whole().object().map_err(|cause| Invalid::at("", cause))?;
        let condition = Self::read(Keys::of(&entries, ""), &[], &mut invalid);
        invalid.or(condition.unwrap_or_else(Self::stand_in))
    }

    /// The fact that it reads, unless it tests the clock.
    pub fn fact(&self) -> Option<&FactKey> {
        self.fact.as_ref()
    }

    /// What it looks at.
    pub fn aspect(&self) -> &Aspect {
        self.aspect.as_deref().unwrap_or(&Aspect::Value)
    }

    /// Whether it only compares its fact's present value.
    pub fn is_plain(&self) -> bool {
        self.aspect.is_none()
    }

    /// Whether its comparisons hold for `value`. Text is compared in any letter case.
    pub fn holds(&self, value: &Value) -> bool {
        let mut tests = self.tests.iter().map(|(test, written)| (test, written, written.whole().scalar()));
        tests.all(|(test, written, ref other)| match (*test, number(value), number(other)) {
            ("equals" | "not-equals", a, b) => {
                let equal = match (value, other) {
                    // Ids and serial numbers have more digits than a float holds.
                    (Value::String(a), Value::String(b)) => a.to_lowercase() == b.to_lowercase(),
                    (Value::Bool(truth), text @ Value::String(_)) | (text @ Value::String(_), Value::Bool(truth)) => {
                        truth_of(text) == Some(*truth)
                    }
                    _ if value.is_u64() && other.is_u64() => value == other,
                    _ if a.is_ok() && b.is_ok() => a == b,
                    _ => written == value,
                };
                equal == (*test == "equals")
            }
            ("above", Ok(a), Ok(b)) => a > b,
            ("below", Ok(a), Ok(b)) => a < b,
            ("at-least", Ok(a), Ok(b)) => a >= b,
            ("at-most", Ok(a), Ok(b)) => a <= b,
            _ => false,
        })
    }

    /// Whether `other` holds whenever it does. It is tried at and beside each value that either of them names.
    pub fn implies(&self, other: &Self) -> bool {
        let named = Vec::from_iter(self.tests.iter().chain(&other.tests).map(|(_, it)| Value::from(it.clone())));
        let beside = named.iter().filter_map(|it| number(it).ok()).flat_map(|it| [it.next_down(), it.next_up()]);
        let mut values = named.iter().cloned().chain(beside.map(Value::from)).chain([Value::Null]);
        (&self.fact, &self.aspect) == (&other.fact, &other.aspect)
            && values.all(|it| other.holds(&it) || !self.holds(&it))
    }

    /// For an `if` whose condition is not yet known.
    pub(crate) fn stand_in() -> Self {
        Self { fact: None, aspect: None, tests: Vec::new() }
    }

    pub(crate) fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Like [`holds`](Self::holds), but what is no number is neither above nor below one.
    pub(crate) fn judge(&self, value: &Value) -> Result<bool, String> {
        if self.tests.iter().any(|(test, _)| !test.ends_with("equals")) {
            number(value)?;
        }
        Ok(self.holds(value))
    }

    /// Its tests for a message, each after a space.
    pub(crate) fn tests(&self) -> String {
        self.tests.iter().map(|(test, value)| format!(" {test} {}", value.whole().quote())).collect()
    }

    pub(crate) fn read(params: Keys<'_>, other_keys: &[&str], invalid: &mut Invalid) -> Option<Self> {
        let of_a_fact = [&["subject", "relation"], &TESTS[..], &ASPECTS].concat();
        params.only(&[&of_a_fact[..], &hours::KEYS, other_keys].concat(), invalid);
        if let Some((key, _)) = params.entry(&hours::KEYS) {
            if let Some((other, _)) = params.entry(&of_a_fact) {
                let cause = format!("`{key}` tests the clock, and `{other}` a fact; write two conditions");
                invalid.add(&params.pointer_of(key), cause);
            } else if params.entry(&hours::KEYS[..3]).is_none() {
                invalid.add(&params.pointer_of(key), "a time zone goes with `after`, `before` or `days`");
            }
            let aspect = Some(Box::new(Aspect::Clock(Hours::read(params, invalid))));
            return Some(Self { fact: None, aspect, tests: Vec::new() });
        }
        let tests = TESTS.into_iter().filter_map(|test| {
            let read = |value: Part<'_>| {
                if test.ends_with("equals") { Ok(value.into()) } else { number(&value.scalar()).map(Json::of) }
            };
            Some((test, params.optional_part(&[test], invalid, read)?))
        });
        let tests = tests.collect();
        let aspect = read_aspect(params, invalid).map(Box::new);
        Some(Self { fact: Some(FactKey::read(params, invalid)?), aspect, tests })
    }
}

/// Devices say the same of a contact or a switch as `true`, `"true"` or `"ON"`.
fn truth_of(text: &Value) -> Option<bool> {
    let says = |word| text.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case(word));
    flag(text).ok().or(says("on").then_some(true)).or(says("off").then_some(false))
}

fn read_aspect(params: Keys<'_>, invalid: &mut Invalid) -> Option<Aspect> {
    let mut given = ASPECTS.into_iter().enumerate().filter(|(_, key)| params.get(key).is_some());
    let (index, key) = given.next()?;
    if let Some((_, other)) = given.next() {
        invalid.add(&params.pointer_of(other), format!("give either `{key}` or `{other}`; write two conditions"));
    }
    match (Statistic::ALL.get(index), params.entry(&TESTS)) {
        (None, None) => return params.optional(&[key], invalid, flag).map(Aspect::Stale),
        (None, Some((test, _))) => {
            invalid.add(&params.pointer_of(key), format!("give either `stale` or `{test}`; write two conditions"));
        }
        (Some(statistic), Some(_)) => {
            return params.optional(&[key], invalid, stretch).map(|length| Aspect::Over(*statistic, length));
        }
        // `min: 5` is more likely a limit than five seconds.
        (Some(_), None) => invalid.add(
            params.pointer,
            format!("`{key}` is a stretch of time, and needs a comparison beside it, such as `at-least` or `below`"),
        ),
    }
    None
}

fn stretch(value: &Value) -> Result<Duration, String> {
    if number(value).is_ok() {
        return Err(format!("expected a stretch of time with its unit, such as \"24h\", found {value}"));
    }
    let length = Some(time::duration(value)?).filter(|it| !it.is_zero() && *it <= MAX_STRETCH);
    length.ok_or_else(|| "a stretch is longer than 0, and at most 90 days".into())
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fact.iter().try_for_each(|fact| fact.fmt(f))?;
        match self.aspect() {
            Aspect::Value => {}
            Aspect::Stale(is_stale) => f.write_str(if *is_stale { " stale" } else { " not stale" })?,
            Aspect::Over(statistic, length) => {
                write!(f, " {} {}", ASPECTS[*statistic as usize], humantime::format_duration(*length))?;
            }
            Aspect::Clock(hours) => hours.fmt(f)?,
        }
        f.write_str(&self.tests())
    }
}

#[test]
fn a_condition_implies_one_that_is_no_narrower() -> Result<(), Invalid> {
    let of = |subject: &str, test: &str, value: Value| {
        Condition::parse(&serde_json::json!({"subject": subject, test: value}))
    };
    for (test, value, other, its_value, implies) in [
        ("below", 19.into(), "below", 21.into(), true),
        ("below", 21.into(), "below", 19.into(), false),
        ("below", 19.into(), "above", 18.into(), false),
        ("at-most", 19.into(), "below", 19.into(), false),
        ("equals", "Open".into(), "equals", "open".into(), true),
        ("equals", "open".into(), "not-equals", "shut".into(), true),
        ("not-equals", "shut".into(), "equals", "open".into(), false),
    ] {
        let (first, second): (Value, Value) = (value, its_value);
        assert_eq!(of("a", test, first.clone())?.implies(&of("a", other, second.clone())?), implies, "{test} {other}");
        assert!(!of("a", test, first)?.implies(&of("b", other, second)?));
    }
    Ok(())
}
