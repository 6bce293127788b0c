//! An action that drives one pin: a switch, a PWM level or a servo.

use super::latch::Latch;
use super::{Drive, Pwm, Servo};
use crate::Board;
use crate::board::lines::Pulses;
use crate::reporter::Reporter;
use agent_tk::internal::lock;
use agent_tk::tst::internal::time::show;
use agent_tk::{
    Action, Context, Error, FactKey, Failure, Leaf, Parameter, Platform, Recovery, State, Surroundings, Uuid,
    async_trait,
};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

/// The estimate of a change that takes no time to speak of.
const SWITCH_TIME: Duration = Duration::from_millis(10);
const SERVO_PERIOD: Duration = Duration::from_millis(20);
/// The angle that stands for no pulses, which leaves a servo limp.
const LIMP: f64 = -1.0;

/// An output that is yet to be opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputSettings {
    /// Its action, which gets the parameters and takes the resource `gpioN` instead of the default one.
    pub action: Action,
    /// Its GPIO number.
    pub pin: u8,
    /// What is on it.
    pub drive: Drive,
    /// Whether a low level means on, as on most relay boards.
    pub active_low: bool,
    /// The safe state: 0 for off, 1 for on, or a servo's angle. Without one it is off, and a servo gets no pulses.
    pub safe: Option<f64>,
    /// The longest time away from the safe state.
    pub max_on: Option<Duration>,
    /// The shortest time in the safe state between two uses. It is a second by default if there is a `max_on`.
    pub min_off: Option<Duration>,
    /// The PWM chip, to make pulses in hardware.
    pub pwm_chip: Option<u8>,
}

impl OutputSettings {
    /// An active-high output that is off when safe and has no longest on-time.
    pub fn new(action: Action, pin: u8, drive: Drive) -> Self {
        Self { action, pin, drive, active_low: false, safe: None, max_on: None, min_off: None, pwm_chip: None }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        super::check_pin(self.pin.into())?;
        let most_hertz = if self.pwm_chip.is_some() { 1e6 } else { 1e3 };
        let problem = match (self.drive, self.safe) {
            (Drive::Pwm(Pwm { frequency }), _) if !(0.1..=most_hertz).contains(&frequency) => {
                "`frequency` is from 0.1 to 1000 Hz, or to 1 MHz with `hardware = true`"
            }
            (Drive::Servo(servo), _)
                if [servo.min_pulse, servo.max_pulse].iter().any(|it| it.is_zero() || *it >= SERVO_PERIOD) =>
            {
                "a servo's pulses are above 0 and below 20 ms; write them as \"1ms\" or \"500us\""
            }
            (Drive::Servo(Servo { max_angle, .. }), _) if !(1.0..=3600.0).contains(&max_angle) => {
                "`max_angle` is from 1 to 3600"
            }
            (Drive::Servo(Servo { max_angle, .. }), Some(safe)) if !(0.0..=max_angle).contains(&safe) => {
                "a servo's `safe` is an angle from 0 to `max_angle`"
            }
            // Nothing would keep up a level in between once the process has gone.
            (Drive::Switch | Drive::Pwm(_), Some(safe)) if safe != 0.0 && safe != 1.0 => "`safe` is \"off\" or \"on\"",
            _ if self.pwm_chip.is_some() && ![12, 13, 18, 19].contains(&self.pin) => {
                "hardware PWM is on GPIO 12, 13, 18 and 19 only"
            }
            _ if self.max_on.is_some_and(|limit| limit.is_zero()) => "`max_on` is above 0",
            _ => return Ok(()),
        };
        Err(problem.into())
    }

