//! Rule files: a refusal has a place, what is read is written back the same, and running it does not panic.

#![no_main]

use agent_tk_chunks::{Chunk, Document, Engine, Settings, to_rdf};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let document = match text.parse::<Document>() {
        Ok(document) => document,
        Err(problem) => return assert!(problem.position.is_some()),
    };
    let written = document.to_string();
    assert_eq!(written.parse::<Document>().map(|again| again.to_string()), Ok(written));
    let _ = (document.warnings(&[]), document.tasks());

    let mut settings = Settings::default();
    (settings.learn, settings.forget, settings.trace) = (true, true, true);
    let mut engine = Engine::new(settings);
    let _ = (engine.load(&document), engine.start(Chunk::new("start")), engine.watch("1"));
    for _ in 0..20 {
        if !engine.step() {
            engine.advance(engine.next_timer().unwrap_or_default());
        }
        while engine.next_effect().is_some() {}
    }
    to_rdf(engine.chunks("facts"));
});
