use crate::scripted::{tones, wyoming};
use crate::{example, read};
use agent_tk_home::{Audio, Speech};
use std::io::Cursor;

fn speech(table: &str) -> Speech {
    read(&example(&format!("[agent.home.speech]\n{table}"))).unwrap().speech().clone()
}

fn seconds(audio: &Audio) -> f64 {
    (audio.to_wav().unwrap().len() - 44) as f64 / 32_000.0
}

#[test]
fn the_clients_speak_wyoming() {
    let address = wyoming(&[" Lights off. "]);
    let speech = speech(&format!("to_text = 'tcp://{address}'\nto_speech = '{address}'"));
    let audio = speech.synthesize("twelve bytes").unwrap();
    assert_eq!(audio, Audio::read(Cursor::new([1, 0].repeat(12)), Some(16_000)).unwrap());
    assert_eq!(speech.transcribe(&audio).unwrap(), "Lights off.");
    assert!(speech.transcribe(&audio).unwrap_err().to_string().ends_with("it reports \"no model\""));
}

#[test]
fn a_silent_service_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let speech = speech(&format!("to_speech = '{}'\ntimeout = '100ms'", silent.local_addr().unwrap()));
    assert!(speech.synthesize("hello").unwrap_err().to_string().ends_with("did not answer within its `timeout`"));
}

#[test]
fn any_pcm_wav_is_the_same_sound() {
    let mono = Audio::read(Cursor::new([0, 64].repeat(100)), Some(44_100)).unwrap();
    for (bits_per_sample, sample_format) in
        [(8, hound::SampleFormat::Int), (24, hound::SampleFormat::Int), (32, hound::SampleFormat::Float)]
    {
        let mut bytes = Cursor::new(Vec::new());
        let spec = hound::WavSpec { channels: 2, sample_rate: 44_100, bits_per_sample, sample_format };
        let mut wav = hound::WavWriter::new(&mut bytes, spec).unwrap();
        for _ in 0..200 {
            if bits_per_sample == 32 { wav.write_sample(0.5f32) } else { wav.write_sample(1 << (bits_per_sample - 2)) }
                .unwrap();
        }
        wav.finalize().unwrap();
        assert_eq!(Audio::read(Cursor::new(bytes.into_inner()), None).unwrap(), mono, "{bits_per_sample} bits");
    }
    // A recorder that writes to a pipe cannot know the length.
    let mut endless = mono.to_wav().unwrap();
    endless[40..44].copy_from_slice(&0x8000_0000u32.to_le_bytes());
    assert_eq!(Audio::read(Cursor::new(endless), None).unwrap(), mono);
    let mut doubles = Cursor::new(Vec::new());
    let spec = hound::WavSpec {
        channels: 3,
        sample_rate: 8000,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    hound::WavWriter::new(&mut doubles, spec).unwrap().finalize().unwrap();
    let mut doubles = doubles.into_inner();
    // The bytes a second and a frame, and the bits of a sample's container and of its value.
    [29, 30, 32, 34, 38].into_iter().zip([0xee, 0x02, 24, 64, 64]).for_each(|(at, byte)| doubles[at] = byte);
    assert!(Audio::read(Cursor::new(doubles), None).unwrap_err().to_string().contains("not supported"));
    assert!(Audio::read(Cursor::new("ID3 and so on"), None).unwrap_err().to_string().starts_with("not a WAV"));
}

#[test]
fn a_stream_is_cut_at_pauses_but_not_at_breaths_clicks_or_a_hum() {
    let on = speech("always_listening = true\nto_text = '127.0.0.1:0'");
    let (hum, voice) = (0.02, 0.4);
    let sound =
        [(2.0, hum), (1.0, voice), (0.3, hum), (1.0, voice), (2.0, hum), (0.06, voice), (2.0, hum), (0.5, voice)];
    let found: Vec<f64> = on.listen(Cursor::new(tones(&sound)), Some(16_000)).unwrap().map(|it| seconds(&it)).collect();
    assert_eq!(found, [3.3, 0.8]);
    let chatter = [(0.2, 0.0), (1.0, voice)].repeat(25);
    let found: Vec<f64> =
        on.listen(Cursor::new(tones(&chatter)), Some(16_000)).unwrap().map(|it| seconds(&it)).collect();
    assert_eq!(found, [20.0, 10.0]);
    assert!(
        speech("")
            .listen(std::io::empty(), Some(16_000))
            .is_err_and(|it| it.to_string().starts_with("listening is off"))
    );
}
