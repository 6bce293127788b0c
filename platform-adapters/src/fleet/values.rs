//! The kinds of value that several tables have.

use agent_tk::tst::internal::time;
use serde::Deserialize;
use std::time::Duration;

/// A value with its place in the file.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Spanned<T>(pub toml::Spanned<T>);

impl<T> std::ops::Deref for Spanned<T> {
    type Target = toml::Spanned<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Seconds, or text with units.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(super) struct Time(#[serde(deserialize_with = "time::deserialize")] Duration);

impl Time {
    pub fn get(self) -> Duration {
        self.0
    }
}
