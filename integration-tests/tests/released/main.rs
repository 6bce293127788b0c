//! What each release promised: its stores open, its files and messages are read, and its programs still compile.
//!
//! The samples of a release are in the folder of its number, and are never changed. A later version may add a field,
//! but may not drop or change one. See `docs/compatibility.md`.
#![allow(clippy::unwrap_used)]

mod adapters;
mod library;
mod programs;
mod reasoners;

use serde_json::Value;
use std::path::{Path, PathBuf};

/// A sample of release 0.1.
fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1").join(path)
}

/// Checks that `now` has all that `then` had. An object may have gained keys, and numbers are compared by value.
#[track_caller]
fn covers(now: &Value, then: &Value) {
    assert_eq!(first_loss(now, then, ""), None, "in {now}");
}

fn first_loss(now: &Value, then: &Value, at: &str) -> Option<String> {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().find_map(|(key, then)| match now.get(key) {
            Some(now) => first_loss(now, then, &format!("{at}/{key}")),
            None => Some(format!("{at}/{key} is gone")),
        }),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            (0..now.len()).find_map(|index| first_loss(&now[index], &then[index], &format!("{at}/{index}")))
        }
        (Value::Number(now), Value::Number(then)) if now.is_f64() != then.is_f64() && now.as_f64() == then.as_f64() => {
            None
        }
        _ => (now != then).then(|| format!("{at} was {then} and is {now}")),
    }
}

#[test]
fn a_field_may_be_added_but_not_dropped_or_changed() {
    use serde_json::json;
    let then = json!({"leaves": [{"end_s": 2, "agent": null}]});
    covers(&json!({"leaves": [{"end_s": 2.0, "agent": null, "new": 1}]}), &then);
    for now in [json!([{"end_s": 2}]), json!([{"end_s": 3, "agent": null}]), json!([])] {
        assert!(first_loss(&json!({"leaves": now}), &then, "").is_some(), "{now}");
    }
    assert!(sample("").is_dir());
}
