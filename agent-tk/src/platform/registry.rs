//! An agent's adapters, by the actions that they declare.

use super::{Platform, Steering, Unavailable};
use crate::decision::Refusal;
use crate::internal::lock;
use crate::tst::Leaf;
use crate::tst::internal::{BUILT_IN, time};
use crate::{Action, Error, FactKey, State, Travel};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::{collections::BTreeMap, time::Duration};

/// The start of the name of any node that a later release builds in, so that none takes the name of a user's action.
const RESERVED: &str = "tk.";
/// An adapter with this many actions learns no more.
const MAX_ACTIONS: usize = 256;
const MAX_NAME: usize = 256;

/// Why no action may have `name`, which is spelt as a tree holds it.
pub fn flaw_of_name(name: &str) -> Option<String> {
    if !(1..=MAX_NAME).contains(&name.len()) {
        Some(format!("an action's name is 1 to {MAX_NAME} bytes long"))
    } else if BUILT_IN.contains(&name) {
        Some(format!("`{name}` is built in; give the action another name"))
    } else if name.starts_with(RESERVED) {
        Some(format!("`{RESERVED}` is reserved; give the action `{name}` another name"))
    } else {
        None
    }
}

/// The adapters of one agent.
#[derive(Default)]
pub struct Platforms {
    adapters: Vec<Arc<dyn Platform>>,
    actions: BTreeMap<String, (Action, usize)>,
    /// It changes with the site.
    travel: Mutex<Option<Arc<Travel>>>,
    /// Those of all actions, in order.
    resources: Vec<String>,
}

impl std::fmt::Debug for Platforms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.actions.keys()).finish()
    }
}

impl Platforms {
    /// Fails if two adapters declare one action, or one declares a built-in node.
    pub fn new(adapters: Vec<Arc<dyn Platform>>) -> Result<Self, Error> {
        let mut actions = BTreeMap::new();
        for (index, adapter) in adapters.iter().enumerate() {
            adapter.actions().into_iter().try_for_each(|action| declare(&mut actions, action, index))?;
        }
        Ok(Self::of(adapters, actions))
    }

    /// What each adapter declares now. One that panics declares what it did.
    pub fn declarations(&self) -> Vec<Vec<Action>> {
        let declared = |(index, adapter): (usize, &Arc<dyn Platform>)| {
            let old = |_| self.actions.values().filter(|it| it.1 == index).map(|it| it.0.clone()).collect();
            catch_unwind(AssertUnwindSafe(|| adapter.actions())).unwrap_or_else(old)
        };
        self.adapters.iter().enumerate().map(declared).collect()
    }

    /// The same adapters with these [`declarations`](Self::declarations). An action that cannot be is left out, and a name
    /// stays with the adapter that has it.
    pub fn declaring(&self, declarations: Vec<Vec<Action>>) -> Self {
        let (mut actions, mut learnt) = (BTreeMap::new(), vec![0; self.adapters.len()]);
        let all =
            declarations.into_iter().enumerate().flat_map(|(index, own)| own.into_iter().map(move |it| (it, index)));
        let is_known =
            |(action, index): &(Action, usize)| self.actions.get(&action.name).is_some_and(|it| it.1 == *index);
        let (known, new): (Vec<_>, Vec<_>) = all.partition(is_known);
        for (is_new, (action, index)) in
            known.into_iter().map(|it| (false, it)).chain(new.into_iter().map(|it| (true, it)))
        {
            learnt[index] += 1;
            if is_new && learnt[index] > MAX_ACTIONS {
                tracing::warn!("an action is left out, since its adapter has the limit of {MAX_ACTIONS}");
            } else if let Err(cause) = declare(&mut actions, action, index) {
                tracing::warn!("an action is left out: {cause}");
            }
        }
        Self::of(self.adapters.clone(), actions)
    }

    fn of(adapters: Vec<Arc<dyn Platform>>, mut actions: BTreeMap<String, (Action, usize)>) -> Self {
        for (name, limit) in adapters.iter().flat_map(|adapter| adapter.limits()) {
            actions.get_mut(&name).into_iter().for_each(|(action, _)| action.narrow(&limit));
        }
        let resources =
            std::collections::BTreeSet::from_iter(actions.values().flat_map(|(action, _)| action.resources.clone()));
        let travel = Mutex::new(adapters.iter().find_map(|adapter| adapter.travel()).map(Arc::new));
        Self { travel, adapters, actions, resources: resources.into_iter().collect() }
    }

    pub(crate) fn resources(&self) -> &[String] {
        &self.resources
    }

