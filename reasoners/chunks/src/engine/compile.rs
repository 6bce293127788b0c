//! Turns facts into rules, and rules into facts.

use super::Engine;
use super::actions::Firing;
use crate::chunk::Chunk;
use crate::problem::quote;
use crate::syntax::{Clause, RuleText};
use crate::value::Value;
use crate::word::Word;
use std::sync::Arc;

/// Pairs of a property's name and the name that it gets.
struct Renaming(Vec<(Word, Word)>);

impl Renaming {
    fn apply(&self, chunk: &Chunk) -> Chunk {
        let mut renamed = Chunk { properties: Vec::new(), ..chunk.clone() };
        for (name, value) in &chunk.properties {
            renamed.set(self.0.iter().find(|(from, _)| from == name).map_or(name, |(_, to)| to), value.clone());
        }
        renamed
    }
}

impl Engine {
    pub(super) fn compile(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let (renaming, position) = (self.renaming(firing)?, self.rules.all[firing.rule].text.position);
        for id in firing.names()? {
            let graph = &self.modules[firing.action.module].graph;
            let find =
                |id: &Word| Some(Clause { negated: false, chunk: Arc::new(renaming.apply(graph.get(id)?)), position });
            let head = find(&id).ok_or_else(|| format!("no stored chunk has the id {}", quote(&id)))?;
            let rule = RuleText::long(&head, find).map_err(|problem| format!("{}: {}", quote(&id), problem.message))?;
            self.add_rule(Arc::new(rule))?;
        }
        Ok(())
    }

    pub(super) fn uncompile(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let renaming = self.renaming(firing)?;
        for id in firing.names()? {
            let number = *self.rules.by_id.get(&id).ok_or_else(|| format!("no rule has the id {}", quote(&id)))?;
            let rule = self.rules.all[number].text.clone();
            let mut head = Chunk { id: Some(id), ..Chunk::new("rule") };
            head.assign("@condition", citations(&rule.conditions));
            head.assign("@action", citations(&rule.actions));
            for chunk in [&head].into_iter().chain(rule.clauses().map(|clause| &*clause.chunk)) {
                self.save(firing.action.module, renaming.apply(chunk))?;
            }
        }
        Ok(())
    }

    /// The renaming of the chunk that `@map` names, and the inverse of the one that `@unmap` names.
    fn renaming(&self, firing: &Firing<'_>) -> Result<Renaming, String> {
        let mut pairs = Vec::new();
        for (option, inverse) in [("@map", false), ("@unmap", true)] {
            let Some(id) = firing.option(option) else { continue };
            let map = id.word().and_then(|id| self.modules[firing.action.module].graph.get(&id));
            for (from, to) in &map.ok_or_else(|| format!("no stored chunk has the id {}", quote(&id)))?.properties {
                let to = to.word().ok_or_else(|| format!("{} does not map {} to one name", quote(&id), quote(from)))?;
                pairs.push(if inverse { (to, from.clone()) } else { (from.clone(), to) });
            }
        }
        Ok(Renaming(pairs))
    }
}

fn citations(clauses: &[Clause]) -> Option<Value> {
    let cite = |clause: &Clause| {
        let id = Value::of_text(clause.chunk.id.as_ref()?);
        Some(if clause.negated { Value::Not(Arc::new(id)) } else { id })
    };
    Value::list(clauses.iter().filter_map(cite).collect())
}
