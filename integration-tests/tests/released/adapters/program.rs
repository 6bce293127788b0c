//! A program written against 0.1 of the adapters and the simulator. It need only compile, and is never changed.
#![allow(dead_code)]

use agent_tk::{
    Action, Agent, AgentBuilder, Broker, FactKey, MissionRecord, Name, Platform, Point, Settings, Task, Travel,
};
use agent_tk_platform_adapters::mqtt::{self, Device, Endpoint, Field, Template};
use agent_tk_platform_adapters::pins::{Drive, Input, InputSettings, Output, OutputSettings, Pull, Pwm, Servo};
use agent_tk_platform_adapters::replay::{Column, Layout, Recording, RecordingError, Replay};
use agent_tk_platform_adapters::sensors::Sensor;
use agent_tk_platform_adapters::{
    Board, Command, Fleet, FleetError, HomeAssistant, Mistake, Readings, Reasoner, Vehicle,
};
use agent_tk_simulator::{
    AgentUse, Invariant, Mean, Messages, Missions, Report, Scenario, Spread, Targets, Violation, run_mission,
};
use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
const SECOND: Duration = Duration::from_secs(1);

fn room() -> Option<String> {
    Some("hall".into())
}

fn pins(board: &Board) -> Outcome<(Output, Input)> {
    let (mut pwm, mut servo) = (Pwm::default(), Servo::default());
    pwm.frequency = 50.0;
    (servo.min_pulse, servo.max_pulse, servo.max_angle, servo.travel) = (SECOND, SECOND, 90.0, SECOND);
    let mut output = OutputSettings::new(Action::new("a"), 4, Drive::Switch);
    (output.action, output.pin, output.drive, output.active_low) = (Action::new("b"), 5_u8, Drive::Pwm(pwm), true);
    (output.safe, output.max_on, output.min_off, output.pwm_chip) = (Some(1.0), Some(SECOND), Some(SECOND), Some(0_u8));
    output.drive = Drive::Servo(servo);
    let mut input = [InputSettings::button("a", 6), InputSettings::motion("b", 7)][0].clone();
    (input.fact, input.pin, input.active_low) = (FactKey::new("a", "b"), 8_u8, false);
    (input.pull, input.debounce, input.room) = ([Pull::Up, Pull::Down, Pull::None][0], SECOND, room());
    let _: (Option<f64>, bool, bool) = (board.simulated_output(4), board.simulate_input(6, true), board.is_simulated());
    Ok((output.open(board)?, input.open(&board.clone())?))
}

fn chip(board: &Board) -> Outcome<Sensor> {
    let mut chip = Sensor::new("air", Sensor::kinds().next().ok_or("none")?, board)?;
    (chip.interval, chip.bus, chip.address, chip.baud, chip.room) = (SECOND, 1_u8, Some(0x77_u8), 9600_u32, room());
    chip.port = Path::new("/dev/ttyUSB0").to_owned();
    Ok(chip)
}

fn devices() -> Outcome<(Device, mqtt::Sensor)> {
    let mut template = Template::default();
    (template.payload, template.on, template.off) = (serde_json::json!("{state}"), true.into(), false.into());
    (template.state_topic, template.pointer) = (room(), String::new());
    let mut endpoint = Endpoint::generic("a", template).or(Endpoint::tasmota("a")).or(Endpoint::esphome("a/b/c"))?;
    (endpoint.broker, endpoint.availability) = (Some(Broker::default()), vec![String::new()]);
    let (mut device, mut field) = (Device::new(Action::new("a"), endpoint), Field::new("a"));
    (device.timeout, field.name, field.pointer, field.unit) = (SECOND, String::new(), room(), String::new());
    let mut sensor = mqtt::Sensor::new("a", Endpoint::zigbee2mqtt("a/b")?, vec![field]);
    (sensor.stale_after, sensor.room) = (Some(SECOND), room());
    Ok((device, sensor))
}

fn replay(path: &Path) -> Outcome<Replay> {
    let mut layout = Layout::default();
    (layout.columns, layout.decimal) = (vec![String::new()], Some(','));
    (layout.time_column, layout.time_format, layout.only) = (room(), room(), room());
    let mut recording = Recording::open(path, &layout).or_else(|RecordingError { line, message, .. }| {
        let _: Option<usize> = line;
        Recording::parse(&message, &layout)
    })?;
    let Column { name, unit, values, is_flag, .. } = recording.columns()[0].clone();
    let _: (Vec<f64>, bool, &[f64]) = (values, is_flag, recording.times());
    recording.rename(0, &name, Some(&unit));
    let mut replay = Replay::new("a", recording);
    (replay.time_scale, replay.repeat, replay.keep_times, replay.room) = (2.0, true, false, room());
    Ok(replay)
}

