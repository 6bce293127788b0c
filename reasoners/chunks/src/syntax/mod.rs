//! Reads rule and fact files.

mod parser;
mod scanner;

use crate::chunk::Chunk;
use crate::problem::{Position, Problem, quote};
use crate::value::Value;
use crate::word::Word;
use foldhash::{HashMap, HashSet};
use parser::Statement;
use std::{fmt, str::FromStr, sync::Arc};

const MAX_BYTES: usize = 16 << 20;
/// The most conditions and actions in one rule.
const MAX_CLAUSES: usize = 256;
/// The most values in a document's long rules. Many rules can cite one large chunk, so its size is no bound.
const MAX_CITED_VALUES: usize = 1_000_000;

/// A chunk as it stands in a text.
#[derive(Clone, Debug)]
pub(crate) struct Clause {
    pub negated: bool,
    pub chunk: Arc<Chunk>,
    pub position: Position,
}

/// A rule as it was written, in either form.
#[derive(Clone, Debug)]
pub(crate) struct RuleText {
    pub id: Option<Word>,
    pub position: Position,
    /// Its `@strength`.
    pub strength: Option<f64>,
    pub conditions: Vec<Clause>,
    pub actions: Vec<Clause>,
}

impl RuleText {
    fn new(
        id: Option<Word>,
        position: Position,
        conditions: Vec<Clause>,
        actions: Vec<Clause>,
    ) -> Result<Self, Problem> {
        let rule = Self { id, position, strength: None, conditions, actions };
        let has_bad_module = |it: &&Clause| it.chunk.value("@module").is_some_and(|module| module.name().is_none());
        if let Some(clause) = rule.clauses().find(has_bad_module) {
            Err(Problem::at(clause.position, "`@module` takes one name, written out"))
        } else if let Some(action) = rule.actions.iter().find(|action| action.negated) {
            Err(Problem::at(action.position, "an action cannot be negated; `@do clear` empties a buffer"))
        } else if rule.clauses().count() > MAX_CLAUSES {
            Err(Problem::at(position, format!("a rule has at most {MAX_CLAUSES} conditions and actions")))
        } else {
            Ok(rule)
        }
    }

    /// The long form: `head` cites its conditions and actions, which `find` looks up by id.
    pub fn long(head: &Clause, find: impl Fn(&Word) -> Option<Clause>) -> Result<Self, Problem> {
        let wrong = |message: String| Problem::at(head.position, message);
        let cited = |property: &str| {
            let ids = head.chunk.value(property).ok_or_else(|| wrong(format!("this rule has no `{property}`")))?;
            let clauses = ids.items().iter().take(MAX_CLAUSES + 1).map(|item| {
                let (negated, id) = if let Value::Not(id) = item { (true, &**id) } else { (false, item) };
                let missing = || wrong(format!("`{property}` cites {}, but no chunk has that id", quote(id)));
                id.word().as_ref().and_then(&find).map(|clause| Clause { negated, ..clause }).ok_or_else(missing)
            });
            clauses.collect::<Result<Vec<_>, _>>()
        };
        let mut rule = Self::new(head.chunk.id.clone(), head.position, cited("@condition")?, cited("@action")?)?;
        if let Some(strength) = head.chunk.value("@strength") {
            let valid = strength.number().filter(|number| (0.0..=1.0).contains(number));
            rule.strength = Some(valid.ok_or_else(|| wrong("a rule's `@strength` is a number from 0 to 1".into()))?);
        }
        Ok(rule)
    }

    pub fn clauses(&self) -> impl Iterator<Item = &Clause> {
        self.conditions.iter().chain(&self.actions)
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        self.id.as_ref().map_or_else(|| format!("the rule on line {}", self.position.0), |id| format!("the rule {id}"))
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.negated { "!" } else { "" }, self.chunk)
    }
}

