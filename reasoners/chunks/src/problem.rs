//! What is wrong with some text, or with a request to the engine.

use std::fmt;

/// A line and a column, both from 1.
pub(crate) type Position = (usize, usize);

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Its line and column, both from 1, if it is in a text.
    pub position: Option<(usize, usize)>,
    /// The cause.
    pub message: String,
}

impl Problem {
    pub(crate) fn at(position: Position, message: impl Into<String>) -> Self {
        Self { position: Some(position), message: message.into() }
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self { position: None, message }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// Users' text as a message quotes it: short, on one line, and in backticks.
pub(crate) fn quote(text: impl ToString) -> String {
    let text = text.to_string();
    let shown: String = text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(200).is_some() { "…" } else { "" })
}
