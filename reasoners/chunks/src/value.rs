//! The values of properties.

use crate::word::Word;
use jiff::fmt::temporal::Pieces;
use serde_json::Value as Json;
use std::hash::{Hash, Hasher};
use std::{fmt, sync::Arc};

/// The most items in a list.
pub(crate) const MAX_LIST: usize = 4096;

/// A tag of a whole word keeps every copy aligned, which matching is measurably faster for.
#[derive(Clone, Debug, PartialEq)]
#[repr(u64)]
pub(crate) enum Value {
    /// Always finite.
    Number(f64),
    Boolean(bool),
    String(Word),
    /// A date is a name too.
    Name(Word),
    /// Two or more items, none of them a list.
    List(Arc<[Value]>),
    // The rest mean something only in a rule. Facts may hold them, for `@compile`.
    Variable(Word),
    Any,
    Absent,
    Not(Arc<Value>),
}

impl Value {
    /// A list of one is its item, and an empty one is no value.
    pub fn list(mut items: Vec<Value>) -> Option<Self> {
        if items.len() > 1 { Some(Self::List(items.into())) } else { items.pop() }
    }

    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            atom => std::slice::from_ref(atom),
        }
    }

    /// Text from outside the language: a name if it is spelled like one, else a string.
    pub fn of_text(text: &str) -> Self {
        if is_name(text) { Self::Name(text.into()) } else { Self::String(text.into()) }
    }

    /// The value as the name of a chunk, property, task or agent.
    pub fn word(&self) -> Option<Word> {
        match self {
            Self::Name(word) | Self::String(word) => Some(word.clone()),
            Self::Number(number) => Some(number.to_string().into()),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&Word> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// Whether it is data, with no variable, wildcard or negation.
    pub fn is_ground(&self) -> bool {
        self.items().iter().all(|item| !matches!(item, Self::Variable(_) | Self::Any | Self::Absent | Self::Not(_)))
    }

    pub fn to_json(&self) -> Json {
        match self {
            Self::Number(number) if number.fract() == 0.0 && number.abs() < 9e18 => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::Boolean(truth) => (*truth).into(),
            Self::Name(word) | Self::String(word) => word.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            pattern => pattern.to_string().into(),
        }
    }

    /// `None` for null, and for what has no flat form.
    pub fn of_json(json: &Json) -> Option<Self> {
        match json {
            Json::Bool(truth) => Some(Self::Boolean(*truth)),
            Json::Number(number) => number.as_f64().map(Self::Number),
            Json::String(text) => Some(Self::of_text(text)),
            Json::Array(items) if !items.iter().any(Json::is_array) => {
                Self::list(items.iter().map(Self::of_json).collect::<Option<_>>()?)
            }
            _ => None,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Adding zero turns -0 into the 0 that it equals.
            Self::Number(number) => (number + 0.0).to_bits().hash(state),
            Self::Boolean(truth) => truth.hash(state),
            Self::String(word) | Self::Name(word) | Self::Variable(word) => word.hash(state),
            Self::List(items) => items.hash(state),
            Self::Any | Self::Absent | Self::Not(_) => {}
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if (*number as i32 as f64) == *number => (*number as i32).fmt(f),
            Self::Number(number) => write!(f, "{number}"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::String(text) => write!(f, "{}", Json::from(text.as_str())),
            Self::Name(name) => f.write_str(name),
            Self::List(items) => f.write_str(&items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            Self::Variable(name) => write!(f, "?{name}"),
            Self::Any => f.write_str("*"),
            Self::Absent => f.write_str("!"),
            Self::Not(value) => write!(f, "!{value}"),
        }
    }
}

/// The specification lacks `|`, but the community group's engine reads it and its files have it.
pub(crate) fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '_' | '-' | '/' | ':' | '|')
}

/// Whether `text` is read as a name, which may be a date or an IRI.
pub(crate) fn is_name(text: &str) -> bool {
    let (head, rest) = text.split_once("://").unwrap_or((text, ""));
    let in_iri = |c| is_name_character(c) || "#%~?&+@".contains(c);
    let spelled = !text.is_empty() && head.chars().all(is_name_character) && rest.chars().all(in_iri);
    (spelled && !matches!(text, "true" | "false") && number(text).is_none()) || date(text).is_some()
}

/// A JSON number, perhaps with a `+` in front. One that is too large is infinite.
pub(crate) fn number(text: &str) -> Option<f64> {
    let digits = text.strip_prefix('+').filter(|rest| !rest.starts_with('-')).unwrap_or(text);
    // Rust's own reader takes more than JSON does: `inf`, `1.` and `007`, which are names here.
    digits.parse().ok().filter(|_| serde_json::from_str::<&serde_json::value::RawValue>(digits).is_ok())
}

/// An ISO 8601 date with hyphens, and optionally a time and a zone.
pub(crate) fn date(text: &str) -> Option<Pieces<'_>> {
    let plausible = text.as_bytes().get(4) == Some(&b'-') && text.chars().all(|c| c == '+' || is_name_character(c));
    plausible.then(|| Pieces::parse(text).ok()).flatten()
}
