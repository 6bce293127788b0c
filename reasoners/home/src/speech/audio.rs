//! Sound, from and to WAV.

use super::SpeechError;
use hound::{SampleFormat, WavReader, WavSpec, WavWriter};
use std::io::{BufReader, Cursor, Read};

/// The longest recording that is read whole.
const MAX_SECONDS: usize = 120;

/// Mono sound.
#[derive(Clone, Debug, PartialEq)]
pub struct Audio {
    pub(super) rate: u32,
    pub(super) samples: Vec<i16>,
}

/// Mono samples as they arrive. They end with the input, even if its header promised more, as a recorder's does.
pub(super) struct Stream {
    pub rate: u32,
    pub samples: Box<dyn Iterator<Item = i16> + Send>,
}

impl Stream {
    pub fn open(input: impl Read + Send + 'static, raw_rate: Option<u32>) -> Result<Self, SpeechError> {
        let mut input = BufReader::new(input);
        let stream = match raw_rate {
            Some(rate) => {
                let mut pair = [0; 2];
                let samples =
                    std::iter::from_fn(move || input.read_exact(&mut pair).ok().map(|()| i16::from_le_bytes(pair)));
                Self { rate, samples: Box::new(samples) }
            }
            None => WavReader::new(input).and_then(Self::of).map_err(|cause| {
                SpeechError(format!("not a WAV that can be read ({cause}); save it as 16-bit PCM, or give raw samples"))
            })?,
        };
        match stream.rate {
            8000..=192_000 => Ok(stream),
            odd => Err(SpeechError(format!("a rate is 8,000 to 192,000 samples a second, not {odd}"))),
        }
    }

    fn of(wav: WavReader<impl Read + Send + 'static>) -> hound::Result<Self> {
        let WavSpec { channels, sample_rate: rate, bits_per_sample, sample_format } = wav.spec();
        let scale = 2f32.powi(16 - i32::from(bits_per_sample));
        let mut all: Box<dyn Iterator<Item = f32> + Send> = match sample_format {
            SampleFormat::Float if bits_per_sample != 32 => return Err(hound::Error::Unsupported),
            SampleFormat::Float => Box::new(wav.into_samples::<f32>().map_while(Result::ok).map(|it| it * 32768.0)),
            SampleFormat::Int => {
                Box::new(wav.into_samples::<i32>().map_while(Result::ok).map(move |it| it as f32 * scale))
            }
        };
        let mixed = move || {
            (0..channels.max(1)).map(|_| all.next()).sum::<Option<f32>>().map(|sum| (sum / f32::from(channels)) as i16)
        };
        Ok(Self { rate, samples: Box::new(std::iter::from_fn(mixed)) })
    }
}

impl Audio {
    /// Reads up to two minutes of WAV or, given a `raw_rate`, of 16-bit little-endian mono samples.
    pub fn read(input: impl Read + Send + 'static, raw_rate: Option<u32>) -> Result<Self, SpeechError> {
        let Stream { rate, samples } = Stream::open(input, raw_rate)?;
        let most = MAX_SECONDS * rate as usize;
        match samples.take(most + 1).collect::<Vec<_>>() {
            samples if samples.is_empty() => Err(SpeechError("it holds no sound".into())),
            samples if samples.len() > most => {
                Err(SpeechError(format!("it is longer than the limit of {MAX_SECONDS} s")))
            }
            samples => Ok(Self { rate, samples }),
        }
    }

    /// As a 16-bit WAV file.
    pub fn to_wav(&self) -> Result<Vec<u8>, SpeechError> {
        let spec =
            WavSpec { channels: 1, sample_rate: self.rate, bits_per_sample: 16, sample_format: SampleFormat::Int };
        let mut bytes = Cursor::new(Vec::new());
        let written = WavWriter::new(&mut bytes, spec).and_then(|mut wav| {
            self.samples.iter().try_for_each(|sample| wav.write_sample(*sample))?;
            wav.finalize()
        });
        written.map(|()| bytes.into_inner()).map_err(|cause| SpeechError(cause.to_string()))
    }
}
