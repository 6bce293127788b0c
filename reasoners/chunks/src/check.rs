//! What can be told of rules without running them: likely mistakes, and the tasks that they can do.

use crate::chunk::is_lasting;
use crate::problem::{Problem, quote};
use crate::rule::{Check, Operation, module_of};
use crate::syntax::{Clause, Document, RuleText};
use crate::value::Value;
use crate::word::Word;
use std::collections::{BTreeMap, BTreeSet};

const MAX_WARNINGS: usize = 50;
/// The reserved names that conditions and actions share, and those of each alone, beside `Operation::KEYED`.
const IN_BOTH: &str = "@module @id @type @kindof @gt @lteq @name @number @boolean @string @date @context @subject \
                       @object @task @tag @more @from";
const IN_CONDITIONS: &str = "@status @index @topic @count";
const IN_ACTIONS: &str = "@priority @on @to @map @unmap";

impl Document {
    /// Likely mistakes: unbound variables, unknown or retired `@` names, ids that are given twice, and actions that are
    /// neither built in nor among `actions`. At most 50 are listed.
    pub fn warnings(&self, actions: &[&str]) -> Vec<Problem> {
        let (mut found, mut named, mut ids) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
        for (rule, _) in &self.rules {
            unbound_variables(rule, &mut found);
            rule.conditions.iter().for_each(|clause| reserved_names(clause, false, &mut found));
            for clause in &rule.actions {
                reserved_names(clause, true, &mut found);
                if let (Operation::Call, Some(Value::Name(name))) = Operation::of(&clause.chunk)
                    && clause.chunk.value("@on").is_none()
                    && !actions.iter().any(|known| known.eq_ignore_ascii_case(name))
                    && named.insert(name)
                {
                    let known = Operation::NAMED.iter().map(|(name, _)| *name).chain(actions.iter().copied());
                    let advice =
                        suggestion(name, known).unwrap_or("an adapter or the program has to provide it".into());
                    found.push(Problem::at(clause.position, format!("unknown action {}; {advice}", quote(name))));
                }
            }
            if found.len() >= MAX_WARNINGS {
                break;
            }
        }
        for (clause, _) in &self.chunks {
            if let Some(line) = clause.chunk.id.as_ref().and_then(|id| ids.insert(id, clause.position.0)) {
                found.push(Problem::at(
                    clause.position,
                    format!("this chunk has the id of the one on line {line}, and replaces it"),
                ));
            }
        }
        found.sort_by_key(|problem| problem.position);
        found.dedup();
        found.truncate(MAX_WARNINGS);
        found
    }

    /// The types of goal that the rules can take as tasks: those from which they reach `@do done` or `@do fail`, and
    /// which they neither make along the way nor start only as their own subtasks.
    pub fn tasks(&self) -> Vec<&str> {
        let (mut sources, mut open) = (BTreeMap::<&str, BTreeSet<&str>>::new(), Vec::new());
        let mut delegated = BTreeMap::<&str, bool>::new();
        for (rule, _) in &self.rules {
            let goals =
                rule.conditions.iter().filter(|it| !it.negated && module_of(it) == "goal" && it.chunk.kind != "*");
            let goals: Vec<&str> = goals.map(|goal| goal.chunk.kind()).collect();
            for action in &rule.actions {
                use Operation::{Call, Done, Fail, For, Join, Next, Properties, Queue, Task, Timer, Update};
                match Operation::of(&action.chunk).0 {
                    // With `@task` it ends some other task.
                    Done | Fail if action.chunk.value("@task").is_none() => open.extend(&goals),
                    Task => *delegated.entry(action.chunk.kind()).or_default() |= action.chunk.value("@on").is_some(),
                    Update | Queue | Next | Properties | For | Timer | Call | Join(_) => {
                        let kind = action.chunk.kind();
                        sources.entry(kind).or_default().extend(goals.iter().filter(|goal| **goal != kind));
                    }
                    _ => {}
                }
            }
        }
        let mut reaching = BTreeSet::new();
        while let Some(kind) = open.pop() {
            if reaching.insert(kind) {
                open.extend(sources.get(kind).into_iter().flatten());
            }
        }
        reaching.retain(|kind| delegated.get(kind) != Some(&false));
        reaching.into_iter().filter(|kind| sources.get(kind).is_none_or(BTreeSet::is_empty)).collect()
    }
}

fn unbound_variables(rule: &RuleText, found: &mut Vec<Problem>) {
    let mut bound = BTreeSet::new();
    for clause in &rule.conditions {
        bound.extend(bound_by(clause).filter(|(property, _)| !clause.negated || *property == "@status").map(|it| it.1));
    }
    let mut warn = |clause: &Clause, is_bound: &dyn Fn(&Word) -> bool| {
        let items = clause.chunk.properties.iter().flat_map(|(_, value)| value.items());
        let names = items.filter_map(|item| variable(if let Value::Not(inner) = item { inner } else { item }));
        for name in names.filter(|name| !is_bound(name)).take(MAX_WARNINGS) {
            found.push(Problem::at(clause.position, format!("no condition binds {}", quote(format!("?{name}")))));
        }
    };
    for clause in &rule.conditions {
        let local: BTreeSet<&Word> = bound_by(clause).map(|(_, name)| name).collect();
        warn(clause, &|name| bound.contains(name) || local.contains(name));
    }
    for clause in &rule.actions {
        let output = match Operation::of(&clause.chunk).0 {
            Operation::Task => clause.chunk.value("@task"),
            Operation::Take(_) => clause.chunk.value("@to"),
            _ => None,
        };
        bound.extend(output.and_then(variable));
        warn(clause, &|name| bound.contains(name));
    }
}

/// The variables to which a condition gives values, each with its property.
fn bound_by(clause: &Clause) -> impl Iterator<Item = (&str, &Word)> {
    let binding = clause.chunk.properties.iter().filter(|(name, _)| Check::of(name).binds());
    binding.flat_map(|(name, value)| value.items().iter().filter_map(variable).map(|it| (name.as_str(), it)))
}

fn variable(value: &Value) -> Option<&Word> {
    if let Value::Variable(name) = value { Some(name) } else { None }
}

fn reserved_names(clause: &Clause, is_action: bool, found: &mut Vec<Problem>) {
    let known = |of_actions: bool| {
        let keyed = Operation::KEYED.iter().map(|(name, _)| *name).filter(move |_| of_actions);
        IN_BOTH.split(' ').chain(if of_actions { IN_ACTIONS } else { IN_CONDITIONS }.split(' ')).chain(keyed)
    };
    let names = clause.chunk.properties.iter().map(|(name, _)| name.as_str());
    for name in names.filter(|name| !is_lasting(name) && !known(is_action).any(|known| known == *name)) {
        let message = match name {
            "@invoke" => "`@invoke` is retired, and is ignored; write `@do`".into(),
            "@enter" | "@leave" => format!("`{name}` is retired, and is ignored; use `@do task` and `@do done`"),
            _ if known(!is_action).any(|known| known == name) => {
                format!("`{name}` belongs in {}", if is_action { "a condition" } else { "an action, after `=>`" })
            }
            _ => {
                let advice =
                    suggestion(name, known(is_action)).unwrap_or("names that start with `@` are reserved".into());
                format!("unknown property {}; {advice}", quote(name))
            }
        };
        found.push(Problem::at(clause.position, message));
    }
}

fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    agent_tk_tst::internal::nearest(word, known).map(|near| format!("did you mean `{near}`?"))
}
