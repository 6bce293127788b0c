//! A bottling line that refuses what a real one could not do, and the loop that lets rules run it.

use agent_tk_chunks::{Call, Chunk, Effect, Engine, Settings};
use std::{collections::BTreeMap, error::Error, time::Duration};

const RULES: &str = include_str!("../../../../examples/rules/bottling.chk");
/// The share of caps that jam.
const JAMS: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bottle {
    Empty,
    Full,
    Capped,
}

#[derive(Debug, Default)]
pub struct Line {
    bottle_waits: bool,
    /// The bottles in the box that is beside the arm.
    open_box: Option<usize>,
    arm_at: String,
    held: Option<Bottle>,
    pub shipped: Vec<usize>,
    pub binned: usize,
}

/// The machine that an action occupies, and for how many seconds.
fn machine(action: &str) -> (&'static str, f64) {
    match action {
        "feed-bottle" => ("bottle conveyor", 4.0),
        "feed-box" | "ship-box" => ("box conveyor", 3.0),
        "fill" => ("arm", 2.0),
        _ => ("arm", 0.8),
    }
}

impl Line {
    /// Applies an action as it ends. The outer error is a mistake in the rules; the inner one is bad luck.
    fn apply(&mut self, call: &Call, jams: bool) -> Result<Result<(), String>, String> {
        match (call.action(), self.arm_at.as_str(), self.held, self.open_box) {
            ("feed-bottle", ..) if !self.bottle_waits => self.bottle_waits = true,
            ("feed-box", .., None) => self.open_box = Some(0),
            ("ship-box", .., Some(_)) => self.shipped.extend(self.open_box.take()),
            ("move-arm", ..) => {
                self.arm_at = call.chunk().get("to").and_then(|to| to.as_str().map(Into::into)).ok_or("where?")?
            }
            ("grip", "conveyor", None, _) if self.bottle_waits => {
                (self.bottle_waits, self.held) = (false, Some(Bottle::Empty))
            }
            ("fill", "filler", Some(Bottle::Empty), _) => self.held = Some(Bottle::Full),
            ("cap", "capper", Some(Bottle::Full), _) if jams => return Ok(Err("the cap jammed".into())),
            ("cap", "capper", Some(Bottle::Full), _) => self.held = Some(Bottle::Capped),
            ("release", "box", Some(Bottle::Capped), Some(count)) => {
                (self.held, self.open_box) = (None, Some(count + 1))
            }
            ("release", "bin", Some(_), _) => (self.held, self.binned) = (None, self.binned + 1),
            _ => return Err(format!("the line cannot {call} when it is {self:?}")),
        }
        Ok(Ok(()))
    }
}

/// Runs the line until it stands still, and tells `show` what happens when.
pub fn run(seed: u64, mut show: impl FnMut(f64, String)) -> Result<Line, Box<dyn Error>> {
    let (mut engine, mut luck) = (Engine::new(Settings::default()), fastrand::Rng::with_seed(seed));
    engine.load(&RULES.parse()?)?;
    engine.push(Chunk::new("start"))?;
    let (mut line, mut now, mut busy) = (Line::default(), 0.0, BTreeMap::<&str, (f64, Call)>::new());
    loop {
        while engine.step() {}
        while let Some(effect) = engine.next_effect() {
            let Effect::Call(call) = effect else { return Err(format!("unexpected: {effect:?}").into()) };
            show(now, call.to_string());
            let (machine, seconds) = machine(call.action());
            if call.action() == "log" {
                engine.dismiss(call);
            } else if busy.insert(machine, (now + seconds * (0.5 + luck.f64()), call)).is_some() {
                return Err(format!("the {machine} was told to do two things at once").into());
            }
        }
        let soonest = busy.iter().min_by(|a, b| a.1.0.total_cmp(&b.1.0)).map(|(machine, _)| *machine);
        let Some((end, call)) = soonest.and_then(|machine| busy.remove(machine)) else { return Ok(line) };
        now = end;
        engine.advance(Duration::from_secs_f64(now));
        let outcome = line.apply(&call, luck.f64() < JAMS)?.inspect_err(|mishap| show(now, mishap.clone()));
        engine.finish(call, outcome.map(|()| None));
    }
}