fn vehicle() -> Vehicle {
    Vehicle::new(Point::local(0.0, 0.0), Travel::new(1.0)).battery(0.5).time_scale(2.0)
}

fn agent(path: &Path) -> Outcome<AgentBuilder> {
    let ((output, input), (device, sensor)) = (pins(&Board::real())?, devices()?);
    let command = Command::new(Action::new("a"), "true", ["b"]).folder(path).grace(SECOND);
    let adapters: Vec<Arc<dyn Platform>> = vec![Arc::new(output), Arc::new(input), Arc::new(device), Arc::new(sensor)];
    let mut bridge = HomeAssistant::new(&adapters);
    (bridge.prefix, bridge.broker, bridge.room) = (String::new(), Some(Broker::default()), room());
    let agent = Agent::builder("a").platforms(adapters).platform(bridge).platform(command).platform(vehicle());
    Ok(agent.platform(chip(&Board::simulated())?).platform(replay(path)?).platform(Readings::new()))
}

fn fleet(text: &str, folder: &Path) -> Outcome<MissionRecord> {
    let reasoners = [
        Reasoner::new("a", |_: String, _: &Path| Ok(vehicle())),
        Reasoner::with_actions("b", |_: bool, _: &Path, _: &[Action]| Err::<Vehicle, _>(String::new())),
    ];
    let fleet = Fleet::parse(text, folder).or_else(|FleetError { mistakes, .. }| {
        let _: Vec<(usize, String)> =
            mistakes.into_iter().map(|Mistake { line, message, .. }| (line, message)).collect();
        Fleet::parse_with(text, folder, &reasoners)
    })?;
    let _: (Vec<&str>, Vec<(&str, Arc<Vehicle>)>) = (fleet.names().collect(), fleet.reasoners().collect());
    Scenario::parse_with(text, folder, &reasoners)?;
    Ok(run_mission(&fleet.agents(&Board::simulated())?, Task::parse(text)?, SECOND, Settings::default())?)
}

fn scenario(folder: &Path) -> Outcome<String> {
    let mut scenario = Scenario::parse(Scenario::DEFAULT, folder)?;
    (scenario.duration, scenario.settings, scenario.faults, scenario.tracks) =
        (SECOND, Settings::default(), true, true);
    let _: &[agent_tk::tst::Problem] = scenario.warnings();
    let (report, means) = (scenario.run(0)?, Mean::of(&scenario.run_seeds(0..2, |_: Duration| {})?));
    let Mean { name, mean, margin, .. } = means[0].clone();
    let _: (String, f64, Option<f64>, String) = (name, mean, margin, serde_json::to_string(&(&report, &means))?);
    let _: Vec<(String, Option<f64>)> = report.figures();
    Ok(report.page("title", &means))
}

fn figures(report: Report) -> Option<bool> {
    let Report { agents, seed, simulated_s, reasons, distance_m, energy_batteries, utilisation, faults, .. } = report;
    let _: (usize, u64, [f64; 3], Option<f64>) =
        (agents, seed, [simulated_s, distance_m, utilisation], energy_batteries);
    let _: (BTreeMap<String, u64>, Option<&u64>) = (reasons, faults.get("crash"));
    let Missions { submitted, succeeded, failed, cancelled, rejected, refused, handed_over, in_doubt, open, .. } =
        report.missions;
    let _: [u64; 9] = [submitted, succeeded, failed, cancelled, rejected, refused, handed_over, in_doubt, open];
    let (Messages { sent, delivered, per_mission, .. }, Targets { hidden, found, time_s, .. }) =
        (report.messages?, report.targets);
    let Spread { mean, p50, p90, p99, max, .. } = report.waiting_s.or(report.completion_s).or(time_s)?;
    let _: ([u64; 4], [f64; 6]) = ([sent, delivered, hidden, found], [per_mission, mean, p50, p90, p99, max]);
    let AgentUse { name, missions, utilisation, distance_m, energy_batteries, .. } = report.per_agent[0].clone();
    let _: (Name, u64, f64, f64, Option<f64>) = (name, missions, utilisation, distance_m, energy_batteries);
    let Violation { invariant, detail, .. } = report.violations[0].clone();
    use Invariant::{AtMostOnce, Converges, NeverLost, OneGrant, Order, Resources, SharedLocks, Truthful};
    let known = [AtMostOnce, OneGrant, Order, Resources, SharedLocks, NeverLost, Truthful, Converges];
    Some(known.contains(&invariant) && detail.is_empty())
}
