//! The grammar: chunks, links and rules in their short form.

use super::scanner::Scanner;
use super::{Clause, RuleText};
use crate::chunk::{Chunk, MAX_PROPERTIES};
use crate::problem::{Position, Problem, quote};
use crate::value::{MAX_LIST, Value};
use crate::word::Word;
use foldhash::HashSet;
use std::sync::Arc;

pub(super) enum Statement {
    Chunk(Clause),
    Rule(RuleText),
}

/// The statements of `text`. What follows an error means nothing.
pub(super) fn statements(text: &str) -> impl Iterator<Item = Result<Statement, Problem>> {
    let mut scanner = Scanner::new(text);
    std::iter::from_fn(move || {
        scanner.skip_lines();
        scanner.peek()?;
        Some(link(&mut scanner).map_or_else(|| chunk_or_rule(&mut scanner), |link| Ok(Statement::Chunk(link))))
    })
}

/// Many facts have the same type and properties, and need only one copy of each name.
pub(super) fn share_names(chunk: &mut Chunk, names: &mut HashSet<Word>) {
    chunk.properties.shrink_to_fit();
    for name in chunk.properties.iter_mut().map(|(name, _)| name).chain([&mut chunk.kind]) {
        match names.get(name) {
            Some(known) => *name = known.clone(),
            None => _ = names.insert(name.clone()),
        }
    }
}

/// Three names alone on a line. Anything else is left for `chunk_or_rule` to read or to refuse.
fn link(scanner: &mut Scanner<'_>) -> Option<Clause> {
    let mut ahead = scanner.clone();
    let mut next = || {
        // Most statements are chunks, and wording an error for their `{` takes longer than reading them.
        let atom = ahead.peek().filter(|c| *c != '{').and_then(|_| ahead.atom().ok());
        ahead.skip_spaces();
        atom.filter(Value::is_ground)
    };
    let (subject, kind, object) = (next()?, next()?.name()?.clone(), next()?);
    if !ahead.at_line_end() || subject.name().is_some_and(|name| name.starts_with(['@', '/'])) {
        return None;
    }
    let chunk = Chunk { kind, id: None, properties: vec![("@subject".into(), subject), ("@object".into(), object)] };
    let position = std::mem::replace(scanner, ahead).position;
    Some(Clause { negated: false, chunk: Arc::new(chunk), position })
}

fn chunk_or_rule(scanner: &mut Scanner<'_>) -> Result<Statement, Problem> {
    let first = clause(scanner)?;
    let (position, mut conditions) = (first.position, vec![first]);
    let mut comma = false;
    while !scanner.eat("=>") {
        if comma {
            conditions.push(clause(scanner)?);
            comma = false;
        } else if scanner.eat(",") {
            comma = true;
            scanner.skip_lines();
        } else if conditions.len() > 1 || conditions[0].negated {
            return Err(scanner.unexpected("`,` and another condition, or `=>`"));
        } else {
            return Ok(Statement::Chunk(conditions.remove(0)));
        }
    }
    let mut actions = Vec::new();
    while actions.is_empty() || scanner.eat(",") {
        scanner.skip_lines();
        actions.push(clause(scanner)?);
    }
    RuleText::new(None, position, conditions, actions).map(Statement::Rule)
}

/// A chunk with any `!` before it, and the white space after it.
fn clause(scanner: &mut Scanner<'_>) -> Result<Clause, Problem> {
    let position = scanner.position;
    let negated = scanner.negations() % 2 == 1;
    scanner.skip_spaces();
    let kind = if scanner.eat("*") { "*".into() } else { scanner.name("the type of a chunk")? };
    scanner.skip_lines();
    let id = if scanner.peek() == Some('{') { None } else { Some(scanner.name("`{` or the chunk's id")?) };
    scanner.skip_lines();
    if !scanner.eat("{") {
        let start = quote(format!("{kind} {}", id.unwrap_or_default()));
        let message = format!("{start} starts neither a chunk, which has `{{…}}`, nor a link of three names on a line");
        return Err(Problem::at(position, message));
    }
    let mut chunk = Chunk { kind, id, properties: Vec::new() };
    properties(scanner, &mut chunk, position)?;
    scanner.skip_lines();
    Ok(Clause { negated, chunk: Arc::new(chunk), position })
}

fn properties(scanner: &mut Scanner<'_>, chunk: &mut Chunk, start: Position) -> Result<(), Problem> {
    loop {
        scanner.skip_lines();
        if scanner.eat("}") {
            return Ok(());
        } else if scanner.eat(";") {
            continue;
        } else if scanner.peek().is_none() {
            return Err(Problem::at(start, format!("the chunk {} has no closing `}}`", quote(&chunk.kind))));
        }
        let name = scanner.name("a property or `}`")?;
        scanner.skip_spaces();
        if scanner.peek() == Some('{') {
            let message = format!("chunks do not nest; does the one on line {} lack its `}}`?", start.0);
            return Err(Problem::at(scanner.position, message));
        }
        chunk.set(&name, values(scanner, &name)?);
        if chunk.properties.len() > MAX_PROPERTIES {
            return Err(Problem::at(start, format!("a chunk has at most {MAX_PROPERTIES} properties")));
        } else if !scanner.at_line_end() && !matches!(scanner.peek(), Some(';' | '}')) {
            return Err(scanner.unexpected("`,` between items, `;` between properties, or `}`"));
        }
    }
}

fn values(scanner: &mut Scanner<'_>, property: &Word) -> Result<Value, Problem> {
    let (position, mut items) = (scanner.position, Vec::new());
    while items.is_empty() || scanner.eat(",") {
        if !items.is_empty() {
            scanner.skip_lines();
        }
        items.push(item(scanner)?);
        scanner.skip_spaces();
    }
    let wrong = |cause: String| Problem::at(position, format!("{}: {cause}", quote(property)));
    if items.len() > MAX_LIST {
        return Err(wrong(format!("a list has at most {MAX_LIST} items")));
    } else if items.len() > 1 && items.contains(&Value::Absent) {
        return Err(wrong("a bare `!` cannot be an item of a list; `*` stands for any item".into()));
    }
    Ok(Value::list(items).unwrap_or(Value::Absent))
}

fn item(scanner: &mut Scanner<'_>) -> Result<Value, Problem> {
    let negations = scanner.negations();
    scanner.skip_spaces();
    let is_bare = negations > 0 && (scanner.at_line_end() || matches!(scanner.peek(), Some(';' | ',' | '}')));
    Ok(match (if is_bare { Value::Any } else { scanner.atom()? }, negations % 2 == 1) {
        (value, false) => value,
        (Value::Any, true) => Value::Absent,
        (value, true) => Value::Not(Arc::new(value)),
    })
}
