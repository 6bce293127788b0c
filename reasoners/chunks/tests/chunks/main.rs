//! The language and its engine, with no agent or broker.
#![allow(clippy::unwrap_used)]

mod actions;
mod checking;
mod examples;
mod host;
mod matching;
mod memory;
mod properties;
mod public;
mod syntax;
mod tasks;
