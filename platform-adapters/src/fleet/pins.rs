//! The `[[agent.gpio]]` and `[[agent.input]]` tables.

use super::action::action_table;
use super::reading::Mistakes;
use super::values::{Spanned, Time};
use super::wiring::Wiring;
use crate::pins::{Drive, InputSettings, OutputSettings, Pull, Pwm, Servo};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum OutputKind {
    #[default]
    Switch,
    Pwm,
    Servo,
}

action_table! {
    /// An output on a Raspberry Pi's pin.
    struct GpioEntry {
        /// Its GPIO (BCM) number, 0 to 27.
        pin: Spanned<i64>,
        /// What is on it; a switch by default.
        #[serde(default)]
        kind: OutputKind,
        /// A low level means on, as on most relay boards.
        #[serde(default)]
        active_low: bool,
        /// The safe state: "off", "on", or a servo's angle.
        safe: Option<Value>,
        /// The longest time away from the safe state.
        max_on: Option<Time>,
        /// The shortest rest between two uses.
        min_off: Option<Time>,
        /// For PWM: hertz; 100 by default.
        frequency: Option<f64>,
        /// Makes the pulses in hardware.
        #[serde(default)]
        hardware: bool,
        /// N in `/sys/class/pwm/pwmchipN`.
        pwm_chip: Option<u8>,
        /// For a servo: the pulse for 0°; 1 ms by default.
        min_pulse: Option<Time>,
        /// For a servo: the pulse for `max_angle`; 2 ms by default.
        max_pulse: Option<Time>,
        /// For a servo: degrees; 180 by default.
        max_angle: Option<f64>,
        /// For a servo: how long a move takes; 500 ms by default.
        travel: Option<Time>,
    }
}

impl GpioEntry {
    pub fn check(&self, wiring: &mut Wiring, mistakes: &mut Mistakes<'_>) {
        let (name, pin) = (self.action.get_ref(), *self.pin.get_ref());
        claim_pin(&self.pin, name, wiring, mistakes);
        match self.settings() {
            Ok(settings) if settings.pwm_chip.is_some() => {
                let place = format!("the PWM channel of GPIO {} and {}", 12 + pin % 2, 18 + pin % 2);
                wiring.claim(place, name, self.pin.span(), mistakes);
            }
            Err(cause) if crate::pins::check_pin(pin).is_ok() => {
                mistakes.add(self.action.span(), format!("{name}: {cause}"))
            }
            _ => {}
        }
    }

    pub fn settings(&self) -> Result<OutputSettings, String> {
        let of_servo =
            [self.min_pulse, self.max_pulse, self.travel].iter().any(Option::is_some) || self.max_angle.is_some();
        let hardware = self.hardware || self.pwm_chip.is_some();
        let drive = match self.kind {
            kind if of_servo && kind != OutputKind::Servo => {
                return Err("`min_pulse`, `max_pulse`, `max_angle` and `travel` need kind = \"servo\"".into());
            }
            kind if self.frequency.is_some() && kind != OutputKind::Pwm => {
                return Err("`frequency` needs kind = \"pwm\"".into());
            }
            OutputKind::Switch if hardware => return Err("`hardware` needs kind = \"pwm\" or \"servo\"".into()),
            OutputKind::Switch => Drive::Switch,
            OutputKind::Pwm => Drive::Pwm(Pwm { frequency: self.frequency.unwrap_or(Pwm::default().frequency) }),
            OutputKind::Servo => {
                let usual = Servo::default();
                Drive::Servo(Servo {
                    min_pulse: self.min_pulse.map_or(usual.min_pulse, Time::get),
                    max_pulse: self.max_pulse.map_or(usual.max_pulse, Time::get),
                    max_angle: self.max_angle.unwrap_or(usual.max_angle),
                    travel: self.travel.map_or(usual.travel, Time::get),
                })
            }
        };
        let mut settings = OutputSettings::new(self.declared(), crate::pins::check_pin(*self.pin.get_ref())?, drive);
        (settings.active_low, settings.max_on, settings.min_off) =
            (self.active_low, self.max_on.map(Time::get), self.min_off.map(Time::get));
        settings.pwm_chip = hardware.then_some(self.pwm_chip.unwrap_or(0));
        // What is neither a word nor an angle, `check` refuses.
        settings.safe = match (&self.safe, self.safe.as_ref().and_then(Value::as_str).map(str::to_lowercase).as_deref())
        {
            (None, _) | (_, Some("off")) => None,
            (_, Some("on")) if self.kind != OutputKind::Servo => Some(1.0),
            (Some(other), _) => Some(other.as_f64().unwrap_or(f64::NAN)),
        };
        settings.check().map(|()| settings)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum InputKind {
    #[default]
    Button,
    #[serde(alias = "am312", alias = "rcwl-0516")]
    Motion,
}

/// A button or motion sensor on a Raspberry Pi's pin.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct InputEntry {
    /// The subject of its fact.
    pub name: Spanned<String>,
    /// Its GPIO (BCM) number, 0 to 27.
    pin: Spanned<i64>,
    /// What is on it; a button by default.
    #[serde(default)]
    kind: InputKind,
    /// The relation of its fact, instead of `pressed` or `motion`.
    relation: Option<String>,
    /// Its resistor.
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Pull>"))]
    pull: Option<Pull>,
    /// Whether a low level means active.
    active_low: Option<bool>,
    /// How long further edges are ignored after one; 30 ms by default.
    debounce: Option<Time>,
    /// Where it is, for people.
    room: Option<String>,
}

impl InputEntry {
    pub fn check(&self, wiring: &mut Wiring, mistakes: &mut Mistakes<'_>) {
        claim_pin(&self.pin, self.name.get_ref(), wiring, mistakes);
    }

    pub fn settings(&self) -> InputSettings {
        let (name, pin) = (self.name.get_ref(), u8::try_from(*self.pin.get_ref()).unwrap_or(u8::MAX));
        let mut settings = match self.kind {
            InputKind::Button => InputSettings::button(name, pin),
            InputKind::Motion => InputSettings::motion(name, pin),
        };
        // The resistor holds the pin at the level that is not active, so each implies the other.
        let implied = self.pull.filter(|pull| *pull != Pull::None).map(|pull| pull == Pull::Up);
        settings.active_low = self.active_low.or(implied).unwrap_or(settings.active_low);
        settings.pull = self.pull.unwrap_or(if settings.active_low { Pull::Up } else { Pull::Down });
        settings.fact.relation = self.relation.clone().unwrap_or(settings.fact.relation);
        (settings.debounce, settings.room) = (self.debounce.map_or(settings.debounce, Time::get), self.room.clone());
        settings
    }
}

fn claim_pin(pin: &Spanned<i64>, user: &str, wiring: &mut Wiring, mistakes: &mut Mistakes<'_>) {
    match crate::pins::check_pin(*pin.get_ref()) {
        Ok(number) => wiring.claim(format!("GPIO {number}"), user, pin.span(), mistakes),
        Err(cause) => mistakes.add(pin.span(), cause),
    }
}
