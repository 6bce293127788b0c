//! SCs, the text form of the network.

mod content;
mod export;
mod files;
mod parser;
mod scanner;

pub use export::export;
pub use files::{FileError, read_files};

use crate::vocabulary::Edit;
use agent_tk::knowledge::{Element, Kind, Transaction};
use agent_tk::{Error, Knowledge};
use serde_json::Value;

const MAX_BYTES: usize = 128 << 20;

/// Each connector's symbol, and its symbol when written from the target. Longer symbols come first.
const SYMBOLS: [(Kind, &str, &str); 7] = [
    (Kind::Edge, "<=>", "<=>"),
    (Kind::Negative, "-|>", "<|-"),
    (Kind::Arc, "=>", "<="),
    (Kind::Member, "->", "<-"),
    (Kind::Temporary, "~>", "<~"),
    (Kind::Temporary, "..>", "<.."),
    (Kind::Fuzzy, "/>", "</"),
];

pub(crate) fn symbol(kind: Kind) -> &'static str {
    SYMBOLS.iter().find(|it| it.0 == kind).map_or("", |it| it.1)
}

/// A mistake in SCs, or a warning, with its place.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
#[non_exhaustive]
pub struct Mistake {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, from 1, in characters.
    pub column: usize,
    /// The cause.
    pub message: String,
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Setup(mistake.to_string())
    }
}

/// An element as it was written. A connector comes after its ends, which are indexes of other items.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item {
    pub kind: Kind,
    pub variable: bool,
    pub ends: [u32; 2],
    pub name: Option<Box<str>>,
    pub content: Option<Box<Value>>,
}

/// SCs that has been read, and can be written to a network.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(crate) items: Vec<Item>,
    /// The tuples and structures that brackets made, each with the name of its kind.
    kinds: Vec<(&'static str, u32)>,
    warnings: Vec<Mistake>,
}

impl Document {
    /// Reads SCs that has no `file://` links. The last `;;` may be left out.
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        parser::parse(text, None)
    }

    /// What is doubtful, but no mistake.
    pub fn warnings(&self) -> &[Mistake] {
        &self.warnings
    }

    /// The same for texts that differ only in spacing and comments. It is stored, so it is the same on every machine
    /// and in every version: a file whose digest changes is loaded anew, and its triggers fire again.
    pub(crate) fn digest(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for Item { kind, variable, ends, name, content } in &self.items {
            hasher.update(&serde_json::to_vec(&(symbol(*kind), variable, ends, name, content)).unwrap_or_default());
        }
        hasher.finalize()
    }

    /// Adds it to the network, and returns the elements that it mentions. A name that exists means that element.
    pub fn write(&self, network: &mut Transaction<'_>) -> Result<Vec<Element>, Error> {
        let mut elements: Vec<Element> = Vec::with_capacity(self.items.len());
        network.reserve(self.items.len());
        for Item { kind, variable, ends, name, content } in &self.items {
            let known = name.as_ref().and_then(|name| network.find_as(name, *variable));
            let element = match (known, content) {
                _ if kind.is_connector() => {
                    let [source, target] = ends.map(|end| elements[end as usize]);
                    let same = |id: &Element| {
                        network
                            .connector(*id)
                            .is_some_and(|it| (it.source, it.kind, it.target) == (source, *kind, target))
                    };
                    known.filter(same).map_or_else(|| network.add_connector(source, *kind, target, *variable), Ok)?
                }
                (Some(link), Some(content)) => network.set_content(link, Value::clone(content)).map(|()| link)?,
                (Some(known), None) => known,
                (None, Some(content)) => network.add_link(Value::clone(content), *variable)?,
                (None, None) => network.add_node(name.as_deref(), *variable)?,
            };
            if let Some(name) = name.as_deref().filter(|_| network.name(element).is_none()) {
                network.set_name(element, name)?;
            }
            elements.push(element);
        }
        self.kinds.iter().try_for_each(|(kind, item)| network.put(kind, elements[*item as usize]))?;
        Ok(elements)
    }
}

/// Adds all of `documents` or none, and returns how many elements are new.
pub async fn add(knowledge: &Knowledge, documents: Vec<Document>) -> Result<usize, Error> {
    let write = |network: &mut Transaction<'_>| {
        let before = network.len();
        documents.into_iter().try_for_each(|document| document.write(network).map(drop))?;
        Ok(network.len() - before)
    };
    knowledge.change(write).await
}
