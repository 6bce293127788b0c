//! Cuts a stream of sound at its pauses, by loudness against the room's own noise.

use super::audio::{Audio, Stream};
use std::collections::VecDeque;
use std::time::Duration;

/// Times are counted in frames of 20 ms.
const FRAMES_A_SECOND: usize = 50;
/// The quiet that is kept before an utterance, since a word begins softly.
const LEAD: usize = 15;
/// Less sound than this is a click.
const LEAST_SPEECH: usize = 10;
const LONGEST: usize = 20 * FRAMES_A_SECOND;
/// The noise is the quietest of this many frames. Speech has gaps, and a fan has none.
const NOISE_FRAMES: usize = 3 * FRAMES_A_SECOND;
const ABOVE_NOISE_DB: f64 = 10.0;

/// The utterances of a stream, each of at most 20 s.
pub struct Utterances {
    stream: Stream,
    pause: usize,
    threshold: f64,
    levels: VecDeque<f64>,
}

impl Utterances {
    pub(super) fn new(stream: Stream, pause: Duration, threshold: f64) -> Self {
        Self { stream, pause: pause.as_millis() as usize * FRAMES_A_SECOND / 1000, threshold, levels: VecDeque::new() }
    }

    /// The next frame, and whether it is loud.
    fn frame(&mut self) -> Option<(Vec<i16>, bool)> {
        let frame: Vec<i16> = self.stream.samples.by_ref().take(self.stream.rate as usize / FRAMES_A_SECOND).collect();
        let mean = |of: &dyn Fn(f64) -> f64| {
            frame.iter().map(|it| of(f64::from(*it) / 32768.0)).sum::<f64>() / frame.len() as f64
        };
        // Cheap microphones add a constant, which is no sound.
        let offset = mean(&|it| it);
        let level = 10.0 * mean(&|it| (it - offset).powi(2)).max(1e-12).log10();
        self.levels.push_front(level);
        self.levels.truncate(NOISE_FRAMES);
        let noise = self.levels.iter().copied().fold(level, f64::min);
        (!frame.is_empty()).then_some((frame, level > self.threshold.max(noise + ABOVE_NOISE_DB)))
    }
}

impl Iterator for Utterances {
    type Item = Audio;

    fn next(&mut self) -> Option<Audio> {
        let (mut frames, mut loud, mut quiet) = (VecDeque::new(), 0, 0);
        while let Some((frame, is_loud)) = self.frame() {
            frames.push_back(frame);
            (loud, quiet) = if is_loud { (loud + 1, 0) } else { (loud, quiet + 1) };
            if quiet >= self.pause || frames.len() >= LONGEST {
                if loud >= LEAST_SPEECH {
                    break;
                }
                loud = 0;
            }
            if loud == 0 {
                frames.drain(..frames.len().saturating_sub(LEAD));
            }
        }
        (loud >= LEAST_SPEECH)
            .then(|| Audio { rate: self.stream.rate, samples: frames.into_iter().flatten().collect() })
    }
}
