//! The two programs: flags, services and routes.

mod conversations;
mod options;
mod schemas;

#[expect(dead_code, reason = "it need only compile")]
#[path = "0.1/programs/program.rs"]
mod program;

use agent_tk_integration_tests::{BrokerKind, Site, programs};

async fn site() -> Site {
    Site::new(programs!(), BrokerKind::Embedded).await
}

fn pinned(name: &str) -> String {
    std::fs::read_to_string(crate::sample("programs").join(name)).unwrap()
}
