//! The smallest host: virtual time, and each effect as a line of text.

use agent_tk_chunks::{Effect, Engine, Settings};

pub fn seeded(seed: u64) -> Settings {
    let mut settings = Settings::default();
    settings.seed = seed;
    settings
}

pub fn engine(text: &str, settings: Settings) -> Engine {
    let mut engine = Engine::new(settings);
    engine.load(&text.parse().unwrap()).unwrap();
    engine
}

/// Runs until nothing is left to do, and returns the effects and the number of firings.
pub fn settle(engine: &mut Engine) -> (Vec<String>, usize) {
    let (mut lines, mut firings) = (Vec::new(), 0);
    loop {
        while engine.step() {
            firings += 1;
            assert!(firings < 100_000, "the rules do not rest: {engine:?}");
            lines.extend(effects(engine));
        }
        lines.extend(effects(engine));
        match engine.next_timer() {
            Some(due) => engine.advance(due),
            None => return (lines, firings),
        }
    }
}

pub fn effects(engine: &mut Engine) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(effect) = engine.next_effect() {
        match effect {
            Effect::Call(call) => {
                lines.push(call.to_string());
                engine.dismiss(call);
            }
            Effect::Trace(line) | Effect::Fault(line) => lines.push(line),
            Effect::Message { agent: to, chunk, .. } | Effect::Publish { topic: to, chunk, .. } => {
                lines.push(format!("{to} <- {chunk}"))
            }
            other => lines.push(format!("{other:?}")),
        }
    }
    lines
}

pub fn pursue(engine: &mut Engine, goal: &str) -> Vec<String> {
    engine.push(goal.parse().unwrap()).unwrap();
    settle(engine).0
}

/// The effects of the rules and facts in `text`, given one goal.
pub fn run(text: &str, goal: &str) -> Vec<String> {
    pursue(&mut engine(text, seeded(0)), goal)
}

/// The facts after that.
pub fn facts_after(text: &str, goal: &str) -> Vec<String> {
    let mut engine = engine(text, seeded(0));
    assert_eq!(pursue(&mut engine, goal), [""; 0]);
    engine.chunks("facts").map(ToString::to_string).collect()
}
