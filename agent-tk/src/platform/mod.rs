//! The trait through which an agent acts on the world.

mod context;
mod inventory;
mod registry;
mod steering;

pub(crate) use context::Signal;
pub use context::{Context, Surroundings};
pub use inventory::{Gravity, Inventory, Provided, Slip};
pub use registry::{Platforms, flaw_of_name};
pub use steering::{Chassis, DEFAULT_OUTDOOR_RADIUS, DEFAULT_RADIUS, Steering, VehicleNews};

use crate::tst::Leaf;
use crate::{Action, FactKey, Parameter, State, Travel};
use std::time::Duration;

/// Any error. Its text becomes the reason that users read, so `Err("the tank is empty".into())` will do.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The error of an [estimate](Platform::estimate) whose device is away, and may come back. A new mission then waits
/// out its `patience` instead of being rejected. Call [`Surroundings::available_again`] when the device is back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// The error of an [execution](Platform::execute) that may or may not have had its effect, as when its device has fallen
/// silent. The leaf is taken up as after a crash: [`recover`](Platform::recover) is asked, and if that does not know
/// either, a repeatable leaf runs again and any other is in doubt. One that has run again twice fails instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OutcomeUnknown(pub String);

/// See [`Platform::recording`].
pub type Recording = Box<dyn Iterator<Item = (Duration, Option<serde_json::Value>)> + Send>;

/// A platform adapter: some actions, their estimates, and their execution.
///
/// Only [`actions`](Self::actions) and [`execute`](Self::execute) are required. A panic in an estimate is a refusal,
/// and one in `execute` fails that leaf alone.
///
/// ```
/// use agent_tk::{Action, Context, Failure, Leaf, Platform, State, async_trait, tst};
/// use std::time::Duration;
///
/// struct Pump;
///
/// fn time_for(leaf: &Leaf) -> Result<Duration, Failure> {
///     Ok(Duration::try_from_secs_f64(leaf.param::<f64>("litres")? * 4.0)?)
/// }
///
/// #[async_trait]
/// impl Platform for Pump {
///     fn actions(&self) -> Vec<Action> {
///         vec![Action::new("water")]
///     }
///
///     fn estimate(&self, leaf: &Leaf, _state: &mut State) -> Result<Option<Duration>, Failure> {
///         time_for(leaf).map(Some)
///     }
///
///     async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
///         context.sleep(time_for(leaf)?).await
///     }
/// }
///
/// let task = tst::action("water").param("litres", 2).build()?;
/// let leaf = task.leaves().next().ok_or("no leaf")?;
/// assert_eq!(Pump.estimate(&leaf, &mut State::default())?, Some(Duration::from_secs(8)));
/// # Ok::<(), Failure>(())
/// ```
#[async_trait::async_trait]
pub trait Platform: Send + Sync + 'static {
    /// What this adapter can do. It is asked at the start, and after [`Surroundings::actions_changed`].
    fn actions(&self) -> Vec<Action>;

    /// Does `leaf`. When [`Context::stopped`] completes, make the platform safe and return an error soon; the
    /// leaf's resources stay locked until then.
    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure>;

    /// How long `leaf` takes from `state`, which it changes to the state at the end, so that estimates chain.
    /// An error declines the task with that reason, for good unless it is [`Unavailable`]. `None` stands for the action's declared duration.
    fn estimate(&self, _leaf: &Leaf, _state: &mut State) -> Result<Option<Duration>, Failure> {
        Ok(None)
    }

    /// Whether [`estimate`](Self::estimate) returns within microseconds for this leaf, and so may run on the event
    /// loop. Otherwise it gets a thread.
    fn estimates_quickly(&self, _leaf: &Leaf) -> bool {
        false
    }

    /// Sets what the adapter knows of the agent's state at the start, such as a full battery.
    fn initial_state(&self, _state: &mut State) {}

    /// How the platform travels, if in straight lines. With it, requesters plan routes for the agent.
    fn travel(&self) -> Option<Travel> {
        None
    }

    /// Its vehicle, if that keeps to a site.
    #[doc(hidden)]
    fn steering(&self) -> Option<&dyn Steering> {
        None
    }

    /// Whether it is about to learn its actions. Its agent then keeps off the broker for up to five seconds, or it would
    /// refuse work that it can do. It is asked again after [`Surroundings::actions_changed`].
    #[doc(hidden)]
    fn is_starting(&self) -> bool {
        false
    }

    /// What is wrong now that a person should look at, such as a device that does not answer, for `agent-tk doctor`.
    /// Each text names its device. It must return at once.
    fn troubles(&self) -> Vec<String> {
        Vec::new()
    }

    /// The facts that this adapter writes. Conditions on them are accepted before their first value.
    fn facts(&self) -> Vec<FactKey> {
        Vec::new()
    }

    /// Parameters of the agent's other actions with narrower limits, each with its action's name. They bind every requester.
    #[doc(hidden)]
    fn limits(&self) -> Vec<(String, Parameter)> {
        Vec::new()
    }

    /// What its settings name that a fleet file does not have.
    #[doc(hidden)]
    fn slips(&self, _inventory: &Inventory<'_>) -> Vec<Slip> {
        Vec::new()
    }

    /// Lets the program that it has under `name` really run in a simulated agent. Returns whether it has one.
    #[doc(hidden)]
    fn keep_real(&self, _name: &str) -> bool {
        false
    }

    /// A fact's readings, if it knows them beforehand, for a driver in virtual time: the one that holds at `from`, then
    /// the later ones until they repeat. Each has its time from the agent's start, and `None` for a gap.
    #[doc(hidden)]
    fn recording(&self, _fact: &FactKey, _from: Duration) -> Option<Recording> {
        None
    }

    /// After a restart, or [`OutcomeUnknown`]: what became of a leaf that was running? [`Context::key`] is as it was then.
    async fn recover(&self, _leaf: &Leaf, _context: &Context) -> Recovery {
        Recovery::Unknown
    }

    /// Runs from the agent's start until it stops, for sensors and subscriptions. An error is logged.
    async fn serve(&self, _surroundings: Surroundings) -> Result<(), Failure> {
        Ok(())
    }

    /// Makes safe what the finished leaves of `mission` left on: it was cancelled, or lost its lease under `abort`.
    /// `None` means every mission, since the agent is stopping. It runs on the event loop, before any clean-up, and
    /// must return at once.
    fn halt(&self, _mission: Option<crate::Uuid>) {}

    /// Makes safe the [output](Action::safe) that the leaf `on` set, unless another mission has set it since. Its task
    /// has ended without reaching the leaf that would have done so. It must return at once.
    fn secure(&self, _on: &Leaf, _mission: crate::Uuid) {}

    /// Called last when the agent stops in order, to leave the platform safe.
    async fn shut_down(&self) {}
}

/// What became of a leaf that a crash interrupted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Nobody knows. A repeatable leaf runs again, and any other is in doubt.
    Unknown,
    /// It had no effect, and may run.
    NotStarted,
    /// It was done.
    Succeeded,
    /// It failed, for this reason.
    Failed(String),
}
