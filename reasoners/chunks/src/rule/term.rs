//! A value in a rule, with its variables numbered.

use crate::value::{MAX_LIST, Value};
use crate::word::Word;

/// The values of one rule's variables, by number.
pub(crate) type Bindings = [Option<Value>];

/// The names of one rule's variables, by number.
#[derive(Debug, Default)]
pub(crate) struct Variables {
    pub names: Vec<Word>,
    numbers: foldhash::HashMap<Word, usize>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Constant(Value),
    Variable(usize),
    Any,
    Absent,
    Not(Box<Term>),
    List(Vec<Term>),
}

impl Term {
    pub fn new(value: &Value, variables: &mut Variables) -> Self {
        match value {
            Value::Variable(name) => Self::Variable(*variables.numbers.entry(name.clone()).or_insert_with(|| {
                variables.names.push(name.clone());
                variables.names.len() - 1
            })),
            Value::Any => Self::Any,
            Value::Absent => Self::Absent,
            Value::Not(value) => Self::Not(Box::new(Self::new(value, variables))),
            Value::List(items) if !value.is_ground() => {
                Self::List(items.iter().map(|item| Self::new(item, variables)).collect())
            }
            ground => Self::Constant(ground.clone()),
        }
    }

    /// Like `passes`, and gives its unbound variables their parts of the value. What `waits` is left untested.
    #[inline]
    pub fn bind(&self, value: Option<&Value>, bindings: &mut Bindings) -> bool {
        match (self, value) {
            (Self::Constant(constant), Some(value)) => constant == value,
            (Self::Variable(number), Some(value)) => match &mut bindings[*number] {
                Some(bound) => bound == value,
                unbound => unbound.replace(value.clone()).is_none(),
            },
            (Self::List(terms), Some(value)) => {
                let mut early = terms.iter().zip(value.items()).filter(|(term, _)| !term.waits());
                terms.len() == value.items().len() && early.all(|(term, item)| term.bind(Some(item), bindings))
            }
            (Self::Not(_), Some(_)) if self.waits() => true,
            _ => self.passes(value, bindings),
        }
    }

    /// Whether it has a negated variable, which cannot be tested until every condition has been bound.
    pub fn waits(&self) -> bool {
        match self {
            Self::Not(term) => matches!(**term, Self::Variable(_)),
            Self::List(terms) => terms.iter().any(Self::waits),
            _ => false,
        }
    }

    /// Whether a property with this value, or with none, passes. An unbound variable stands for any value.
    pub fn passes(&self, value: Option<&Value>, bindings: &Bindings) -> bool {
        let Some(value) = value else { return matches!(self, Self::Absent) };
        match self {
            Self::Constant(constant) => constant == value,
            Self::Variable(number) => bindings[*number].as_ref().is_none_or(|bound| bound == value),
            Self::Any => true,
            Self::Absent => false,
            Self::Not(term) => !term.passes(Some(value), bindings),
            Self::List(terms) => {
                terms.len() == value.items().len()
                    && terms.iter().zip(value.items()).all(|(term, item)| term.passes(Some(item), bindings))
            }
        }
    }

    /// Like `passes`, with a list read as "any of these, and none of the negated ones".
    pub fn admits(&self, value: &Value, bindings: &Bindings) -> bool {
        match (self, self.exact(bindings)) {
            (_, Some(choices)) => choices.items().contains(value),
            (Self::Not(term), _) => !term.admits(value, bindings),
            (Self::List(terms), _) => {
                let (bans, choices): (Vec<_>, Vec<_>) = terms.iter().partition(|term| matches!(term, Self::Not(_)));
                let admits = |term: &&Term| term.admits(value, bindings);
                bans.iter().all(admits) && (choices.is_empty() || choices.iter().any(admits))
            }
            _ => self.passes(Some(value), bindings),
        }
    }

    /// The one value that passes, if that is known without building it.
    pub fn exact<'a>(&'a self, bindings: &'a Bindings) -> Option<&'a Value> {
        match self {
            Self::Constant(value) => Some(value),
            Self::Variable(number) => bindings[*number].as_ref(),
            _ => None,
        }
    }

    /// What an action means by it. Lists are joined, up to one item past their limit.
    pub fn value(&self, bindings: &Bindings) -> Option<Value> {
        let Self::List(terms) = self else { return self.exact(bindings).cloned() };
        let items = terms.iter().filter_map(|term| term.exact(bindings)).flat_map(Value::items);
        Value::list(items.take(MAX_LIST + 1).cloned().collect())
    }
}
