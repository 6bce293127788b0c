//! The two programs: flags, services and routes.

mod conversations;
mod options;
mod schemas;

#[expect(dead_code, reason = "it need only compile")]
#[path = "0.1/programs/program.rs"]
mod program;

const SAMPLES: crate::Samples = crate::Samples("programs");
