//! An action, ready to run.

use super::pattern::{Check, Pattern};
use super::term::{Bindings, Term, Variables};
use crate::chunk::{Chunk, is_lasting};
use crate::problem::quote;
use crate::value::{MAX_LIST, Value};
use crate::word::Word;

/// When a chunk that waits for tasks is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    All,
    Any,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Update,
    Clear,
    Queue,
    Get,
    Put,
    Patch,
    Delete,
    Next,
    Properties,
    Task,
    Done,
    Fail,
    Timer,
    /// Any other `@do`, or one that a variable names.
    Call,
    Join(Join),
    Message,
    Topic,
    Subscribe,
    Unsubscribe,
    For,
    Add(End),
    Take(End),
    Compile,
    Uncompile,
}

impl Operation {
    /// The built-in values of `@do`.
    pub const NAMED: [(&str, Self); 13] = [
        ("update", Self::Update),
        ("clear", Self::Clear),
        ("queue", Self::Queue),
        ("get", Self::Get),
        ("put", Self::Put),
        ("patch", Self::Patch),
        ("delete", Self::Delete),
        ("next", Self::Next),
        ("properties", Self::Properties),
        ("task", Self::Task),
        ("done", Self::Done),
        ("fail", Self::Fail),
        ("timer", Self::Timer),
    ];

    /// The properties that choose an operation. The first that an action has counts.
    pub const KEYED: [(&str, Self); 15] = [
        ("@all", Self::Join(Join::All)),
        ("@any", Self::Join(Join::Any)),
        ("@failed", Self::Join(Join::Failed)),
        ("@message", Self::Message),
        ("@topic", Self::Topic),
        ("@subscribe", Self::Subscribe),
        ("@unsubscribe", Self::Unsubscribe),
        ("@for", Self::For),
        ("@push", Self::Add(End::Back)),
        ("@unshift", Self::Add(End::Front)),
        ("@pop", Self::Take(End::Back)),
        ("@shift", Self::Take(End::Front)),
        ("@compile", Self::Compile),
        ("@uncompile", Self::Uncompile),
        ("@do", Self::Call),
    ];

    pub fn named(name: &str) -> Self {
        Self::NAMED.iter().find(|(known, _)| *known == name).map_or(Self::Call, |(_, operation)| *operation)
    }

    /// The operation of an action, and the value of the property that chose it.
    pub fn of(action: &Chunk) -> (Self, Option<&Value>) {
        match Self::KEYED.iter().find_map(|(key, operation)| Some((*operation, action.value(key)?))) {
            Some((Self::Call, value @ Value::Name(name))) => (Self::named(name), Some(value)),
            Some((operation, value)) => (operation, Some(value)),
            None => (Self::Update, None),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Action {
    pub module: usize,
    pub operation: Operation,
    /// The value of the property that chose the operation.
    pub operand: Term,
    pub pattern: Pattern,
    /// The properties that go into the chunk that it makes.
    fields: Vec<(Word, Term)>,
    /// The other `@` properties.
    options: Vec<(Word, Term)>,
}

impl Action {
    pub fn new(chunk: &Chunk, module: usize, variables: &mut Variables) -> Self {
        let (operation, operand) = Operation::of(chunk);
        let operand = operand.map_or(Term::Absent, |value| Term::new(value, variables));
        let is_test = |name: &str| is_lasting(name) || !matches!(Check::of(name), Check::Property);
        let pattern = Pattern::new(chunk, is_test, variables);
        let is_used = |name: &Word| name != "@module" && name != "@do";
        let properties = chunk.properties.iter().filter(|(name, _)| is_used(name));
        let terms = properties.map(|(name, value)| (name.clone(), Term::new(value, variables)));
        let (fields, options) =
            terms.partition(|(name, _)| is_lasting(name) || matches!(name.as_str(), "@more" | "@task" | "@tag"));
        Self { module, operation, operand, pattern, fields, options }
    }

    /// An `@` property as it is written.
    pub fn term(&self, name: &str) -> Option<&Term> {
        self.options.iter().chain(&self.fields).find(|(key, _)| key == name).map(|(_, term)| term)
    }

    pub fn option(&self, name: &str, bindings: &Bindings) -> Option<Value> {
        self.term(name)?.value(bindings)
    }

    /// Lays the action's type, id and properties over those of `chunk`. Nothing is changed on an error.
    pub fn apply(&self, chunk: &mut Chunk, bindings: &Bindings) -> Result<(), String> {
        for (name, term) in self.fields.iter().filter(|(_, term)| matches!(term, Term::List(_))) {
            if term.value(bindings).is_some_and(|list| list.items().len() > MAX_LIST) {
                return Err(format!("the list {} would pass the limit of {MAX_LIST} items", quote(name)));
            }
        }
        let word = |name| self.options.iter().find(|(key, _)| key == name)?.1.exact(bindings)?.word();
        if let Some(kind) = word("@type").as_ref().or(self.pattern.kind.as_ref()).filter(|kind| **kind != chunk.kind) {
            (chunk.kind, chunk.id) = (kind.clone(), None);
        }
        if let Some(id) = word("@id") {
            chunk.id = Some(id);
        }
        for (name, term) in &self.fields {
            match (term, term.value(bindings)) {
                (Term::Absent, _) => drop(chunk.remove(name)),
                (_, Some(value)) => chunk.set(name, value),
                (_, None) => {}
            }
        }
        Ok(())
    }

    /// A new chunk with the action's type and properties.
    pub fn make(&self, bindings: &Bindings) -> Result<Chunk, String> {
        let kind = self.pattern.kind.clone().unwrap_or_else(|| "chunk".into());
        let mut chunk = Chunk { kind, id: None, properties: Vec::with_capacity(self.fields.len()) };
        self.apply(&mut chunk, bindings).map(|()| chunk)
    }
}
