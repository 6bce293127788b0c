//! Waits on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long anything may take. It is long enough for a loaded machine, and only a failure waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Calls `look` until `is_so` accepts what it returns, and returns that. Panics with the last value after [`PATIENCE`].
pub async fn until<T: Debug>(what: &str, mut look: impl AsyncFnMut() -> T, is_so: impl Fn(&T) -> bool) -> T {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(2));
    loop {
        let seen = look().await;
        if is_so(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}; last seen: {:.4000}", format!("{seen:?}"));
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}
