//! A leaf as a platform adapter sees it.

use crate::invalid::Fields;
use crate::{Invalid, Kind, Motion, Node, NodeId, Tree, time};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::{sync::Arc, time::Duration};

/// One action to estimate or execute: a name and its parameters.
///
/// ```
/// let task = agent_tk_tst::Task::parse("{name: water, params: {litres: 2, soak: 5m}}")?;
/// let leaf = task.leaves().next().ok_or("no leaf")?;
/// assert_eq!(leaf.param::<f64>("litres")?, 2.0);
/// assert_eq!(leaf.param::<Option<String>>("bed")?, None);
/// assert_eq!(leaf.duration("soak")?.map(|soak| soak.as_secs()), Some(300));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Leaf {
    tree: Arc<Tree>,
    id: NodeId,
}

impl Leaf {
    /// The node `id` of `tree`.
    #[doc(hidden)]
    pub fn new(tree: Arc<Tree>, id: NodeId) -> Self {
        Self { tree, id }
    }

    fn node(&self) -> &Node {
        &self.tree[self.id]
    }

    /// The action's name, in lower case.
    pub fn name(&self) -> &str {
        &self.node().name
    }

    /// The user's label for this leaf.
    pub fn label(&self) -> Option<&str> {
        self.node().label.as_deref()
    }

    /// What kind of leaf this is.
    #[doc(hidden)]
    pub fn kind(&self) -> &Kind {
        &self.node().kind
    }

    /// The checked parameters, if this is a vehicle leaf.
    pub fn motion(&self) -> Option<&Motion> {
        self.node().motion()
    }

    /// Every parameter, as the user wrote it.
    pub fn params(&self) -> &Map<String, Value> {
        &self.node().params
    }

    /// One parameter, whatever its letter case. The error names it, and can be returned as a refusal or a failure.
    /// Ask for an `Option` where it may be missing.
    pub fn param<T: DeserializeOwned>(&self, name: &str) -> Result<T, Invalid> {
        match self.raw(name) {
            Some(value) => {
                T::deserialize(value).map_err(|cause| Invalid::at("", format!("parameter `{name}`: {cause}")))
            }
            None => T::deserialize(&Value::Null).map_err(|_| Invalid::at("", format!("parameter `{name}` is missing"))),
        }
    }

    /// A parameter that holds seconds or a string such as `"2m"`, if it is given.
    pub fn duration(&self, name: &str) -> Result<Option<Duration>, Invalid> {
        self.raw(name)
            .map(time::duration)
            .transpose()
            .map_err(|cause| Invalid::at("", format!("parameter `{name}`: {cause}")))
    }

    fn raw(&self, name: &str) -> Option<&Value> {
        Fields { map: self.params(), pointer: "" }.get(name)
    }
}
