//! The adapters and the simulator: their files, their messages and their reports.

mod files;
mod messages;
mod program;

use agent_tk_integration_tests::{BrokerKind, Site, programs};
use serde_json::Value;
use std::path::PathBuf;

fn sample(name: &str) -> PathBuf {
    crate::sample("adapters").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(sample(name)).unwrap()
}

fn json(name: &str) -> Value {
    serde_json::from_str(&text(name)).unwrap()
}

/// A site whose folder has a copy of the samples.
async fn site() -> Site {
    let site = Site::new(programs!(), BrokerKind::Embedded).await;
    for file in std::fs::read_dir(sample("")).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), site.path(file.file_name())).unwrap();
    }
    site
}

/// Checks that a row of CSV starts with the cells that it had. Columns may be added after them.
#[track_caller]
fn starts_as(now: &str, then: &Value) {
    let then = then.as_str().unwrap();
    assert!(format!("{now},").starts_with(&format!("{then},")), "{then} is now {now}");
}
