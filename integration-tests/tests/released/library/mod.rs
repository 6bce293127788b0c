//! Data folders, the protocol, task files and the `agent-tk` crate.

mod messages;
mod program;
mod stores;
mod tasks;

fn text(name: &str) -> String {
    std::fs::read_to_string(crate::sample("library").join(name)).unwrap()
}

fn json(name: &str) -> serde_json::Value {
    serde_json::from_str(&text(name)).unwrap()
}