    /// Takes the pin, and puts it in the safe state.
    pub fn open(self, board: &Board) -> Result<Output, Error> {
        let name = format!("{} on GPIO {}", self.action.name, self.pin);
        self.check().map_err(|cause| Error::Setup(format!("{name}: {cause}")))?;
        let (drive, active_low) = (self.drive, self.active_low);
        let share = move |value: f64| {
            let share = match drive {
                Drive::Servo(_) if value == LIMP => 0.0,
                Drive::Servo(Servo { min_pulse, max_pulse, max_angle, .. }) => {
                    let [from, to] = [min_pulse, max_pulse].map(|pulse| pulse.div_duration_f64(SERVO_PERIOD));
                    from + (to - from) * value / max_angle
                }
                _ => value,
            };
            if active_low { 1.0 - share } else { share }
        };
        let (period, safe) = match drive {
            Drive::Pwm(Pwm { frequency }) => (Duration::from_secs_f64(1.0 / frequency), self.safe.unwrap_or(0.0)),
            Drive::Servo(_) => (SERVO_PERIOD, self.safe.unwrap_or(LIMP)),
            Drive::Switch => (SERVO_PERIOD, self.safe.unwrap_or(0.0)),
        };
        let line = board.output(self.pin, share(safe) > 0.5, Pulses { period, chip: self.pwm_chip });
        let latch = line.and_then(|mut line| {
            Latch::new(name.clone(), Box::new(move |value| line(share(value))), safe, self.max_on)
        });
        let latch = latch.map_err(|cause| Error::Refused(format!("{name}: {cause}")))?;
        Ok(Output { settings: self, safe, latch, owner: Default::default(), reported: Mutex::default() })
    }
}

/// An open output. A leaf sets it; with a `duration`, the leaf holds it that long and then makes it safe.
pub struct Output {
    settings: OutputSettings,
    safe: f64,
    latch: Arc<Latch>,
    /// The mission that set it last.
    owner: std::sync::Mutex<Option<Uuid>>,
    reported: Mutex<Option<(Reporter, Option<f64>)>>,
}

/// Makes the output safe however a leaf's future ends, unless it is disarmed.
struct Guard<'a>(Option<&'a Latch>);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Latch::make_safe);
    }
}

impl Output {
    /// The name of the parameter and of the reading, and its unit.
    fn quantity(&self) -> (&'static str, &'static str) {
        match self.settings.drive {
            Drive::Switch => ("state", ""),
            Drive::Pwm(_) => ("level", ""),
            Drive::Servo(_) => ("angle", "°"),
        }
    }

    fn travel(&self) -> Duration {
        if let Drive::Servo(Servo { travel, .. }) = self.settings.drive { travel } else { Duration::ZERO }
    }

    /// The value that `leaf` asks for, and for how long.
    fn request(&self, leaf: &Leaf) -> Result<(f64, Option<Duration>), String> {
        let (name, duration) = (self.quantity().0, leaf.duration("duration")?);
        // A misspelt `duration` would leave the output on.
        if let Some(odd) = leaf.params().keys().find(|key| ![name, "duration"].contains(&&*key.to_lowercase())) {
            return Err(format!("its parameters are `{name}` and `duration`, not {odd:.40?}"));
        }
        let value = match self.settings.drive {
            Drive::Switch => leaf.param::<String>(name)?.eq_ignore_ascii_case("on").into(),
            _ => leaf.param(name)?,
        };
        match (duration, self.settings.max_on) {
            (Some(duration), Some(limit)) if duration > limit && value != self.safe => {
                Err(format!("{} is more than its longest on-time of {}", show(duration), show(limit)))
            }
            _ => Ok((value, duration)),
        }
    }

    async fn hold(&self, value: f64, duration: Option<Duration>, agent: &Surroundings) -> Result<(), String> {
        let min_off = self.settings.min_off.or(self.settings.max_on.map(|_| Duration::from_secs(1)));
        while let Some(rest) = self.latch.set(value, min_off.unwrap_or_default())? {
            tokio::time::sleep(rest).await;
        }
        let until = tokio::time::Instant::now() + duration.unwrap_or(self.travel());
        let mut latest = self.latch.watch();
        let cut = async { latest.wait_for(|now| *now != value).await.is_ok() };
        // `serve` reports the change meanwhile, so a slow disk cannot lengthen a pulse.
        let cut = tokio::time::timeout_at(until, cut).await.is_ok();
        // A pulse of exactly `max_on` ends with the watchdog.
        if cut && until.saturating_duration_since(tokio::time::Instant::now()) > Duration::from_millis(50) {
            // If it was a halt that cut it, the order to stop is on its way.
            tokio::time::sleep(Duration::from_millis(50)).await;
            return Err("it was cut short: put in its safe state, as at its longest on-time".into());
        }
        if duration.is_some() {
            self.latch.set(self.safe, Duration::ZERO)?;
            tokio::time::sleep(self.travel()).await;
        }
        self.report(agent).await;
        Ok(())
    }

