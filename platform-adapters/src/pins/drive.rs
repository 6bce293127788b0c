//! What can be on an output.

use std::time::Duration;

/// What is on an output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Drive {
    /// On or off, by the parameter `state`.
    Switch,
    /// A duty cycle from 0 to 1, by the parameter `level`.
    Pwm(Pwm),
    /// A hobby servo at 50 Hz, by the parameter `angle`.
    Servo(Servo),
}

/// The pulses of a [`Drive::Pwm`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pwm {
    /// Hertz; 100 by default.
    pub frequency: f64,
}

impl Default for Pwm {
    fn default() -> Self {
        Self { frequency: 100.0 }
    }
}

/// The pulses and the reach of a [`Drive::Servo`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Servo {
    /// The pulse for 0°; 1 ms by default.
    pub min_pulse: Duration,
    /// The pulse for `max_angle`; 2 ms by default.
    pub max_pulse: Duration,
    /// Degrees; 180 by default.
    pub max_angle: f64,
    /// How long a move takes; 500 ms by default.
    pub travel: Duration,
}

impl Default for Servo {
    fn default() -> Self {
        let [min_pulse, max_pulse, travel] = [1, 2, 500].map(Duration::from_millis);
        Self { min_pulse, max_pulse, max_angle: 180.0, travel }
    }
}