impl fmt::Display for RuleText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |clauses: &[Clause]| clauses.iter().map(Clause::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "{} => {}", list(&self.conditions), list(&self.actions))
    }
}

/// A file of rules, facts or both. It is read with `parse`; `Display` writes it with one statement on each line.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// The chunks and links outside the short rules, each with whether it belongs to a long rule.
    pub(crate) chunks: Vec<(Clause, bool)>,
    /// The rules in written order, each with whether it has the long form.
    pub(crate) rules: Vec<(Arc<RuleText>, bool)>,
}

impl Document {
    /// How many rules it has.
    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    /// How many chunks it has, counting each rule, condition and action as one.
    #[doc(hidden)]
    pub fn chunk_count(&self) -> usize {
        let short = self.rules.iter().filter(|(_, long)| !long);
        self.chunks.len() + short.map(|(rule, _)| 1 + rule.clauses().count()).sum::<usize>()
    }

    /// The chunks that belong to no rule.
    pub fn facts(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().filter(|(_, in_rule)| !in_rule).map(|(clause, _)| &*clause.chunk)
    }

    fn resolve_long_rules(&mut self) -> Result<(), Problem> {
        let chunks = self.chunks.iter().map(|(clause, _)| clause);
        let by_id: HashMap<&Word, &Clause> =
            chunks.clone().filter_map(|it| Some((it.chunk.id.as_ref()?, it))).collect();
        let is_head = |it: &&Clause| {
            it.chunk.kind == "rule" && ["@condition", "@action"].iter().any(|name| it.chunk.value(name).is_some())
        };
        let (mut used, mut values) = (HashSet::default(), 0);
        for head in chunks.filter(is_head) {
            let rule = RuleText::long(head, |id| by_id.get(id).copied().cloned())?;
            let properties = rule.clauses().flat_map(|clause| &clause.chunk.properties);
            values += properties.map(|(_, value)| value.items().len()).sum::<usize>();
            if values > MAX_CITED_VALUES {
                return Err(Problem::at(head.position, format!("the rules cite more than {MAX_CITED_VALUES} values")));
            }
            used.extend(rule.clauses().chain([head]).map(|clause| clause.position));
            self.rules.push((Arc::new(rule), true));
        }
        self.rules.sort_by_key(|(rule, _)| rule.position);
        self.chunks.iter_mut().for_each(|(clause, in_rule)| *in_rule = used.contains(&clause.position));
        Ok(())
    }
}

impl FromStr for Document {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.len() > MAX_BYTES {
            return Err(Problem::at((1, 1), "the text is larger than the limit of 16 MiB"));
        }
        let (mut document, mut names) = (Self::default(), HashSet::default());
        for statement in parser::statements(text) {
            match statement? {
                Statement::Chunk(mut clause) => {
                    parser::share_names(Arc::make_mut(&mut clause.chunk), &mut names);
                    document.chunks.push((clause, false));
                }
                Statement::Rule(rule) => document.rules.push((Arc::new(rule), false)),
            }
        }
        document.resolve_long_rules().map(|()| document)
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chunks.iter().try_for_each(|(clause, _)| writeln!(f, "{clause}"))?;
        self.rules.iter().filter(|(_, long)| !long).try_for_each(|(rule, _)| writeln!(f, "{rule}"))
    }
}

/// Reads one chunk or link that is data: it has no variable, wildcard or negation.
impl FromStr for Chunk {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let mut statements = parser::statements(text);
        let (Some(Statement::Chunk(clause)), None) = (statements.next().transpose()?, statements.next().transpose()?)
        else {
            return Err(Problem::at((1, 1), "expected exactly one chunk, such as `start {}`"));
        };
        if clause.chunk.kind == "*" || clause.chunk.properties.iter().any(|(_, value)| !value.is_ground()) {
            return Err(Problem::at(clause.position, "only a rule can have `?`, `*` or `!`"));
        }
        Ok(Arc::unwrap_or_clone(clause.chunk))
    }
}
