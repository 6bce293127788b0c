//! How easily a stored chunk is recalled. Times are seconds on the memory's clock.

use crate::chunk::Chunk;
use fastrand::Rng;

const DAY: f64 = 86_400.0;
/// A half-life of three days for a chunk that has been used once.
const DECAY: f64 = 2.6742e-6;
/// For this long after its last use, a chunk scores exactly 1.
pub(super) const FRESH: f64 = 10.0;
/// A chunk that scores less is not recalled.
pub(super) const THRESHOLD: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Activation {
    pub(super) strength: f64,
    uses: f64,
    pub(super) used_at: f64,
}

impl Activation {
    pub fn new(now: f64) -> Self {
        Self { strength: 1.0, uses: 1.0, used_at: now }
    }

    /// Takes `@strength`, `@use` and `@ago` out of a chunk's properties.
    pub fn taken_from(chunk: &mut Chunk, now: f64) -> Result<Self, String> {
        let mut take = |name: &str, least: f64, default: f64| match chunk.remove(name) {
            None => Ok(default),
            Some(value) => {
                value.number().filter(|it| *it >= least).ok_or(format!("`{name}` is a number from {least} up"))
            }
        };
        let (strength, uses) = (take("@strength", 0.0, 1.0)?, take("@use", 1.0, 1.0)?);
        Ok(Self { strength, uses, used_at: now - take("@ago", 0.0, 0.0)? })
    }

    fn present(&self, now: f64) -> f64 {
        if now == self.used_at {
            self.strength
        } else {
            self.strength * (-DECAY * (now - self.used_at) / self.uses).exp()
        }
    }

    /// The present strength, with noise that grows over the first day.
    pub(super) fn score(&self, now: f64, random: &mut Rng) -> f64 {
        let age = now - self.used_at;
        if age <= FRESH {
            return 1.0;
        }
        // Box and Muller's transform.
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
        self.present(now) * (normal * 2.0 * (age / DAY).min(1.0)).exp()
    }

    /// Notes a use, and returns the boost that it gave. Uses that are far apart count for more.
    pub(super) fn rehearse(&mut self, now: f64) -> f64 {
        let age = now - self.used_at;
        let weight = age / (age + DAY);
        let boost = if age == 0.0 { 1.0 } else { weight };
        *self = Self { strength: self.present(now) + boost, uses: self.uses + weight, used_at: now };
        boost
    }
}

#[test]
fn strength_halves_in_three_days_and_more_slowly_after_spaced_use() {
    let mut activation = Activation::new(0.0);
    assert!((activation.present(3.0 * DAY) - 0.5).abs() < 1e-3);
    assert_eq!(activation.rehearse(3.0 * DAY), 0.75);
    assert!((activation.strength - 1.25).abs() < 1e-3 && activation.uses == 1.75);
    assert!((activation.present((3.0 + 3.0 * 1.75) * DAY) - 0.625).abs() < 1e-3);
}
