//! Effectors: what is in `device_enabled` is switched on, and what leaves it is switched off, each by a task.
//!
//! A device has one request at a time. When that ends, it is compared with the set again, so the last change wins.

use super::handlers::Handlers;
use super::{complain, initiate, loops};
use crate::schedule::Job;
use crate::vocabulary::{ERROR, Edit, Look, text};
use agent_tk::Error;
use agent_tk::knowledge::{Cause, Commit, Element, Event, Graph, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;

const ENABLED: &str = "device_enabled";
const FAILED: &str = "device_failed";
const NOTES: &str = "device/";

/// What a device was last told. One that was switched off has no note.
#[derive(Default, Serialize, Deserialize)]
struct Told {
    /// The membership that switched it on.
    on: Option<Element>,
    /// The request, until it ends.
    request: Option<Element>,
    /// The task that switches it off, for when its node is erased.
    off_task: serde_json::Value,
}

fn told(graph: &Graph, name: &str) -> Told {
    graph.note(&format!("{NOTES}{name}")).and_then(|note| Told::deserialize(note).ok()).unwrap_or_default()
}

fn save(network: &mut Transaction<'_>, name: &str, told: &Told) {
    network.set_note(&format!("{NOTES}{name}"), told.on.or(told.request).map(|_| json!(told)));
}

fn noted(graph: &Graph) -> impl Iterator<Item = &str> {
    graph.notes(NOTES).map(|(key, _)| &key[NOTES.len()..])
}

/// A request would have put `device` into `set`, or taken it out, and found it so. It is switched on again, since
/// `max_on` may have ended that; and off again if that failed.
pub(super) fn ask_again(network: &mut Transaction<'_>, set: Element, device: Element, on: bool) {
    let is_wanted = network.name(set) == Some(ENABLED) && (on || network.arcs_to(FAILED, device).next().is_some());
    if let Some(name) = network.name(device).filter(|_| is_wanted).map(str::to_owned) {
        // As if it had been switched on by a membership that is older than any.
        let told = Told { on: Some(Element(0)), ..told(network, &name) };
        save(network, &name, &told);
    }
}

/// Acts on one commit, or with `None` on whatever may have been missed.
pub(super) fn follow(
    network: &mut Transaction<'_>,
    commit: Option<&Commit>,
    handlers: &mut Handlers,
) -> Result<(), Error> {
    let (set, mut names, mut all) = (network.find(ENABLED), BTreeSet::new(), commit.is_none());
    for event in commit.iter().flat_map(|commit| &commit.events) {
        match event {
            Event::Added(arc) | Event::Removed(arc) if Some(arc.source) == set => {
                names.extend(network.name(arc.target));
                all |= network.kind(arc.target).is_none();
            }
            Event::Erased { name, .. } => all |= name.as_deref() == Some(ENABLED),
            Event::Noted(key) => names.extend(key.strip_prefix(NOTES)),
            _ => {}
        }
    }
    if all {
        names.extend(noted(network).chain(network.memberships(ENABLED).filter_map(|arc| network.name(arc.target))));
    }
    let (names, cause) = (Vec::from_iter(names.into_iter().map(String::from)), commit.map(|it| it.cause.clone()));
    names.iter().try_for_each(|name| switch(network, name, &cause.clone().unwrap_or_default(), handlers))
}

/// Shows how a request ended, if it was a device's.
pub(super) fn finished(
    network: &mut Transaction<'_>,
    request: Element,
    error: Option<String>,
    handlers: &mut Handlers,
) -> Result<(), Error> {
    let mut notes = network.notes(NOTES);
    let Some(name) = notes.find(|(_, note)| note["request"] == request.0).map(|(key, _)| key[NOTES.len()..].to_owned())
    else {
        return Ok(());
    };
    drop(notes);
    let ended = Told { request: None, ..told(network, &name) };
    save(network, &name, &ended);
    if let Some(device) = network.find(&name) {
        if error.is_some() {
            network.put(FAILED, device)?;
        } else {
            network.take_out(FAILED, device);
        }
        network.set_property(device, ERROR, error.map(Into::into))?;
    }
    switch(network, &name, &Cause::default(), handlers)
}

fn switch(network: &mut Transaction<'_>, name: &str, cause: &Cause, handlers: &mut Handlers) -> Result<(), Error> {
    let (device, told) = (network.find(name), told(network, name));
    let on = device.and_then(|device| network.arcs_to(ENABLED, device).map(|arc| arc.id).max());
    let is_busy = told.request.is_some_and(|request| network.kind(request).is_some());
    // Putting it in again asks again; taking one of two memberships out asks nothing.
    if is_busy || (on.is_some() == told.on.is_some() && on <= told.on) {
        return Ok(());
    }
    let Ok(cause) = loops::follow(network, cause, name)? else { return Ok(()) };
    let task = |state: &str| {
        let property = |relation: &str| network.property(device?, relation);
        let action = property("nrel_action").map_or(name.into(), |action| text(&action));
        property(&format!("nrel_{state}_task")).unwrap_or_else(|| json!({"name": action, "params": {"state": state}}))
    };
    let off_task = if device.is_some() { task("off") } else { told.off_task };
    let job = Job::Task(if on.is_some() { task("on") } else { off_task.clone() });
    match network.attempt(|network| initiate(network, &job, &format!("device {name}"))) {
        Ok(request) => {
            handlers.causes.insert(request, cause);
            save(network, name, &Told { on, request: Some(request), off_task });
            Ok(())
        }
        Err(cause) => complain(network, name, &cause.to_string()),
    }
}