    pub(crate) fn resource_index(&self, name: &String) -> Option<usize> {
        self.resources.binary_search(name).ok()
    }

    /// The declaration of an action.
    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.get(name).map(|(action, _)| action)
    }

    /// `leaf` as its adapter gets it.
    pub(crate) fn typed(&self, leaf: Leaf) -> Leaf {
        self.action(leaf.name()).map_or_else(|| leaf.clone(), |action| action.typed(&leaf))
    }

    /// The estimate of the adapter that declares `leaf`'s action.
    pub fn estimate(&self, leaf: &Leaf, state: &mut State) -> Result<Duration, String> {
        self.estimate_or_refuse(leaf, state).map_err(|refusal| refusal.reason)
    }

    pub(crate) fn estimate_or_refuse(&self, leaf: &Leaf, state: &mut State) -> Result<Duration, Refusal> {
        let (action, index) =
            self.actions.get(leaf.name()).ok_or_else(|| Refusal::misfit(format!("has no action {}", leaf.name())))?;
        let estimate = catch_unwind(AssertUnwindSafe(|| self.adapters[*index].estimate(&action.typed(leaf), state)));
        *state = state.sound();
        match estimate {
            Ok(Ok(duration)) => Ok(duration.unwrap_or(action.duration).min(time::MAX_DURATION)),
            Ok(Err(refusal)) if refusal.is::<Unavailable>() => Err(Refusal::away(refusal.to_string())),
            Ok(Err(refusal)) => Err(Refusal::unable(refusal.to_string())),
            Err(_) => Err(Refusal::unable("the adapter panicked while estimating")),
        }
    }

    /// Whether `leaf`'s estimate may run on the event loop.
    pub(crate) fn estimates_quickly(&self, leaf: &Leaf) -> bool {
        let ask = |adapter: &Arc<dyn Platform>| catch_unwind(AssertUnwindSafe(|| adapter.estimates_quickly(leaf)));
        self.adapter(leaf.name()).is_none_or(|adapter| ask(adapter).unwrap_or(false))
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.adapters.iter().any(|adapter| adapter.is_starting())
    }

    /// `state` with what the adapters know at the start.
    pub fn initial_state(&self, mut state: State) -> State {
        self.adapters.iter().for_each(|adapter| adapter.initial_state(&mut state));
        state
    }

    /// The travel model of the first adapter that has one.
    pub fn travel(&self) -> Option<Arc<Travel>> {
        lock(&self.travel).clone()
    }

    /// The vehicle of the first adapter that has one which keeps to a site.
    pub fn steering(&self) -> Option<&dyn Steering> {
        self.adapters.iter().find_map(|adapter| adapter.steering())
    }

    /// Puts that vehicle on a site, or takes it off.
    pub fn enter(&self, site: Option<&Arc<agent_tk_site::Site>>) {
        if let Some(steering) = self.steering() {
            steering.enter(site);
            *lock(&self.travel) = self.adapters.iter().find_map(|adapter| adapter.travel()).map(Arc::new);
        }
    }

    /// Every action.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.actions.values().map(|(action, _)| action)
    }

    /// Every adapter.
    pub fn adapters(&self) -> &[Arc<dyn Platform>] {
        &self.adapters
    }

    /// The adapter that declares an action.
    pub fn adapter(&self, action: &str) -> Option<&Arc<dyn Platform>> {
        self.actions.get(action).map(|(_, index)| &self.adapters[*index])
    }

    /// The facts that the adapters write.
    pub fn facts(&self) -> impl Iterator<Item = FactKey> {
        self.adapters.iter().flat_map(|adapter| adapter.facts())
    }
}

fn declare(actions: &mut BTreeMap<String, (Action, usize)>, mut action: Action, adapter: usize) -> Result<(), Error> {
    action.duration = action.duration.min(time::MAX_DURATION);
    action.time_limit = action.time_limit.map(|limit| limit.min(time::MAX_DURATION));
    action.shared_locks.iter_mut().for_each(|lock| *lock = lock.trim().to_lowercase());
    let name = action.name.clone();
    if let Some(flaw) = flaw_of_name(&name) {
        return Err(Error::Setup(flaw));
    } else if actions.contains_key(&name) {
        return Err(Error::Setup(format!("the action {name} is declared twice")));
    }
    actions.insert(name, (action, adapter));
    Ok(())
}

#[test]
fn a_name_that_is_taken_is_a_flaw() {
    assert!(["", "wait-for", "tk.own"].into_iter().all(|name| flaw_of_name(name).is_some()));
    assert_eq!(flaw_of_name("water"), None);
}
