//! Output and input lines, and their simulation.

use super::Board;
#[cfg(target_os = "linux")]
use super::raspberry;
use agent_tk::internal::lock;
use std::collections::BTreeMap;
use std::time::Duration;

/// The highest GPIO number on the 40-pin header.
pub(crate) const LAST_PIN: u8 = 27;

/// Drives a pin high for a share of the time: 0 is low and 1 is high.
pub(crate) type Line = Box<dyn FnMut(f64) -> Result<(), String> + Send>;
/// Hears an input's level at the start and after each edge, on any thread.
pub(crate) type Listener = Box<dyn Fn(bool) + Send + Sync>;
/// Keeps an input's interrupt alive.
pub(crate) type Interrupt = Box<dyn Send>;

/// How an output makes a share between 0 and 1.
#[derive(Clone, Copy)]
pub(crate) struct Pulses {
    pub period: Duration,
    /// The PWM chip, if the pulses are made in hardware.
    pub chip: Option<u8>,
}

/// The resistor that holds an unconnected input at a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Pull {
    /// To 3.3 V.
    Up,
    /// To ground.
    Down,
    /// The circuit has its own.
    None,
}

#[derive(Default)]
pub(super) struct SimulatedPins {
    outputs: BTreeMap<u8, f64>,
    inputs: BTreeMap<u8, Listener>,
}

impl Board {
    /// The share of the time for which a simulated output is high: 0 is low and 1 is high.
    pub fn simulated_output(&self, pin: u8) -> Option<f64> {
        lock(&self.pins).outputs.get(&pin).copied()
    }

    /// Drives a simulated input, and says whether there is one on `pin`.
    pub fn simulate_input(&self, pin: u8, high: bool) -> bool {
        lock(&self.pins).inputs.get(&pin).map(|listener| listener(high)).is_some()
    }

    /// Takes `pin` as an output that starts at `high`, and stays as it is when it is dropped.
    pub(crate) fn output(&self, pin: u8, high: bool, pulses: Pulses) -> Result<Line, String> {
        if !self.simulated {
            return raspberry::output(pin, high, pulses);
        }
        let pins = self.pins.clone();
        lock(&pins).outputs.insert(pin, high.into());
        Ok(Box::new(move |share| {
            lock(&pins).outputs.insert(pin, share);
            Ok(())
        }))
    }

    /// Takes `pin` as an input. A simulated one starts at the level `idle`.
    pub(crate) fn input(&self, pin: u8, pull: Pull, idle: bool, listener: Listener) -> Result<Interrupt, String> {
        if !self.simulated {
            return raspberry::input(pin, pull, listener);
        }
        listener(idle);
        lock(&self.pins).inputs.insert(pin, listener);
        Ok(Box::new(()))
    }
}

pub(super) const NO_PI: &str = "this machine is not a Raspberry Pi; run it on one, or add --simulate";

#[cfg(not(target_os = "linux"))]
mod raspberry {
    use super::{Interrupt, Line, Listener, NO_PI, Pull, Pulses};

    pub fn output(_pin: u8, _high: bool, _pulses: Pulses) -> Result<Line, String> {
        Err(NO_PI.into())
    }

    pub fn input(_pin: u8, _pull: Pull, _listener: Listener) -> Result<Interrupt, String> {
        Err(NO_PI.into())
    }
}
