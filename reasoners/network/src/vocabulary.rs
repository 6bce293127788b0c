//! The network's conventions, as short calls: sets, `nrel_` relations, `rrel_` roles, and elements as values.

use agent_tk::Error;
use agent_tk::knowledge::{Connector, Element, Graph, Kind, Transaction};
use serde_json::Value;

/// The relation that says what went wrong with a request, a trigger or a device.
pub(crate) const ERROR: &str = "nrel_error";

pub(crate) trait Look {
    /// The membership arcs from the set with this name.
    fn memberships(&self, set: &str) -> impl Iterator<Item = Connector>;
    /// The membership arcs from the set with this name to `element`.
    fn arcs_to(&self, set: &str, element: Element) -> impl Iterator<Item = Connector>;
    /// The connectors from `element` that are in the relation or role with this name.
    fn related(&self, element: Element, relation: &str) -> impl Iterator<Item = Connector>;
    /// The newest such connector's target, as a value.
    fn property(&self, element: Element, relation: &str) -> Option<Value>;
    fn degree(&self, element: Element) -> usize;
}

impl Look for Graph {
    fn memberships(&self, set: &str) -> impl Iterator<Item = Connector> {
        self.find(set).into_iter().flat_map(|set| self.outgoing(set)).filter(|arc| arc.states(Kind::Member))
    }

    fn arcs_to(&self, set: &str, element: Element) -> impl Iterator<Item = Connector> {
        let arcs = self.find(set).into_iter().flat_map(move |set| self.between(set, element));
        arcs.filter(|arc| arc.states(Kind::Member))
    }

    fn related(&self, element: Element, relation: &str) -> impl Iterator<Item = Connector> {
        self.outgoing(element).filter(move |arc| !arc.variable && self.arcs_to(relation, arc.id).next().is_some())
    }

    fn property(&self, element: Element, relation: &str) -> Option<Value> {
        self.related(element, relation).max_by_key(|arc| arc.id).map(|arc| value(self, arc.target))
    }

    fn degree(&self, element: Element) -> usize {
        self.outgoing(element).len() + self.incoming(element).len()
    }
}

pub(crate) trait Edit {
    /// Puts `element` into the set with this name, unless it is there.
    fn put(&mut self, set: &str, element: Element) -> Result<(), Error>;
    /// Takes it out, and returns whether it was in.
    fn take_out(&mut self, set: &str, element: Element) -> bool;
    /// Adds `source => relation: target`, or the like for another kind of connector.
    fn relate(&mut self, source: Element, kind: Kind, relation: &str, target: Element) -> Result<(), Error>;
    /// Makes `content` the one value of a relation; `None` leaves none. It changes nothing that is so already.
    fn set_property(&mut self, element: Element, relation: &str, content: Option<Value>) -> Result<(), Error>;
    /// Erases `element`, and the nameless links that it leaves unused.
    fn erase_with_links(&mut self, element: Element);
}

impl Edit for Transaction<'_> {
    fn put(&mut self, set: &str, element: Element) -> Result<(), Error> {
        if self.arcs_to(set, element).next().is_none() {
            let set = self.node(set)?;
            self.connect(set, Kind::Member, element)?;
        }
        Ok(())
    }

    fn take_out(&mut self, set: &str, element: Element) -> bool {
        let arcs: Vec<Connector> = self.arcs_to(set, element).collect();
        arcs.iter().for_each(|arc| self.erase(arc.id));
        !arcs.is_empty()
    }

    fn relate(&mut self, source: Element, kind: Kind, relation: &str, target: Element) -> Result<(), Error> {
        let arc = self.connect(source, kind, target)?;
        self.put(relation, arc)
    }

    fn set_property(&mut self, element: Element, relation: &str, content: Option<Value>) -> Result<(), Error> {
        let arcs: Vec<Connector> = self.related(element, relation).collect();
        if arcs.len() <= 1 && self.property(element, relation) == content {
            return Ok(());
        }
        arcs.iter().for_each(|arc| self.erase_with_links(arc.id));
        let link = content.map(|content| self.add_link(content, false)).transpose()?;
        link.map_or(Ok(()), |link| self.relate(element, Kind::Arc, relation, link))
    }

    fn erase_with_links(&mut self, element: Element) {
        let targets: Vec<Element> = self.outgoing(element).chain(self.connector(element)).map(|it| it.target).collect();
        self.erase(element);
        for link in targets {
            if self.content(link).is_some() && self.name(link).is_none() && self.degree(link) == 0 {
                self.erase(link);
            }
        }
    }
}

/// An element as results show it: a link's content (null while a reading is stale), else its name, else a connector
/// in SCs, else `#` and its id.
pub fn value(graph: &Graph, element: Element) -> Value {
    match (graph.content(element), graph.name(element)) {
        (Some(_), _) if graph.is_stale(element) => Value::Null,
        (Some(content), _) => content.clone(),
        (None, Some(name)) => name.into(),
        (None, None) => describe(graph, element).into(),
    }
}

/// An element in a few words of SCs, for people.
pub(crate) fn describe(graph: &Graph, element: Element) -> String {
    fn within(graph: &Graph, element: Element, depth: usize) -> String {
        match (graph.name(element), graph.content(element), graph.connector(element)) {
            (Some(name), ..) => name.into(),
            (_, Some(Value::String(text)), _) => format!("[{text:.80}]"),
            (_, Some(content), _) => format!("[{:.80}]", content.to_string()),
            (.., Some(it)) if depth > 0 => {
                let [source, target] = [it.source, it.target].map(|end| within(graph, end, depth - 1));
                format!("({source} {} {target})", crate::scs::symbol(it.kind))
            }
            _ => format!("#{}", element.0),
        }
    }
    within(graph, element, 3)
}

/// A value as text: a string is itself, and anything else is JSON.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A task or other document, which in SCs is most easily written as YAML or JSON text.
pub(crate) fn document(value: Value) -> Result<Value, Error> {
    use agent_tk::tst::internal::document::parse;
    Ok(match value.as_str().map(str::trim_start) {
        // On one line YAML has braces, which without the marker would make it JSON.
        Some(text) if text.starts_with(['{', '[']) => parse(text).or_else(|_| parse(&format!("--- {text}")))?,
        Some(text) => parse(text)?,
        None => value,
    })
}
