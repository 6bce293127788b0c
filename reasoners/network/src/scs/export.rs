//! Writes a network as SCs.

use super::scanner::{escape, is_plain};
use super::{content, symbol};
use crate::vocabulary::Look;
use agent_tk::knowledge::{Connector, Element, Graph, Kind};
use std::collections::{HashMap, HashSet};

/// The whole network as SCs, which reads back as the same graph. Connectors keep their order.
pub fn export(graph: &Graph) -> String {
    let mut elements: Vec<Element> = graph.elements().collect();
    elements.sort_unstable();
    let mut writer = Writer { graph, text: String::new(), labels: HashMap::new() };
    let mut written = HashSet::new();
    for connector in elements.iter().filter_map(|element| graph.connector(*element)) {
        if !written.remove(&connector.id) {
            writer.connector(connector, &mut written);
        }
    }
    for element in elements.into_iter().filter(|it| graph.degree(*it) == 0 && graph.connector(*it).is_none()) {
        // Mentioning a named link defines it.
        let (length, word) = (writer.text.len(), writer.mention(element));
        if writer.text.len() == length {
            writer.text += &format!("{word};;\n");
        }
    }
    writer.text
}

struct Writer<'a> {
    graph: &'a Graph,
    text: String,
    /// The nameless elements and the links that have been mentioned, each with its number.
    labels: HashMap<Element, usize>,
}

impl Writer<'_> {
    /// Adds to `written` the attributes that the sentence includes.
    fn connector(&mut self, connector: Connector, written: &mut HashSet<Element>) {
        let graph = self.graph;
        let is_attribute = |it: &Connector| {
            let is_bare = graph.degree(it.id) == 0 && graph.name(it.id).is_none();
            it.kind == Kind::Member && is_bare && graph.connector(it.source).is_none()
        };
        let attributes: Vec<Connector> = graph.incoming(connector.id).take_while(is_attribute).collect();
        let mark = if connector.variable { "_" } else { "" };
        let mut sentence = format!("{} {mark}{} ", self.mention(connector.source), symbol(connector.kind));
        for attribute in &attributes {
            sentence += &(self.mention(attribute.source) + if attribute.variable { ":: " } else { ": " });
            written.insert(attribute.id);
        }
        sentence += &self.mention(connector.target);
        if graph.degree(connector.id) > attributes.len() || graph.name(connector.id).is_some() {
            sentence = format!("{} = ({sentence})", self.label(connector.id));
        }
        self.text += &sentence;
        self.text += ";;\n";
    }

    /// How to write an element. A link that needs a label is defined first.
    fn mention(&mut self, element: Element) -> String {
        let Some(content) = self.graph.content(element) else { return self.label(element) };
        if self.graph.name(element).is_none() && self.graph.degree(element) <= 1 {
            return format!("{}{}", if self.graph.is_variable(element) { "_" } else { "" }, content::write(content));
        }
        let (is_new, label) = (!self.labels.contains_key(&element), self.label(element));
        if is_new {
            self.labels.entry(element).or_default();
            self.text += &format!("{label} = {};;\n", content::write(content));
        }
        label
    }

    fn label(&mut self, element: Element) -> String {
        let (variable, next) = (self.graph.is_variable(element), self.labels.len() + 1);
        let mark = if variable { "_" } else { "" };
        match self.graph.name(element) {
            Some(name) if is_plain(name, variable) => name.into(),
            Some(name) => format!("{mark}`{}`", escape(name, "`\\")),
            None => format!("..{mark}e{}", self.labels.entry(element).or_insert(next)),
        }
    }
}
