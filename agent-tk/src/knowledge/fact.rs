//! Facts, and the changes and patterns that name them.

use super::Gauge;
use crate::FactKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names a fact for as long as it exists, whatever its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FactId(pub u64);

/// A subject or a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Term {
    /// A named thing.
    Name(String),
    /// Another fact. Removing that fact removes this one too.
    Fact(FactId),
    /// A number, text or any other JSON. It cannot be a subject.
    Literal(Value),
}

impl Term {
    /// The term as a condition compares it.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Name(name) => name.as_str().into(),
            Self::Fact(id) => id.0.into(),
            Self::Literal(value) => value.clone(),
        }
    }
}

/// A subject, a relation and a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fact {
    /// Its id.
    pub id: FactId,
    /// What it is about.
    pub subject: Term,
    /// What it says of the subject.
    pub relation: String,
    /// The value.
    pub value: Term,
    /// When it was last written, in seconds since 1970.
    pub at: f64,
    /// Its unit and room, if it is a sensor's reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gauge: Option<Gauge>,
    /// Why the reading no longer holds. The value is then the last good one, or null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stale: Option<String>,
}

impl Fact {
    /// A fact that is no reading, for a [`Backend`](super::Backend) to return.
    pub fn new(id: FactId, Statement { subject, relation, value }: Statement, at: f64) -> Self {
        Self { id, subject, relation, value, at, gauge: None, stale: None }
    }

    /// The value, unless it is stale.
    pub fn current(&self) -> Option<Value> {
        self.stale.is_none().then(|| self.value.to_value())
    }

    /// The order in which a query returns facts: by subject, then relation, then age.
    pub fn order(&self, other: &Self) -> std::cmp::Ordering {
        fn key(fact: &Fact) -> (Option<&str>, Option<FactId>, &str, FactId) {
            match &fact.subject {
                Term::Name(name) => (Some(name), None, &fact.relation, fact.id),
                Term::Fact(id) => (None, Some(*id), &fact.relation, fact.id),
                Term::Literal(_) => (None, None, &fact.relation, fact.id),
            }
        }
        key(self).cmp(&key(other))
    }

    /// The key by which conditions read it, if its subject is a name.
    pub fn key(&self) -> Option<FactKey> {
        match &self.subject {
            Term::Name(name) => Some(FactKey::new(name, &self.relation)),
            _ => None,
        }
    }
}

/// A fact that is yet to be written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statement {
    /// What it is about.
    pub subject: Term,
    /// What it says of the subject.
    pub relation: String,
    /// The value.
    pub value: Term,
}

impl Statement {
    /// A statement of any terms.
    pub fn new(subject: Term, relation: impl Into<String>, value: Term) -> Self {
        Self { subject, relation: relation.into(), value }
    }

    /// `key` has this literal value.
    pub fn of(key: &FactKey, value: impl Into<Value>) -> Self {
        Self::new(Term::Name(key.subject.clone()), &key.relation, Term::Literal(value.into()))
    }
}

/// One change in an atomic batch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// Replaces the value of the latest fact with this subject and relation, or adds one.
    Set(Statement),
    /// Adds a fact beside any others with this subject and relation.
    Add(Statement),
    /// Removes a fact, and every fact that points to it.
    Remove(FactId),
    /// Like `Set`, for a sensor's reading: it is summarised by hour and day, and reaches the disk at the next flush.
    /// The time is in seconds since 1970; `None` is now.
    Measure(Statement, Gauge, Option<f64>),
    /// Marks a reading as stale, for this reason, until it is measured again.
    Stale(FactKey, Gauge, String),
}

/// Which facts to find. What is not given matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pattern {
    /// The subject.
    pub subject: Option<Term>,
    /// The relation.
    pub relation: Option<String>,
    /// The value.
    pub value: Option<Term>,
}

impl Pattern {
    /// The facts with this subject and relation.
    pub fn of(key: &FactKey) -> Self {
        Self { subject: Some(Term::Name(key.subject.clone())), relation: Some(key.relation.clone()), value: None }
    }

    /// Whether `fact` matches.
    pub fn matches(&self, fact: &Fact) -> bool {
        self.subject.as_ref().is_none_or(|subject| *subject == fact.subject)
            && self.relation.as_ref().is_none_or(|relation| *relation == fact.relation)
            && self.value.as_ref().is_none_or(|value| *value == fact.value)
    }
}

/// An earlier value of a fact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// When it was written, in seconds since 1970.
    pub at: f64,
    /// The value.
    pub value: Value,
}

impl Sample {
    /// A value that was written `at` seconds after 1970.
    pub fn new(at: f64, value: Value) -> Self {
        Self { at, value }
    }
}
