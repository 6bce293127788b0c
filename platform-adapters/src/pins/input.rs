//! A button or motion sensor on one pin, read by interrupt.

use super::Pull;
use crate::Board;
use crate::board::lines::Interrupt;
use crate::reporter::Reporter;
use agent_tk::{Action, Context, Error, FactKey, Failure, Leaf, Platform, Surroundings, async_trait};
use std::time::Duration;
use tokio::sync::watch;

/// An input that is yet to be opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputSettings {
    /// Its fact, which is `true` while the input is active.
    pub fact: FactKey,
    /// Its GPIO number.
    pub pin: u8,
    /// Its resistor.
    pub pull: Pull,
    /// Whether a low level means active.
    pub active_low: bool,
    /// An edge counts at once, and further edges are ignored for this long.
    pub debounce: Duration,
    /// Where it is, for people.
    pub room: Option<String>,
}

impl InputSettings {
    /// A button between the pin and ground, as the fact `NAME pressed`.
    pub fn button(name: &str, pin: u8) -> Self {
        let (fact, debounce) = (FactKey::new(name, "pressed"), Duration::from_millis(30));
        Self { fact, pin, pull: Pull::Up, active_low: true, debounce, room: None }
    }

    /// A sensor that drives the pin high on motion, such as the AM312 or RCWL-0516, as the fact `NAME motion`.
    pub fn motion(name: &str, pin: u8) -> Self {
        Self { fact: FactKey::new(name, "motion"), pull: Pull::Down, active_low: false, ..Self::button(name, pin) }
    }

    /// Takes the pin.
    pub fn open(self, board: &Board) -> Result<Input, Error> {
        let named = |cause: String| format!("{} on GPIO {}: {cause}", self.fact.subject, self.pin);
        super::check_pin(self.pin.into()).map_err(named).map_err(Error::Setup)?;
        let (sender, level) = watch::channel(Level::default());
        let active_low = self.active_low;
        let listener = move |high: bool| {
            sender.send_modify(|level| {
                let active = high != active_low;
                *level = Level { active, changes: level.changes + u64::from(active != level.active) };
            });
        };
        let interrupt = board.input(self.pin, self.pull, active_low, Box::new(listener));
        let _interrupt = interrupt.map_err(named).map_err(Error::Refused)?.into();
        Ok(Input { settings: self, level, _interrupt })
    }
}

/// Counting the changes shows a pulse that was over before anyone looked, with no queue to overflow.
#[derive(Clone, Copy, Default)]
struct Level {
    active: bool,
    changes: u64,
}

/// An open input.
pub struct Input {
    settings: InputSettings,
    level: watch::Receiver<Level>,
    _interrupt: std::sync::Mutex<Interrupt>,
}

#[async_trait]
impl Platform for Input {
    fn actions(&self) -> Vec<Action> {
        Vec::new()
    }

    fn facts(&self) -> Vec<FactKey> {
        vec![self.settings.fact.clone()]
    }

    async fn serve(&self, agent: Surroundings) -> Result<(), Failure> {
        let InputSettings { fact, room, debounce, .. } = &self.settings;
        let mut reporter = Reporter::start(&agent, &fact.subject, room, vec![(&fact.relation, "")]).await;
        let mut level = self.level.clone();
        let mut settled = *level.borrow();
        let mut active = settled.active;
        reporter.report_all(Ok(active.into())).await;
        loop {
            if settled.active == active {
                level.wait_for(|now| now.changes != settled.changes).await?;
            }
            active = !active;
            reporter.report_all(Ok(active.into())).await;
            tokio::time::sleep(*debounce).await;
            settled = *level.borrow();
        }
    }

    async fn execute(&self, leaf: &Leaf, _context: &Context) -> Result<(), Failure> {
        Err(format!("has no action {}", leaf.name()).into())
    }
}
