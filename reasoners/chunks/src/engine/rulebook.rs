//! The rules, their strengths, and the choice among those that match.

use super::{Engine, module_number};
use crate::memory::Module;
use crate::rule::{Index, Rule};
use crate::syntax::RuleText;
use crate::value::Value;
use crate::word::Word;
use std::sync::Arc;

const MAX_RULES: usize = 100_000;
/// A strength is an estimate of the share of a rule's tasks that succeed, so an untried rule has a half.
const FIRST_STRENGTH: f64 = 0.5;
/// How far one task's outcome moves a strength towards 1 or 0.
const LEARNING_RATE: f64 = 0.1;
/// A rule that is stronger by this much is chosen e times as often.
const TEMPERATURE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Rulebook {
    /// A rule keeps its number for good.
    pub all: Vec<Arc<Rule>>,
    strengths: Vec<f64>,
    pub by_id: foldhash::HashMap<Word, usize>,
    /// Built at the first cycle after a change.
    index: Option<Index>,
    matching: Vec<usize>,
}

impl Rulebook {
    /// Picks one of the rules that match, and leaves its variables in `bindings`.
    pub fn choose(
        &mut self,
        modules: &[Module],
        bindings: &mut Vec<Option<Value>>,
        random: &mut fastrand::Rng,
    ) -> Option<usize> {
        self.index.get_or_insert_with(|| Index::new(&self.all)).candidates(modules, &mut self.matching);
        let last_tried = self.matching.last().copied();
        self.matching.retain(|rule| self.all[*rule].attempt(modules, bindings).is_ok());
        let (&last, others) = self.matching.split_last()?;
        let mut chosen = last;
        if !others.is_empty() {
            let weight = |rule: &usize| (self.strengths[*rule] / TEMPERATURE).exp();
            let mut left = random.f64() * self.matching.iter().map(weight).sum::<f64>();
            let uses_it_up = |rule: &&usize| {
                left -= weight(rule);
                left < 0.0
            };
            chosen = *others.iter().find(uses_it_up).unwrap_or(&last);
        }
        (last_tried == Some(chosen) || self.all[chosen].attempt(modules, bindings).is_ok()).then_some(chosen)
    }

    pub fn reinforce(&mut self, rule: usize, succeeded: bool) {
        self.strengths[rule] += LEARNING_RATE * (f64::from(u8::from(succeeded)) - self.strengths[rule]);
    }
}

impl Engine {
    /// Each rule's strength, from 0 to 1, with the rule's id or else its text. Neither changes when other rules do.
    pub fn strengths(&self) -> impl Iterator<Item = (String, f64)> {
        self.rules.all.iter().map(|rule| key(rule)).zip(self.rules.strengths.iter().copied())
    }

    /// Sets the strengths that `stored` knows. It is asked with the names that [`strengths`](Self::strengths) gives.
    pub fn restore_strengths(&mut self, stored: impl Fn(&str) -> Option<f64>) {
        for (rule, strength) in self.rules.all.iter().zip(&mut self.rules.strengths) {
            *strength = stored(&key(rule)).filter(|it| (0.0..=1.0).contains(it)).unwrap_or(*strength);
        }
    }

    /// Adds a rule, or replaces the one that has its id.
    pub(super) fn add_rule(&mut self, text: Arc<RuleText>) -> Result<(), String> {
        let rule = Arc::new(Rule::new(text.clone(), |name| module_number(&mut self.modules, name))?);
        let (book, strength) = (&mut self.rules, text.strength.unwrap_or(FIRST_STRENGTH));
        match text.id.as_ref().and_then(|id| book.by_id.get(id)) {
            Some(&number) => (book.all[number], book.strengths[number]) = (rule, strength),
            None if book.all.len() == MAX_RULES => return Err(format!("there are at most {MAX_RULES} rules")),
            None => {
                book.by_id.extend(text.id.clone().map(|id| (id, book.all.len())));
                book.all.push(rule);
                book.strengths.push(strength);
            }
        }
        book.index = None;
        Ok(())
    }
}

fn key(rule: &Rule) -> String {
    rule.text.id.as_ref().map_or_else(|| rule.text.to_string(), Word::to_string)
}
