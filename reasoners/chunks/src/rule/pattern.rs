//! What a condition asks of a buffer, and what `get`, `next`, `put` and `delete` ask of stored chunks.

use super::term::{Bindings, Term, Variables};
use crate::chunk::Chunk;
use crate::memory::Graph;
use crate::value::{self, Value};
use crate::word::Word;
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
    Context,
    Test(usize),
}

#[derive(Debug)]
pub(crate) struct Pattern {
    /// `None` for `*`.
    pub kind: Option<Word>,
    pub tests: Vec<Test>,
    /// The tests that `bind` cannot finish.
    late: Vec<usize>,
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
        let (tests, kind): (Vec<Test>, _) = (tests.collect(), Some(chunk.kind.clone()).filter(|kind| kind != "*"));
        let late =
            (0..tests.len()).filter(|it| !matches!(tests[*it].check, Check::Property) || tests[*it].term.waits());
        Self { kind, late: late.collect(), tests, names_context: chunk.value("@context").is_some() }
    }

    pub fn fits_type(&self, chunk: &Chunk) -> bool {
        self.kind.as_ref().is_none_or(|kind| *kind == chunk.kind)
    }

    /// The first half of matching a buffer of the right type: binds the variables, and makes the tests that need no more.
    pub fn bind(&self, chunk: &Chunk, bindings: &mut Bindings) -> Option<Mismatch> {
        if !self.fits_context(chunk) {
            return Some(Mismatch::Context);
        }
        let fails = |test: &Test| {
            let word = match (test.check, &test.term) {
                (Check::Property, term) => return !term.bind(chunk.value(&test.name), bindings),
                (Check::Id, Term::Variable(_)) => chunk.id.as_ref(),
                (Check::Type, Term::Variable(_)) => Some(&chunk.kind),
                _ => return false,
            };
            test.term.bind(word.map(|word| Value::of_text(word)).as_ref(), bindings);
            false
        };
        self.tests.iter().position(fails).map(Mismatch::Test)
    }

    /// The second half, once every condition has been bound.
    pub fn confirm(&self, chunk: &Chunk, bindings: &Bindings, taxonomy: Taxonomy<'_>) -> Option<Mismatch> {
        self.late.iter().copied().find(|it| !self.tests[*it].passes(chunk, bindings, taxonomy)).map(Mismatch::Test)
    }

    /// Whether a stored chunk matches. It binds nothing.
    pub fn matches(&self, chunk: &Chunk, bindings: &Bindings, taxonomy: Taxonomy<'_>) -> bool {
        self.fits_type(chunk)
            && self.fits_context(chunk)
            && self.tests.iter().all(|it| it.passes(chunk, bindings, taxonomy))
    }

    fn fits_context(&self, chunk: &Chunk) -> bool {
        self.names_context || chunk.value("@context").is_none()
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
