//! The `[[agent.gpio]]` and `[[agent.input]]` tables.

use super::reading::Mistakes;
use super::wiring::Wiring;
use crate::pins::{Drive, InputSettings, OutputSettings, Pull};
use agent_tk::Action;
use agent_tk::tst::OnLeaseLoss;
use agent_tk::tst::internal::time;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use toml::Spanned;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OutputKind {
    #[default]
    Switch,
    Pwm,
    Servo,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GpioEntry {
    pub action: Spanned<String>,
    pin: Spanned<i64>,
    #[serde(default)]
    kind: OutputKind,
    #[serde(default)]
    active_low: bool,
    safe: Option<Value>,
    #[serde(default, deserialize_with = "time::deserialize")]
    max_on: Option<Duration>,
    #[serde(default, deserialize_with = "time::deserialize")]
    min_off: Option<Duration>,
    frequency: Option<f64>,
    #[serde(default)]
    hardware: bool,
    pwm_chip: Option<u8>,
    #[serde(default, deserialize_with = "time::deserialize")]
    min_pulse: Option<Duration>,
    #[serde(default, deserialize_with = "time::deserialize")]
    max_pulse: Option<Duration>,
    max_angle: Option<f64>,
    #[serde(default, deserialize_with = "time::deserialize")]
    travel: Option<Duration>,
    #[serde(default)]
    repeatable: bool,
    #[serde(default)]
    resources: Vec<String>,
    #[serde(default)]
    shared_locks: Vec<String>,
    on_lease_loss: Option<OnLeaseLoss>,
    room: Option<String>,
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
            OutputKind::Pwm => Drive::Pwm { frequency: self.frequency.unwrap_or(100.0) },
            OutputKind::Servo => Drive::Servo {
                pulses: [
                    self.min_pulse.unwrap_or(Duration::from_millis(1)),
                    self.max_pulse.unwrap_or(Duration::from_millis(2)),
                ],
                max_angle: self.max_angle.unwrap_or(180.0),
                travel: self.travel.unwrap_or(Duration::from_millis(500)),
            },
        };
        let mut action = Action::new(self.action.get_ref()).repeatable(self.repeatable).resources(&self.resources);
        (action.shared_locks, action.on_lease_loss, action.room) =
            (self.shared_locks.clone(), self.on_lease_loss, self.room.clone());
        let mut settings = OutputSettings::new(action, crate::pins::check_pin(*self.pin.get_ref())?, drive);
        (settings.active_low, settings.max_on, settings.min_off) = (self.active_low, self.max_on, self.min_off);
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
#[serde(rename_all = "lowercase")]
enum InputKind {
    #[default]
    Button,
    #[serde(alias = "am312", alias = "rcwl-0516")]
    Motion,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InputEntry {
    pub name: Spanned<String>,
    pin: Spanned<i64>,
    #[serde(default)]
    kind: InputKind,
    relation: Option<String>,
    pull: Option<Pull>,
    active_low: Option<bool>,
    #[serde(default, deserialize_with = "time::deserialize")]
    debounce: Option<Duration>,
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
        (settings.debounce, settings.room) = (self.debounce.unwrap_or(settings.debounce), self.room.clone());
        settings
    }
}

fn claim_pin(pin: &Spanned<i64>, user: &str, wiring: &mut Wiring, mistakes: &mut Mistakes<'_>) {
    match crate::pins::check_pin(*pin.get_ref()) {
        Ok(number) => wiring.claim(format!("GPIO {number}"), user, pin.span(), mistakes),
        Err(cause) => mistakes.add(pin.span(), cause),
    }
}
