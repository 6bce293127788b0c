//! Holds an output's value, and puts it back to the safe one when its longest on-time is up.

use crate::board::lines::Line;
use agent_tk::internal::lock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// How soon the watchdog tries again if the line refuses the safe value.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Latch {
    /// For the log.
    name: String,
    safe: f64,
    max_on: Option<Duration>,
    /// Changed only under the lock of `inner`.
    value: watch::Sender<f64>,
    inner: Mutex<Inner>,
}

struct Inner {
    drive: Line,
    /// When the output left the safe value. Dropping the sender ends that stretch's watchdog.
    away: Option<(Instant, mpsc::Sender<()>)>,
    returned: Option<Instant>,
}

impl Latch {
    /// Sets the safe value. `drive` takes values, not shares.
    pub fn new(name: String, mut drive: Line, safe: f64, max_on: Option<Duration>) -> Result<Arc<Self>, String> {
        drive(safe)?;
        let inner = Mutex::new(Inner { drive, away: None, returned: None });
        Ok(Arc::new(Self { name, safe, max_on, value: watch::Sender::new(safe), inner }))
    }

    pub fn watch(&self) -> watch::Receiver<f64> {
        self.value.subscribe()
    }

    /// Sets `value`, unless it is on and the output has been off for less than `min_off`: then returns the rest of
    /// that time. Setting it again while it is on does not restart the longest on-time.
    pub fn set(self: &Arc<Self>, value: f64, min_off: Duration) -> Result<Option<Duration>, String> {
        let mut inner = lock(&self.inner);
        if value != self.safe && inner.away.is_none() {
            if let Some(rest) = inner.returned.and_then(|returned| min_off.checked_sub(returned.elapsed())) {
                return Ok(Some(rest));
            }
            let (since, (cancel, cancelled)) = (Instant::now(), mpsc::channel());
            if let Some(limit) = self.max_on {
                // A thread, so that the limit holds even if some adapter blocks the runtime.
                let latch = self.clone();
                let watchdog = move || {
                    let mut wait = limit;
                    while cancelled.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                        latch.cut(since);
                        wait = limit.min(RETRY);
                    }
                };
                let started = std::thread::Builder::new().name("agent-tk-max-on".into()).spawn(watchdog);
                started.map_err(|cause| format!("cannot watch its longest on-time: {cause}"))?;
            }
            inner.away = Some((since, cancel));
        }
        self.write(&mut inner, value).map(|()| None)
    }

    /// The time since it last went back to the safe value.
    pub fn safe_for(&self) -> Duration {
        lock(&self.inner).returned.map_or(Duration::MAX, |returned| returned.elapsed())
    }

    pub fn make_safe(&self) {
        self.secure(&mut lock(&self.inner));
    }

    /// Makes the output safe for good, and gives the line one last value.
    pub fn close(&self, last: Option<f64>) {
        let mut inner = lock(&self.inner);
        self.secure(&mut inner);
        let mut drive = std::mem::replace(&mut inner.drive, Box::new(|_| Err("the agent is stopping".into())));
        if let Some(Err(cause)) = last.map(&mut drive) {
            tracing::error!("{} could not be released: {cause}", self.name);
        }
    }

    fn cut(&self, since: Instant) {
        let mut inner = lock(&self.inner);
        if inner.away.as_ref().is_some_and(|(start, _)| *start == since) {
            self.secure(&mut inner);
            let done = if inner.away.is_none() { ", and was put in its safe state" } else { "" };
            drop(inner);
            tracing::warn!("{} reached its longest on-time{done}", self.name);
        }
    }

    fn secure(&self, inner: &mut Inner) {
        if inner.away.is_some()
            && let Err(cause) = self.write(inner, self.safe)
        {
            tracing::error!("{} could not be put in its safe state: {cause}", self.name);
        }
    }

    fn write(&self, inner: &mut Inner, value: f64) -> Result<(), String> {
        (inner.drive)(value)?;
        if value == self.safe && inner.away.take().is_some() {
            inner.returned = Some(Instant::now());
        }
        self.value.send_replace(value);
        Ok(())
    }
}

#[tokio::test]
async fn the_watchdog_tries_until_the_line_takes_the_safe_value() -> Result<(), Box<dyn std::error::Error>> {
    let mut answers = [true, true, false, false].into_iter();
    let line = Box::new(move |_| if answers.next().unwrap_or(true) { Ok(()) } else { Err("busy".into()) });
    let latch = Latch::new("pump".into(), line, 0.0, Some(Duration::from_millis(5)))?;
    latch.set(1.0, Duration::ZERO)?;
    tokio::time::timeout(Duration::from_secs(60), latch.watch().wait_for(|value| *value == 0.0)).await??;
    Ok(())
}
