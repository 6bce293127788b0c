//! The home with a real `llama-server`, Piper and Whisper, which `.ci/models` puts in the folder `AGENT_TK_MODELS`.
//! The language model is too small to judge well, so these test the protocols and the limits, not its decisions.

use crate::home::{furnish, is, start};
use agent_tk_integration_tests::{Port, Process, Site, until};
use serde_json::Value;
use std::path::PathBuf;

fn installed(path: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("AGENT_TK_MODELS").expect("AGENT_TK_MODELS is set, as by .ci/models"));
    folder.join(path).display().to_string()
}

async fn serve(site: &Site, program: &str, port: &Port, arguments: &[&str]) -> Process {
    let server = Process::spawn(site.command(installed(program)).args(arguments).env("HF_HUB_OFFLINE", "1"));
    until(program, async || std::net::TcpStream::connect(port.address()).is_ok(), |is_up| *is_up).await;
    server
}

#[tokio::test]
#[ignore = "needs llama-server and a model; run .ci/models"]
async fn llama_server_follows_the_schema() {
    let (site, port) = (crate::site().await, Port::reserve());
    let (model, number) = (installed("chat.gguf"), port.address().port().to_string());
    let arguments =
        ["-m", &model, "--host", "127.0.0.1", "--port", &number, "-t", "1", "-c", "4096", "--temp", "0", "--offline"];
    let server = serve(&site, "env/bin/llama-server", &port, &arguments).await;
    server.logs("listening on").await;
    let file = furnish(
        &site,
        &format!(
            "[[agent.home.model]]\nname = 'small'\nurl = 'http://{}/v1'\nmax_tokens = 1500\ntimeout = '5m'\n",
            port.address()
        ),
    );
    // One entity and one round are enough for the protocol.
    let (head, tail) =
        (file.find("[[agent.home.entity]]\nname = \"health\"").unwrap(), file.find("# Give it a model").unwrap());
    site.write(
        "home.toml",
        [&file[..head], &file[tail..]].concat().replace("\n[agent.home]\n", "\n[agent.home]\nrounds = 1\n"),
    );
    // On a busy machine this takes longer than the harness waits, and the model's own timeout bounds it.
    let output = site.cli_command(&["council", "--event", "hot-office.json", "--dry-run", "--json"]).output().unwrap();
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{record:#}");
    let all = |key: &str| record[key].as_array().unwrap().iter();
    assert_eq!(all("conversation_sequence").filter(|turn| turn["error"].is_null()).count(), 2);
    let offered =
        ["kitchen-light", "office-light", "office-fan", "garden-tap", "thermostat", "remind", "timer", "todo"];
    let mut requests =
        all("conversation_sequence").flat_map(|turn| turn["function_requests"].as_array().into_iter().flatten());
    assert!(requests.all(|request| offered.iter().any(|name| request["function"] == *name)));
    let mut temperatures =
        all("executed_functions").filter_map(|act| act["params"].get("temperature")).map(Value::as_f64);
    assert!(temperatures.all(|it| it.is_some_and(|it| (16.0..=28.0).contains(&it))));
}

#[tokio::test]
#[ignore = "needs Piper and Whisper; run .ci/models"]
async fn synthesised_speech_switches_a_light() {
    let (site, ports) = (crate::site().await, [Port::reserve(), Port::reserve()]);
    let [ears, mouth] = [0, 1].map(|at| format!("tcp://{}", ports[at].address()));
    let (whisper, voices) = (installed("whisper"), installed("piper/en/en_US/ljspeech/medium"));
    let arguments =
        ["--uri", &ears, "--stt-library", "transformers", "--model", &whisper, "--data-dir", ".", "--local-files-only"];
    let _whisper = serve(&site, "env/bin/wyoming-faster-whisper", &ports[0], &arguments).await;
    // With no noise, the same text gives the same sound on every run.
    let arguments = [
        "--uri",
        &mouth,
        "--voice",
        "en_US-ljspeech-medium",
        "--data-dir",
        &voices,
        "--noise-scale",
        "0",
        "--noise-w-scale",
        "0",
    ];
    let _piper = serve(&site, "env/bin/wyoming-piper", &ports[1], &arguments).await;
    let table = serde_json::json!({"to_text": ears, "to_speech": mouth});
    let speech: agent_tk_home::Speech = serde_json::from_value(table).unwrap();
    furnish(&site, &format!("[agent.home.speech]\nto_text = '{ears}'\nto_speech = '{mouth}'\nalways_listening = true"));
    let _server = site.server(&[]).await;
    let _house = start(&site).await;

    site.write("command.wav", speech.synthesize("Turn on the kitchen light.").unwrap().to_wav().unwrap());
    site.cli(&["say", "--audio", "command.wav", "--speak", "reply.wav"])
        .await
        .expect(0, &["turn on the kitchen light"]);
    is(&site, "kitchen light", "on").await;
    let reply = agent_tk_home::Audio::read(std::fs::File::open(site.path("reply.wav")).unwrap(), None).unwrap();
    assert!(speech.transcribe(&reply).unwrap().contains("kitchen light"));

    let silence = vec![0; 2 * 22_050 * 2];
    let spoken = |text| [&silence[..], &speech.synthesize(text).unwrap().to_wav().unwrap()[44..]].concat();
    site.write("stream", ["Turn on the office fan.", "Hey house, turn off the kitchen light."].map(spoken).concat());
    let mut listen = site.cli_command(&["listen", "--raw", "22050"]);
    Process::spawn(listen.stdin(std::fs::File::open(site.path("stream")).unwrap()))
        .ended()
        .await
        .expect(0, &["turn off the kitchen light"]);
    is(&site, "kitchen light", "off").await;
    is(&site, "office fan", "off").await;
}
