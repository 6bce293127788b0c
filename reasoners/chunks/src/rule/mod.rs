//! Rules in the form in which they are matched and run.

mod action;
mod index;
mod pattern;
mod term;

pub(crate) use action::{Action, End, Join, Operation};
pub(crate) use index::Index;
pub(crate) use pattern::{Check, Mismatch, Pattern, Taxonomy};
pub(crate) use term::{Bindings, Term};

use crate::memory::{FACTS, Module, Status};
use crate::syntax::{Clause, RuleText};
use crate::value::Value;
use crate::word::Word;
use std::sync::Arc;
use term::Variables;

#[derive(Debug)]
pub(crate) struct Condition {
    pub module: usize,
    pub negated: bool,
    pub pattern: Pattern,
    /// It is asked of the module, so a negation does not cover it.
    status: Option<Term>,
}

/// Why a rule does not match. Greater is nearer to a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Miss {
    /// This condition's buffer is empty, or holds another type.
    Buffer(usize),
    /// The buffers hold the right types, but this condition fails.
    Binding(usize, Objection),
    /// Every variable is bound, but this condition fails.
    Comparison(usize, Objection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Objection {
    Status,
    Mismatch(Mismatch),
    /// A negated condition matches.
    Match,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub text: Arc<RuleText>,
    pub variables: Vec<Word>,
    pub conditions: Vec<Condition>,
    pub actions: Vec<Action>,
}

/// The module that a condition or action names.
pub(crate) fn module_of(clause: &Clause) -> &str {
    clause.chunk.value("@module").and_then(Value::name).map_or("goal", Word::as_str)
}

impl Rule {
    /// `module` gives the number of a module by its name.
    pub fn new(text: Arc<RuleText>, mut module: impl FnMut(&str) -> Result<usize, String>) -> Result<Self, String> {
        let (mut variables, mut conditions, mut actions) = (Variables::default(), Vec::new(), Vec::new());
        for clause in &text.conditions {
            let is_test = |name: &str| !matches!(name, "@module" | "@status" | "@count");
            conditions.push(Condition {
                module: module(module_of(clause))?,
                negated: clause.negated,
                pattern: Pattern::new(&clause.chunk, is_test, &mut variables),
                status: clause.chunk.value("@status").map(|status| Term::new(status, &mut variables)),
            });
        }
        for clause in &text.actions {
            // Rules are compiled from facts, and facts are in `facts` unless the action says otherwise.
            let compiles = matches!(Operation::of(&clause.chunk).0, Operation::Compile | Operation::Uncompile);
            let unsaid = compiles && clause.chunk.value("@module").is_none();
            let number = if unsaid { FACTS } else { module(module_of(clause))? };
            actions.push(Action::new(&clause.chunk, number, &mut variables));
        }
        Ok(Self { text, variables: variables.names, conditions, actions })
    }

    /// Binds the variables across all conditions, then tests, so that a comparison may come before its binding.
    pub fn attempt(&self, modules: &[Module], bindings: &mut Vec<Option<Value>>) -> Result<(), Miss> {
        let fits =
            |it: &Condition| it.negated || modules[it.module].buffer().is_some_and(|chunk| it.pattern.fits_type(chunk));
        if let Some(number) = self.conditions.iter().position(|condition| !fits(condition)) {
            return Err(Miss::Buffer(number));
        }
        bindings.clear();
        bindings.resize_with(self.variables.len(), || None);
        for (number, condition) in self.conditions.iter().enumerate() {
            let module = &modules[condition.module];
            if let Some(status) = &condition.status {
                status.bind(Some(&module.status.value()), bindings);
            }
            let chunk = module.buffer().filter(|_| !condition.negated);
            if let Some(mismatch) = chunk.and_then(|chunk| condition.pattern.bind(chunk, bindings)) {
                return Err(Miss::Binding(number, Objection::Mismatch(mismatch)));
            }
        }
        let objection =
            |(number, it): (usize, &Condition)| Some(Miss::Comparison(number, it.objection(modules, bindings)?));
        self.conditions.iter().enumerate().find_map(objection).map_or(Ok(()), Err)
    }
}

impl Condition {
    fn objection(&self, modules: &[Module], bindings: &Bindings) -> Option<Objection> {
        let module = &modules[self.module];
        if self.status.as_ref().is_some_and(|status| !status.admits(&module.status.value(), bindings)) {
            return Some(Objection::Status);
        }
        let (chunk, taxonomy) = (module.buffer()?, [&module.graph, &modules[FACTS].graph]);
        if !self.negated {
            return self.pattern.confirm(chunk, bindings, taxonomy).map(Objection::Mismatch);
        } else if module.status == Status::NoMatch || !self.pattern.fits_type(chunk) {
            return None;
        }
        // What a negated condition binds holds only within it.
        let mut local = bindings.to_vec();
        let mismatch = self.pattern.bind(chunk, &mut local).or_else(|| self.pattern.confirm(chunk, &local, taxonomy));
        mismatch.is_none().then_some(Objection::Match)
    }
}