    /// Brings the fact up to date.
    async fn report(&self, agent: &Surroundings) {
        let mut slot = self.reported.lock().await;
        let Action { name, room, .. } = &self.settings.action;
        let (reporter, reported) = match &mut *slot {
            Some(started) => started,
            empty => empty.insert((Reporter::start(agent, name, room, vec![self.quantity()]).await, None)),
        };
        let value = *self.latch.watch().borrow();
        if *reported != Some(value) {
            let outcome = match self.settings.drive {
                Drive::Switch => Value::from(if value == 1.0 { "on" } else { "off" }),
                Drive::Servo(_) if value == LIMP => Value::Null,
                _ => value.into(),
            };
            reporter.report_all(Ok(outcome)).await;
            *reported = Some(value);
        }
    }
}

#[async_trait]
impl Platform for Output {
    fn actions(&self) -> Vec<Action> {
        let parameter = Parameter::new(self.quantity().0).required();
        let mut action = self.settings.action.clone().parameter(match self.settings.drive {
            Drive::Switch => parameter.one_of(["on", "off"]),
            Drive::Pwm(_) => parameter.range(0.0, 1.0),
            Drive::Servo(Servo { max_angle, .. }) => parameter.range(0.0, max_angle),
        });
        action.resources.retain(|resource| resource != agent_tk::internal::DEFAULT_RESOURCE);
        action.resources.push(format!("gpio{}", self.settings.pin));
        // Waiting out `min_off` is not hanging, and every wait here has its own end.
        vec![action.time_limit(agent_tk::tst::internal::time::MAX_DURATION)]
    }

    fn facts(&self) -> Vec<FactKey> {
        vec![FactKey::new(&self.settings.action.name, self.quantity().0)]
    }

    fn estimates_quickly(&self, _leaf: &Leaf) -> bool {
        true
    }

    fn estimate(&self, leaf: &Leaf, _state: &mut State) -> Result<Option<Duration>, Failure> {
        Ok(Some(self.request(leaf)?.1.unwrap_or_default() + self.travel() + SWITCH_TIME))
    }

    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
        let ((value, duration), mut guard) = (self.request(leaf)?, Guard(Some(&self.latch)));
        *lock(&self.owner) = Some(context.mission());
        context.unless_stopped(self.hold(value, duration, context)).await??;
        guard.0 = None;
        Ok(())
    }

    async fn recover(&self, leaf: &Leaf, _context: &Context) -> Recovery {
        // The restart made the output safe. A plain level can be set again, but part of a pulse, of an on-time or of
        // a servo's stroke may have been given.
        let is_plain = self.settings.max_on.is_none() && !matches!(self.settings.drive, Drive::Servo(_));
        match self.request(leaf) {
            Ok((value, None)) if is_plain || value == self.safe => Recovery::NotStarted,
            _ => Recovery::Unknown,
        }
    }

    async fn serve(&self, agent: Surroundings) -> Result<(), Failure> {
        let mut value = self.latch.watch();
        loop {
            self.report(&agent).await;
            value.changed().await?;
        }
    }

    fn halt(&self, mission: Option<Uuid>) {
        if mission.is_none() || mission == *lock(&self.owner) {
            self.latch.make_safe();
        }
    }

    async fn shut_down(&self) {
        self.latch.make_safe();
        tokio::time::sleep(self.travel().saturating_sub(self.latch.safe_for())).await;
        // Software pulses would stop with the process, at either level.
        self.latch.close(matches!(self.settings.drive, Drive::Servo(_)).then_some(LIMP));
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.latch.make_safe();
    }
}
