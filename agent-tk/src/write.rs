//! The unit in which the journal and the knowledge base reach a store.

use serde::Serialize;

/// A change to one entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The key.
    pub key: String,
    /// The new value; `None` deletes.
    pub value: Option<Vec<u8>>,
}

impl Write {
    pub(crate) fn put(key: String, value: &impl Serialize) -> Self {
        // Stored types have only text and numbers as keys, so writing them cannot fail.
        Self { key, value: Some(serde_json::to_vec(value).unwrap_or_default()) }
    }

    pub(crate) fn delete(key: String) -> Self {
        Self { key, value: None }
    }
}
