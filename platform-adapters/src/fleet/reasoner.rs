//! Keys of `[[agent]]` that the program adds to the file, each of which attaches a reasoner.

use super::reading::{Mistakes, reword};
use agent_tk::{Action, Platform};
use serde::de::DeserializeOwned;
use std::{any::Any, path::Path, sync::Arc};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

/// A reasoner's key in one agent's table, and its value.
pub(super) type Section<'a, 'text> = (&'a Reasoner, Spanned<DeValue<'text>>);

/// A configured reasoner, as an adapter and as its own type.
pub(super) type Attached = (Arc<dyn Platform>, Arc<dyn Any + Send + Sync>);

type Read = dyn Fn(Spanned<DeValue<'_>>, &Path, &[Action], &mut Mistakes<'_>) -> Option<Attached>;

/// A key of `[[agent]]`, and how its value becomes an adapter of that agent: a reasoner, or any of your own.
///
/// ```
/// use agent_tk::Action;
/// use agent_tk_platform_adapters::{Command, Fleet, Reasoner};
///
/// let greeter = Reasoner::new("greets", |name: String, _folder| Ok(Command::new(Action::new("greet"), "echo", [name])));
/// let fleet = Fleet::parse_with("[[agent]]\nname = 'door'\ngreets = 'world'", ".".as_ref(), &[greeter])?;
/// assert_eq!(fleet.reasoners::<Command>().count(), 1);
/// # Ok::<(), agent_tk_platform_adapters::FleetError>(())
/// ```
pub struct Reasoner {
    pub(super) key: &'static str,
    pub(super) read: Box<Read>,
}

impl Reasoner {
    /// `configure` gets the key's value and the file's folder. It runs when the file is read, so it starts nothing.
    pub fn new<T: DeserializeOwned, P: Platform>(
        key: &'static str,
        configure: impl Fn(T, &Path) -> Result<P, String> + 'static,
    ) -> Self {
        Self::with_actions(key, move |settings, folder, _| configure(settings, folder))
    }

    /// Like [`new`](Self::new), and `configure` also gets the actions of the agent's other adapters.
    pub fn with_actions<T: DeserializeOwned, P: Platform>(
        key: &'static str,
        configure: impl Fn(T, &Path, &[Action]) -> Result<P, String> + 'static,
    ) -> Self {
        let read =
            move |value: Spanned<DeValue<'_>>, folder: &Path, actions: &[Action], mistakes: &mut Mistakes<'_>| {
                let span = value.span();
                let configured = T::deserialize(ValueDeserializer::from(value))
                    .map_err(|error| (error.span().unwrap_or(span.clone()), reword(error.message(), &[])))
                    .and_then(|it| configure(it, folder, actions).map_err(|cause| (span, format!("{key}: {cause}"))));
                let reasoner = Arc::new(configured.map_err(|(span, cause)| mistakes.add(span, cause)).ok()?);
                Some((reasoner.clone() as Arc<dyn Platform>, reasoner as Arc<dyn Any + Send + Sync>))
            };
        Self { key, read: Box::new(read) }
    }
}

/// Takes the reasoners' keys out of the file, and returns those of each agent in turn.
pub(super) fn lift<'a, 'text>(file: &mut DeTable<'text>, reasoners: &'a [Reasoner]) -> Vec<Vec<Section<'a, 'text>>> {
    let Some(DeValue::Array(agents)) = file.get_mut("agent").map(Spanned::get_mut) else { return Vec::new() };
    let of_agent = |agent: &mut Spanned<DeValue<'text>>| match agent.get_mut() {
        DeValue::Table(table) => reasoners.iter().filter_map(|it| Some((it, table.remove(it.key)?))).collect(),
        _ => Vec::new(),
    };
    agents.iter_mut().map(of_agent).collect()
}
