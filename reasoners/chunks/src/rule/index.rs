//! Finds the few rules that may match, without looking at the others.

use super::Rule;
use crate::memory::Module;
use crate::value::Value;
use crate::word::Word;
use foldhash::HashMap;
use std::sync::Arc;

/// Something that a buffer must hold for a rule to match: a module, a type or `*`, and perhaps one property's value.
type Key = (usize, Option<Word>, Option<(Word, Value)>);

/// The rules that wait for one type in one module.
#[derive(Default)]
struct Branch {
    always: Vec<usize>,
    by_property: HashMap<Word, HashMap<Value, Vec<usize>>>,
}

#[derive(Default)]
struct Root {
    by_type: HashMap<Word, Branch>,
    any_type: Option<Branch>,
}

/// Each rule is filed once, under the key that the fewest other rules share.
#[derive(Default)]
pub(crate) struct Index {
    modules: Vec<Root>,
    /// The rules that have only negated conditions.
    unfiled: Vec<usize>,
}

impl Index {
    pub fn new(rules: &[Arc<Rule>]) -> Self {
        let keys: Vec<Vec<Key>> = rules.iter().map(|rule| keys(rule)).collect();
        let (mut index, mut shared) = (Self::default(), HashMap::<&Key, usize>::default());
        keys.iter().flatten().for_each(|key| *shared.entry(key).or_default() += 1);
        for (number, keys) in keys.iter().enumerate() {
            let rarest =
                keys.iter().min_by_key(|key| (key.1.is_none() && key.2.is_none(), shared[key], key.2.is_none()));
            match rarest.cloned() {
                Some(key) => index.list(key).push(number),
                None => index.unfiled.push(number),
            }
        }
        index
    }

    fn list(&mut self, (module, kind, property): Key) -> &mut Vec<usize> {
        self.modules.resize_with(self.modules.len().max(module + 1), Root::default);
        let root = &mut self.modules[module];
        let branch = match kind {
            Some(kind) => root.by_type.entry(kind).or_default(),
            None => root.any_type.get_or_insert_default(),
        };
        match property {
            Some((name, value)) => branch.by_property.entry(name).or_default().entry(value).or_default(),
            None => &mut branch.always,
        }
    }

    /// Fills `found` with every rule that matches the buffers, among others, in written order.
    pub fn candidates(&self, modules: &[Module], found: &mut Vec<usize>) {
        found.clone_from(&self.unfiled);
        for (root, chunk) in self.modules.iter().zip(modules).filter_map(|(root, it)| Some((root, it.buffer()?))) {
            for branch in root.by_type.get(&chunk.kind).into_iter().chain(&root.any_type) {
                found.extend(&branch.always);
                // Go through whichever list of properties is the shorter.
                if branch.by_property.len() <= chunk.properties.len() {
                    let filed = branch.by_property.iter().filter_map(|(name, rules)| rules.get(chunk.value(name)?));
                    filed.for_each(|rules| found.extend(rules));
                } else {
                    let filed = chunk.properties.iter().filter_map(|(name, it)| branch.by_property.get(name)?.get(it));
                    filed.for_each(|rules| found.extend(rules));
                }
            }
        }
        found.sort_unstable();
    }
}

fn keys(rule: &Rule) -> Vec<Key> {
    let (unbound, mut keys) = (vec![None; rule.variables.len()], Vec::new());
    for condition in rule.conditions.iter().filter(|condition| !condition.negated) {
        let properties = condition.pattern.exact(&unbound).map(|(name, value)| Some((name.clone(), value.clone())));
        keys.extend(properties.chain([None]).map(|it| (condition.module, condition.pattern.kind.clone(), it)));
    }
    keys
}
