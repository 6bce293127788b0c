//! Says which rule fired, and why another did not.

use super::{Effect, Engine};
use crate::chunk::Chunk;
use crate::memory::GOAL;
use crate::problem::{Problem, quote};
use crate::rule::{Bindings, Check, Mismatch, Miss, Objection, Rule};
use crate::value::Value;

/// The most rules whose objections to one goal are given.
const MAX_OBJECTIONS: usize = 3;

/// What has become of one rule so far.
pub(super) struct Watch {
    rule: usize,
    firings: u64,
    /// How often it matched while another rule was chosen, and the last such rule.
    passed_over: Option<(u64, usize)>,
    nearest: Option<(Miss, String)>,
}

impl Engine {
    /// Follows one rule from now on, for [`explanation`](Self::explanation). It is named by its id or by one of its lines.
    pub fn watch(&mut self, rule: &str) -> Result<(), Problem> {
        let has_line = |line, it: &Rule| {
            let last = it.text.clauses().map(|clause| clause.position.0).max().filter(|_| it.text.id.is_none());
            (it.text.position.0..=last.unwrap_or(it.text.position.0)).contains(&line)
        };
        let by_line = || rule.parse().ok().and_then(|line| self.rules.all.iter().position(|it| has_line(line, it)));
        let number = self.rules.by_id.get(rule).copied().or_else(by_line);
        let rule = number.ok_or_else(|| format!("no rule has the id or line {}", quote(rule)))?;
        self.watch = Some(Watch { rule, firings: 0, passed_over: None, nearest: None });
        Ok(())
    }

    /// How often the watched rule has fired, and if never, why not.
    pub fn explanation(&self) -> Option<String> {
        let watch = self.watch.as_ref()?;
        let label = |rule: usize| self.rules.all[rule].text.label();
        let times = |count: u64| if count == 1 { "once".into() } else { format!("{count} times") };
        let story = match (watch.firings, watch.passed_over, &watch.nearest) {
            (1.., ..) => format!("fired {}", times(watch.firings)),
            (0, Some((count, other)), _) => {
                format!("never fired: it matched {}, but {} matched too and was chosen", times(count), label(other))
            }
            (0, None, Some((_, reason))) => format!("never fired. When it came nearest, {reason}"),
            (0, None, None) => "never fired: no chunk has entered a buffer".into(),
        };
        Some(format!("{} {story}", label(watch.rule)))
    }

    /// Sees each cycle's choice before anything is changed.
    pub(super) fn observe(&mut self, chosen: Option<usize>, bindings: &Bindings) {
        if let Some(mut watch) = self.watch.take() {
            let (rule, mut bindings) = (&self.rules.all[watch.rule], Vec::new());
            match (rule.attempt(&self.modules, &mut bindings), chosen) {
                (Ok(()), Some(other)) if other != watch.rule => {
                    watch.passed_over = Some((watch.passed_over.map_or(1, |(count, _)| count + 1), other));
                }
                (Ok(()), _) => watch.firings += 1,
                (Err(miss), _) if watch.nearest.as_ref().is_none_or(|(nearest, _)| miss >= *nearest) => {
                    watch.nearest = Some((miss, self.reason(rule, miss, &bindings)));
                }
                (Err(_), _) => {}
            }
            self.watch = Some(watch);
        }
        if self.settings.trace {
            let line = match (chosen, self.modules[GOAL].buffer()) {
                (Some(rule), goal) => fired(&self.rules.all[rule], goal, bindings),
                (None, Some(goal)) => self.unwanted(goal),
                (None, None) => return,
            };
            self.effects.push_back(Effect::Trace(line));
        }
    }

    /// Says that no rule takes the goal, with the objections of those that wait for its type.
    pub(super) fn unwanted(&self, goal: &Chunk) -> String {
        let waits = |rule: &&std::sync::Arc<Rule>| {
            rule.conditions.iter().any(|it| it.module == GOAL && !it.negated && it.pattern.fits_type(goal))
        };
        let objections = self.rules.all.iter().filter(waits).take(MAX_OBJECTIONS).filter_map(|rule| {
            let mut bindings = Vec::new();
            let miss = rule.attempt(&self.modules, &mut bindings).err()?;
            Some(format!("; for {}, {}", rule.text.label(), self.reason(rule, miss, &bindings)))
        });
        format!("no rule takes {}{}", quote(goal), objections.collect::<String>())
    }

    fn reason(&self, rule: &Rule, miss: Miss, bindings: &Bindings) -> String {
        let (number, objection) = match miss {
            Miss::Buffer(number) => (number, None),
            Miss::Binding(number, objection) | Miss::Comparison(number, objection) => (number, Some(objection)),
        };
        let (condition, written) = (&rule.conditions[number], &rule.text.conditions[number]);
        let module = &self.modules[condition.module];
        let cause = match (objection, module.buffer()) {
            (Some(Objection::Status), _) => {
                format!("the status of {} was {}", module.name, module.status.value())
            }
            (_, None) => format!("the {} buffer was empty, with status {}", module.name, module.status.value()),
            (Some(Objection::Mismatch(Mismatch::Test(test))), Some(chunk)) => {
                let test = &condition.pattern.tests[test];
                let wanted =
                    written.chunk.value(&test.name).map(|value| filled(value, rule, bindings)).unwrap_or_default();
                match (test.check, chunk.value(&test.name)) {
                    (Check::Property, Some(found)) => {
                        format!("{} was {}, which does not match {}", quote(&test.name), quote(found), quote(wanted))
                    }
                    (Check::Property, None) => format!("{} had no {}", quote(chunk), quote(&test.name)),
                    _ => format!("{} did not hold for {}", quote(format!("{} {wanted}", test.name)), quote(chunk)),
                }
            }
            (Some(Objection::Mismatch(Mismatch::Context)), Some(chunk)) => {
                format!("{} has a context, and the condition names none", quote(chunk))
            }
            (_, Some(chunk)) => format!("the {} buffer held {}", module.name, quote(chunk)),
        };
        format!("the condition {} failed: {cause}", quote(written))
    }
}

fn fired(rule: &Rule, goal: Option<&Chunk>, bindings: &Bindings) -> String {
    let bound = rule.variables.iter().zip(bindings).filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let bound: Vec<String> = bound.map(|(name, value)| format!("?{name} = {value}")).collect();
    let goal = goal.map(|goal| format!(" on {}", quote(goal))).unwrap_or_default();
    let bound = if bound.is_empty() { String::new() } else { format!(" with {}", quote(bound.join("; "))) };
    format!("{} fires{goal}{bound}", rule.text.label())
}

/// A value as it is written, with the values of its variables put in.
fn filled(value: &Value, rule: &Rule, bindings: &Bindings) -> String {
    match value {
        Value::Variable(name) => {
            let bound = rule.variables.iter().position(|it| it == name).and_then(|number| bindings[number].as_ref());
            bound.unwrap_or(value).to_string()
        }
        Value::Not(value) => format!("!{}", filled(value, rule, bindings)),
        Value::List(items) => items.iter().map(|item| filled(item, rule, bindings)).collect::<Vec<_>>().join(", "),
        atom => atom.to_string(),
    }
}
