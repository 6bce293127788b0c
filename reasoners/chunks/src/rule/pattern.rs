//! What a condition asks of a buffer, and what `get`, `next`, `put` and `delete` ask of stored chunks.

use super::term::{Bindings, Term, Variables};
use crate::chunk::Chunk;
use crate::memory::Graph;
use crate::value::{self, Value, Word};
use foldhash::HashSet;

/// The graphs whose `kindof` links count: the module's own, and that of `facts`.
pub(crate) type Taxonomy<'a> = [&'a Graph; 2];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Check {
    Property,
    Id,
    Type,
    KindOf,
    /// Of two numbers.
    Order(fn(&f64, &f64) -> bool),
    /// Of each listed value.
    Sort(fn(&Value) -> bool),
}

impl Check {
    pub fn of(name: &str) -> Self {
        match name {
            "@id" => Self::Id,
            "@type" => Self::Type,
            "@kindof" => Self::KindOf,
            "@gt" => Self::Order(f64::gt),
            "@lteq" => Self::Order(f64::le),
            "@name" => Self::Sort(|it| it.name().is_some_and(|name| value::date(name).is_none())),
            "@date" => Self::Sort(|it| it.name().is_some_and(|name| value::date(name).is_some())),
            "@number" => Self::Sort(|it| matches!(it, Value::Number(_))),
            "@boolean" => Self::Sort(|it| matches!(it, Value::Boolean(_))),
            "@string" => Self::Sort(|it| matches!(it, Value::String(_))),
            _ => Self::Property,
        }
    }

    /// Whether its variables take their values from the chunk.
    pub fn binds(self) -> bool {
        matches!(self, Self::Property | Self::Id | Self::Type)
    }
}

#[derive(Debug)]
pub(crate) struct Test {
    pub name: Word,
    pub check: Check,
    pub term: Term,
}

/// Why a chunk does not match. Later variants are nearer to a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mismatch {
    Type,
    Context,
    Test(usize),
}

#[derive(Debug)]
pub(crate) struct Pattern {
    /// `None` for `*`.
    pub kind: Option<Word>,
    pub tests: Vec<Test>,
    names_context: bool,
}

impl Pattern {
    /// The pattern of those properties of `chunk` that are `wanted`.
    pub fn new(chunk: &Chunk, wanted: impl Fn(&str) -> bool, variables: &mut Variables) -> Self {
        let tests = chunk.properties.iter().filter(|(name, _)| wanted(name)).map(|(name, value)| Test {
            name: name.clone(),
            check: Check::of(name),
            term: Term::new(value, variables),
        });
        let kind = Some(chunk.kind.clone()).filter(|kind| kind != "*");
        Self { kind, tests: tests.collect(), names_context: chunk.value("@context").is_some() }
    }

    pub fn fits_type(&self, chunk: &Chunk) -> bool {
        self.kind.as_ref().is_none_or(|kind| *kind == chunk.kind)
    }

    pub fn bind(&self, chunk: &Chunk, bindings: &mut Bindings) {
        for test in self.tests.iter().filter(|test| matches!(test.term, Term::Variable(_) | Term::List(_))) {
            match (test.check, &chunk.id) {
                (Check::Property, _) => chunk.value(&test.name).into_iter().for_each(|it| test.term.bind(it, bindings)),
                (Check::Id, Some(id)) => test.term.bind(&Value::of_text(id), bindings),
                (Check::Type, _) => test.term.bind(&Value::of_text(&chunk.kind), bindings),
                _ => {}
            }
        }
    }

    pub fn mismatch(&self, chunk: &Chunk, bindings: &Bindings, taxonomy: Taxonomy<'_>) -> Option<Mismatch> {
        if !self.fits_type(chunk) {
            Some(Mismatch::Type)
        } else if !self.names_context && chunk.value("@context").is_some() {
            Some(Mismatch::Context)
        } else {
            self.tests.iter().position(|test| !test.passes(chunk, bindings, taxonomy)).map(Mismatch::Test)
        }
    }

    /// The properties for which only one value passes. An index can look these up.
    pub fn exact<'a>(&'a self, bindings: &'a Bindings) -> impl Iterator<Item = (&'a Word, &'a Value)> {
        let properties = self.tests.iter().filter(|test| matches!(test.check, Check::Property));
        properties.filter_map(|test| Some((&test.name, test.term.exact(bindings)?)))
    }
}

impl Test {
    fn passes(&self, chunk: &Chunk, bindings: &Bindings, taxonomy: Taxonomy<'_>) -> bool {
        let admits = |word: &Word| {
            let term = &self.term;
            term.admits(&Value::of_text(word), bindings)
                || value::number(word).is_some_and(|number| term.exact(bindings) == Some(&Value::Number(number)))
        };
        match self.check {
            Check::Property => self.term.passes(chunk.value(&self.name), bindings),
            Check::Id => chunk.id.as_ref().is_some_and(admits),
            Check::Type => admits(&chunk.kind),
            Check::KindOf => {
                let (term, wanted) =
                    if let Term::Not(term) = &self.term { (&**term, false) } else { (&self.term, true) };
                let kinds = ancestry(&chunk.kind, taxonomy);
                term.value(bindings).is_some_and(|any| any.items().iter().any(|it| kinds.contains(it)) == wanted)
            }
            Check::Order(holds) => self.term.value(bindings).is_some_and(|pair| match pair.items() {
                [Value::Number(left), Value::Number(right)] => holds(left, right),
                _ => false,
            }),
            Check::Sort(is_such) => self.term.value(bindings).is_some_and(|values| values.items().iter().all(is_such)),
        }
    }
}

/// `kind`, and all that it reaches by `kindof` links.
fn ancestry(kind: &Word, taxonomy: Taxonomy<'_>) -> HashSet<Value> {
    let (mut reached, mut open) = (HashSet::default(), vec![Value::Name(kind.clone())]);
    while let Some(kind) = open.pop() {
        if reached.insert(kind.clone()) {
            open.extend(taxonomy.iter().flat_map(|graph| graph.parents(&kind)).cloned());
        }
    }
    reached
}
