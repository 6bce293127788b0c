//! A chunk, and its JSON form.

use crate::value::Value;
use crate::word::Word;
use serde_json::{Map, Value as Json};
use std::fmt;

/// The most properties that a chunk is read with.
pub(crate) const MAX_PROPERTIES: usize = 1024;
/// How the ids that the engine makes up begin.
pub(crate) const GENERATED: &str = "_:";
/// The most parts of a dotted name that become levels of JSON.
const MAX_NESTING: usize = 16;

/// A type, an id and some properties. It is read from text with `parse`, and `Display` writes that text.
///
/// ```
/// use agent_tk_chunks::Chunk;
///
/// let chunk = Chunk::new("move-to").with("waypoint", serde_json::json!({"x": 4, "y": 2.5})).with("speed", "fast");
/// assert_eq!(chunk, "move-to {waypoint.x 4; waypoint.y 2.5; speed fast}".parse()?);
/// assert_eq!(chunk.get("waypoint.x"), Some(4.into()));
/// # Ok::<(), agent_tk_chunks::Problem>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub(crate) kind: Word,
    pub(crate) id: Option<Word>,
    pub(crate) properties: Vec<(Word, Value)>,
}

impl Chunk {
    /// A chunk of this type, with no properties.
    pub fn new(kind: &str) -> Self {
        Self { kind: kind.into(), id: None, properties: Vec::new() }
    }

    /// Its type.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// A property's value. Names and strings are both JSON strings.
    pub fn get(&self, name: &str) -> Option<Json> {
        self.value(name).map(Value::to_json)
    }

    /// Sets a property, or with null removes it. Text becomes a name if it is spelled like one. Objects, and lists of
    /// them, become several properties with dotted names.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.flatten(name, &value.into());
        self
    }

    /// The properties whose names do not start with `@`, in order.
    pub fn properties(&self) -> impl Iterator<Item = (&str, Json)> {
        self.plain().map(|(name, value)| (name.as_str(), value.to_json()))
    }

    /// The same properties as the parameters of a task: `a.b` is the key `b` of the object `a`, and `a.0` is the first
    /// item of the list `a`.
    pub fn parameters(&self) -> Map<String, Json> {
        nest(self.properties().collect(), MAX_NESTING)
    }

    #[inline]
    pub(crate) fn value<N: ?Sized>(&self, name: &N) -> Option<&Value>
    where
        Word: PartialEq<N>,
    {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub(crate) fn set<N: ?Sized>(&mut self, name: &N, value: Value)
    where
        Word: PartialEq<N> + for<'a> From<&'a N>,
    {
        match self.properties.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value,
            None => self.properties.push((name.into(), value)),
        }
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<Value> {
        let index = self.properties.iter().position(|(key, _)| key == name)?;
        Some(self.properties.remove(index).1)
    }

    /// Sets a property, or with `None` removes it.
    pub(crate) fn assign(&mut self, name: &str, value: Option<Value>) {
        match value {
            Some(value) => self.set(name, value),
            None => drop(self.remove(name)),
        }
    }

    pub(crate) fn plain(&self) -> impl Iterator<Item = &(Word, Value)> {
        self.properties.iter().filter(|(name, _)| !name.starts_with('@'))
    }

    /// Its id, unless the engine made that up.
    pub(crate) fn given_id(&self) -> Option<&Word> {
        self.id.as_ref().filter(|id| !id.starts_with(GENERATED))
    }

    /// Stops one past the limit of properties, so that a caller can tell that there were too many.
    fn flatten(&mut self, name: &str, json: &Json) {
        match (Value::of_json(json), json) {
            _ if self.properties.len() > MAX_PROPERTIES => {}
            (None, Json::Object(parts)) => {
                parts.iter().for_each(|(key, part)| self.flatten(&format!("{name}.{key}"), part));
            }
            (None, Json::Array(parts)) if !parts.is_empty() => {
                parts.iter().enumerate().for_each(|(index, part)| self.flatten(&format!("{name}.{index}"), part));
            }
            (value, _) => self.assign(name, value),
        }
    }
}

/// Whether a property says something of the world, rather than of the engine's progress.
pub(crate) fn is_lasting(name: &str) -> bool {
    !name.starts_with('@') || matches!(name, "@subject" | "@object" | "@context")
}

fn nest(flat: Vec<(&str, Json)>, levels: usize) -> Map<String, Json> {
    let (mut object, mut groups) = (Map::new(), std::collections::BTreeMap::<_, Vec<_>>::new());
    let whole: foldhash::HashSet<&str> = flat.iter().map(|(name, _)| *name).collect();
    for (name, value) in flat {
        // Beside a property `a`, the name `a.b` stays as it is.
        match name.split_once('.').filter(|(head, _)| levels > 0 && !whole.contains(head)) {
            Some((head, rest)) => groups.entry(head).or_default().push((rest, value)),
            None => drop(object.insert(name.into(), value)),
        }
    }
    for (head, group) in groups {
        let inner = nest(group, levels - 1);
        let list: Option<Json> = (0..inner.len()).map(|index| inner.get(&index.to_string()).cloned()).collect();
        object.insert(head.into(), list.unwrap_or(Json::Object(inner)));
    }
    object
}

impl fmt::Display for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind)?;
        if let Some(id) = self.given_id() {
            write!(f, "{id} ")?;
        }
        write_properties(self.properties.iter(), f)
    }
}

pub(crate) fn write_properties<'a>(
    properties: impl Iterator<Item = &'a (Word, Value)>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    f.write_str("{")?;
    for (index, (name, value)) in properties.enumerate() {
        [if index > 0 { "; " } else { "" }, name, " "].into_iter().try_for_each(|text| f.write_str(text))?;
        write!(f, "{value}")?;
    }
    f.write_str("}")
}
