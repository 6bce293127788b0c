//! `agent-tk say` and `agent-tk listen`. Sound goes only to the speech services; the house gets words.

use super::reach::{Place, Reach, Trial};
use crate::files::InvalidFile;
use crate::output::plain;
use agent_tk_home::{Audio, Speech, SpeechError};
use anyhow::Context;
use serde_json::{Value, json};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::io::AsyncWriteExt;

/// How many utterances may wait while one is being answered.
const BACKLOG: usize = 4;

#[derive(clap::Args)]
pub(crate) struct SayOptions {
    /// The sentence
    #[arg(required_unless_present = "audio", conflicts_with = "audio")]
    text: Vec<String>,
    /// Take the sentence from this WAV file; - is stdin
    #[arg(long, value_name = "FILE")]
    audio: Option<PathBuf>,
    /// Write the spoken reply to this WAV file
    #[arg(long, value_name = "FILE")]
    speak: Option<PathBuf>,
    #[command(flatten)]
    talk: Options,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The room that the speaker is in
    #[arg(long)]
    room: Option<String>,
    /// The sound is not WAV, but 16-bit little-endian mono samples at this rate
    #[arg(long, value_name = "RATE")]
    raw: Option<u32>,
    /// Speak each reply through this program, such as aplay, which gets a WAV on stdin
    #[arg(long, value_name = "PROGRAM")]
    play: Option<PathBuf>,
    #[command(flatten)]
    trial: Trial,
    #[command(flatten)]
    place: Place,
}

pub(crate) async fn say(SayOptions { text, audio, speak, talk }: SayOptions) -> anyhow::Result<bool> {
    let mut house = talk.place.open(&talk.trial)?;
    let text = match audio {
        None => text.join(" "),
        Some(path) => {
            let audio =
                recording(&path, talk.raw).map_err(|cause| InvalidFile::new(&path, "", [(None, cause.to_string())]))?;
            let text = service(&house, move |speech| speech.transcribe(&audio)).await?;
            crate::output::note(format!("heard: {}", plain(&text)));
            text
        }
    };
    let turn = house.call(json!({"call": "say", "text": text, "room": talk.room})).await?;
    let success = talk.show(&turn);
    talk.speak(&house, &turn, speak.as_deref()).await?;
    Ok(success)
}

pub(crate) async fn listen(talk: Options) -> anyhow::Result<bool> {
    let mut house = talk.place.open(&talk.trial)?;
    let (raw, (heard, mut utterances)) = (talk.raw, tokio::sync::mpsc::channel(BACKLOG));
    let mut stream = service(&house, move |speech| speech.listen(std::io::stdin(), raw)).await?;
    std::thread::spawn(move || stream.try_for_each(|audio| heard.blocking_send(audio)));
    let mut all_went_well = true;
    while let Some(audio) = utterances.recv().await {
        let answered = async {
            let text = service(&house, move |speech| speech.transcribe(&audio)).await?;
            if house.home.heeds(&text) {
                let turn = house.call(json!({"call": "overhear", "text": text, "room": talk.room})).await?;
                let reply = turn["reply"].as_str();
                if reply != Some("") {
                    talk.show(&turn);
                }
                // The microphone hears the reply too, and the house must not talk to itself.
                if reply.is_some_and(|reply| !house.home.heeds(reply)) {
                    talk.speak(&house, &turn, None).await?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(cause) = answered.await {
            all_went_well = false;
            tracing::warn!("{cause:#}");
        }
    }
    Ok(all_went_well)
}

fn recording(path: &Path, raw: Option<u32>) -> anyhow::Result<Audio> {
    let input: Box<dyn Read + Send> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    Ok(Audio::read(input, raw)?)
}

async fn service<T: Send + 'static>(
    house: &Reach,
    work: impl FnOnce(Speech) -> Result<T, SpeechError> + Send + 'static,
) -> anyhow::Result<T> {
    let speech = house.home.speech().clone();
    Ok(tokio::task::spawn_blocking(move || work(speech)).await??)
}

impl Options {
    fn show(&self, turn: &Value) -> bool {
        super::show(&self.place, turn, &plain(turn["reply"].as_str().unwrap_or_default()))
    }

    async fn speak(&self, house: &Reach, turn: &Value, file: Option<&Path>) -> anyhow::Result<()> {
        let reply = turn["reply"].as_str().unwrap_or_default().to_owned();
        if reply.is_empty() || (file.is_none() && self.play.is_none()) {
            return Ok(());
        }
        let wav = service(house, move |speech| speech.synthesize(&reply)?.to_wav()).await?;
        if let Some(file) = file {
            std::fs::write(file, &wav).with_context(|| format!("cannot write {}", file.display()))?;
        }
        if let Some(program) = &self.play {
            let player = tokio::process::Command::new(program).stdin(Stdio::piped()).stdout(Stdio::null()).spawn();
            let mut player = player.with_context(|| format!("cannot start {}", program.display()))?;
            if let Some(mut input) = player.stdin.take() {
                // A player that ends early says why by its status.
                let _ = input.write_all(&wav).await;
            }
            let status = player.wait().await?;
            anyhow::ensure!(status.success(), "{} ended with {status}", program.display());
        }
        Ok(())
    }
}
