//! Speech in and out through Wyoming services, and the cheap decisions of always listening. Audio is held in memory
//! for one utterance, and never stored.

mod attention;
mod audio;
mod pauses;
mod wyoming;

pub(crate) use attention::Attention;
pub use audio::Audio;
pub use pauses::Utterances;

use agent_tk::tst::internal::time;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;
use wyoming::Peer;

/// Why speech failed. The text names the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SpeechError(String);

/// The `[agent.home.speech]` table, and the client of the services that it names. Its calls block.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "HomeSpeech"))]
#[cfg_attr(feature = "schema", schemars(description = "Speech services, and always listening."))]
pub struct Speech {
    /// A Wyoming service that transcribes, such as "tcp://127.0.0.1:10300".
    to_text: Option<String>,
    /// A Wyoming service that speaks.
    to_speech: Option<String>,
    /// For `to_speech`; by default the service's.
    voice: Option<String>,
    /// Allows `agent-tk listen`.
    pub(crate) always_listening: bool,
    /// The quiet that ends an utterance.
    #[serde(deserialize_with = "time::deserialize")]
    #[cfg_attr(feature = "schema", schemars(with = "agent_tk::tst::internal::schema::Duration", extend("default" = "700ms")))]
    pause: Duration,
    /// The loudness below which nothing is speech, in dB of full scale.
    threshold: f64,
    /// For one exchange with a service.
    #[serde(deserialize_with = "time::deserialize")]
    #[cfg_attr(feature = "schema", schemars(with = "agent_tk::tst::internal::schema::Duration", extend("default" = "60s")))]
    timeout: Duration,
}

impl Default for Speech {
    fn default() -> Self {
        let (pause, timeout) = (Duration::from_millis(700), Duration::from_secs(60));
        Self { to_text: None, to_speech: None, voice: None, always_listening: false, pause, threshold: -45.0, timeout }
    }
}

impl Speech {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_address = |it: &str| {
            it.rsplit_once(':')
                .is_some_and(|(host, port)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok())
        };
        if let Some(odd) = [&self.to_text, &self.to_speech].into_iter().flatten().find(|it| !is_address(address(it))) {
            Err(format!("a speech service's address is such as \"tcp://127.0.0.1:10300\", not {odd:?}"))
        } else if !(100..=10_000).contains(&self.pause.as_millis())
            || !(-90.0..0.0).contains(&self.threshold)
            || self.timeout.is_zero()
        {
            Err("speech: `pause` is 100ms to 10s, `threshold` from -90 to below 0, and `timeout` above 0".into())
        } else if self.always_listening && self.to_text.is_none() {
            Err("`always_listening` needs `to_text`".into())
        } else {
            Ok(())
        }
    }

    fn connect(&self, service: &Option<String>, key: &str) -> Result<Peer, SpeechError> {
        let service = service.as_ref().ok_or_else(|| SpeechError(format!("[agent.home.speech] has no `{key}`")))?;
        Peer::connect(address(service), self.timeout)
    }

    /// The words in `audio`.
    pub fn transcribe(&self, audio: &Audio) -> Result<String, SpeechError> {
        let mut peer = self.connect(&self.to_text, "to_text")?;
        let format = json!({"rate": audio.rate, "width": 2, "channels": 1});
        peer.send("transcribe", &json!({"language": "en"}), &[])?;
        peer.send("audio-start", &format, &[])?;
        for chunk in audio.samples.chunks(4096) {
            peer.send("audio-chunk", &format, &chunk.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())?;
        }
        peer.send("audio-stop", &json!({}), &[])?;
        loop {
            let event = peer.receive()?;
            if event.kind == "transcript" {
                return Ok(event.data["text"].as_str().unwrap_or_default().trim().into());
            }
        }
    }

    /// `text`, spoken.
    pub fn synthesize(&self, text: &str) -> Result<Audio, SpeechError> {
        let (mut peer, mut request) = (self.connect(&self.to_speech, "to_speech")?, json!({"text": text}));
        self.voice.iter().for_each(|name| request["voice"] = json!({"name": name}));
        peer.send("synthesize", &request, &[])?;
        let (mut rate, mut bytes) = (22_050, Vec::new());
        loop {
            let event = peer.receive()?;
            match (event.kind.as_str(), event.data["rate"].as_u64()) {
                ("audio-chunk", Some(sent @ 8000..=48_000))
                    if event.data["width"] == 2 && event.data["channels"] == 1 =>
                {
                    rate = sent as u32;
                    bytes.extend(event.payload);
                }
                ("audio-chunk", _) => return Err(peer.failure("its audio is not 16-bit mono of 8 to 48 kHz")),
                ("audio-stop", _) => {
                    return Ok(Audio {
                        rate,
                        samples: bytes.chunks_exact(2).map(|it| i16::from_le_bytes([it[0], it[1]])).collect(),
                    });
                }
                _ => {}
            }
        }
    }

    /// Cuts a stream at its pauses. It is a WAV stream or, given a `raw_rate`, 16-bit little-endian mono samples.
    /// This is refused unless the home has `always_listening`.
    pub fn listen(
        &self,
        input: impl std::io::Read + Send + 'static,
        raw_rate: Option<u32>,
    ) -> Result<Utterances, SpeechError> {
        if !self.always_listening {
            return Err(SpeechError("listening is off; set `always_listening = true` in [agent.home.speech]".into()));
        }
        Ok(Utterances::new(audio::Stream::open(input, raw_rate)?, self.pause, self.threshold))
    }
}

fn address(service: &str) -> &str {
    service.trim_start_matches("tcp://").trim_end_matches('/')
}
