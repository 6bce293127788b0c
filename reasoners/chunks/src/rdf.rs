//! Chunks as RDF.

use crate::chunk::{Chunk, GENERATED};
use crate::value::{self, Value};
use foldhash::HashMap;

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
/// The namespace of names that no `@rdfmap` covers.
const DEFAULT_BASE: &str = "urn:chunks:";

/// Writes chunks as N-Quads, with the IRIs that the `@rdfmap` chunks among them give.
///
/// A chunk is a node with a type and one statement for each property, a link is one statement, a list is an RDF list,
/// and a context is a named graph.
pub fn to_rdf<'a>(chunks: impl IntoIterator<Item = &'a Chunk>) -> String {
    let chunks: Vec<&Chunk> = chunks.into_iter().collect();
    let mut writer = Writer { base: DEFAULT_BASE.into(), ..Writer::default() };
    let prefixes = chunks.iter().filter(|it| it.kind == "@prefix").filter_map(|it| Some((it.id.clone()?, *it)));
    let prefixes: HashMap<_, _> = prefixes.collect();
    for map in chunks.iter().filter(|chunk| chunk.kind == "@rdfmap") {
        let cited = map.value("@prefix").into_iter().flat_map(Value::items).filter_map(|id| prefixes.get(&id.word()?));
        for (prefix, iri) in cited.flat_map(|chunk| texts(chunk)) {
            writer.prefixes.insert(prefix.trim_end_matches(':'), iri);
        }
        writer.names.extend(texts(map));
        writer.base = map.value("@base").and_then(Value::word).map_or(writer.base, String::from);
    }
    chunks.iter().filter(|chunk| !chunk.kind.starts_with('@')).for_each(|chunk| writer.chunk(chunk));
    writer.output
}

fn texts(chunk: &Chunk) -> impl Iterator<Item = (&str, String)> {
    chunk.plain().filter_map(|(name, value)| Some((name.as_str(), value.word()?.into())))
}

#[derive(Default)]
struct Writer<'a> {
    base: String,
    names: HashMap<&'a str, String>,
    prefixes: HashMap<&'a str, String>,
    /// The context of the chunk that is being written, with a space after it.
    graph: String,
    blanks: usize,
    output: String,
}

impl Writer<'_> {
    fn chunk(&mut self, chunk: &Chunk) {
        self.graph = chunk.value("@context").and_then(Value::word).map(|it| self.node(&it) + " ").unwrap_or_default();
        let is_bare = chunk.given_id().is_none() && chunk.plain().next().is_none();
        if let (true, Some(Value::Name(subject)), Some(object)) =
            (is_bare, chunk.value("@subject"), chunk.value("@object"))
        {
            let object = self.value(object);
            return self.statement(&self.node(subject), &self.iri(&chunk.kind), &object);
        }
        let node = chunk.id.as_ref().map(|id| self.node(id)).unwrap_or_else(|| self.blank());
        self.statement(&node, &format!("<{RDF}type>"), &self.iri(&chunk.kind));
        for (name, value) in &chunk.properties {
            let predicate = match name.strip_prefix('@') {
                Some(role @ ("subject" | "object")) => format!("<{RDF}{role}>"),
                Some(_) => continue,
                None => self.iri(name),
            };
            let object = self.value(value);
            self.statement(&node, &predicate, &object);
        }
    }

    fn value(&mut self, value: &Value) -> String {
        let typed = |kind: &str| format!("\"{value}\"^^<{XSD}{kind}>");
        match value {
            Value::Number(number) => typed(if number.fract() == 0.0 { "integer" } else { "double" }),
            Value::Boolean(_) => typed("boolean"),
            Value::Name(name) => match value::date(name) {
                Some(pieces) if pieces.time().is_some() => format!("\"{pieces}\"^^<{XSD}dateTime>"),
                Some(_) => typed("date"),
                None => self.node(name),
            },
            Value::List(items) => items.iter().rev().fold(format!("<{RDF}nil>"), |rest, item| {
                let (cell, item) = (self.blank(), self.value(item));
                self.statement(&cell, &format!("<{RDF}first>"), &item);
                self.statement(&cell, &format!("<{RDF}rest>"), &rest);
                cell
            }),
            // N-Quads has every escape that JSON has.
            text => text.to_json().to_string(),
        }
    }

    fn node(&self, name: &str) -> String {
        match name.strip_prefix(GENERATED).filter(|label| label.chars().all(|c| c.is_ascii_alphanumeric())) {
            Some(label) => format!("_:c{label}"),
            None => self.iri(name),
        }
    }

    fn blank(&mut self) -> String {
        self.blanks += 1;
        format!("_:b{}", self.blanks)
    }

    fn iri(&self, name: &str) -> String {
        let mapped = self.names.get(name).map(String::as_str);
        let text = mapped.unwrap_or(name);
        let iri = match text.split_once(':').map(|(prefix, rest)| (self.prefixes.get(prefix), rest)) {
            Some((Some(namespace), rest)) => format!("{namespace}{rest}"),
            Some((None, rest)) if mapped.is_some() || rest.starts_with("//") => text.into(),
            _ => format!("{}{text}", self.base),
        };
        let escape = |c: char| match c {
            '\0'..=' ' | '<' | '>' | '"' | '{' | '}' | '|' | '^' | '`' | '\\' => format!("%{:02X}", c as u8),
            _ => c.into(),
        };
        format!("<{}>", iri.chars().map(escape).collect::<String>())
    }

    fn statement(&mut self, subject: &str, predicate: &str, object: &str) {
        self.output += &format!("{subject} {predicate} {object} {}.\n", self.graph);
    }
}
