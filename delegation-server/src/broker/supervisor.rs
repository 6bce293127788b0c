//! Keeps the built-in broker running, as a child process of the server.

use super::embedded::{reserve, spawn};
use super::probe::Probe;
use agent_tk::{Broker, Error};
use std::convert::Infallible;
use std::io::BufRead;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};

/// The child's only argument. Its address and credentials come on stdin, where no other user can read them.
const CHILD: &str = "--run-built-in-broker";
const PROBE_EVERY: Duration = Duration::from_secs(2);
/// A shorter silence may only mean a busy machine.
const SILENCE: Duration = Duration::from_secs(5);

type Setup = (SocketAddr, Option<(String, String)>);

pub(crate) struct Supervisor {
    setup: Setup,
    broker: Broker,
    running: Running,
}

struct Running {
    child: Child,
    /// The child ends when its stdin closes, so it cannot outlive a killed server.
    _lifeline: ChildStdin,
    probe: Probe,
}

impl Supervisor {
    pub async fn start(address: SocketAddr, credentials: Option<(String, String)>) -> Result<Self, Error> {
        if !address.ip().is_loopback() && credentials.is_none() {
            return Err(Error::Setup(format!(
                "{address} is not a loopback address, so anyone who reaches it could command the fleet; give --username and a password, or use Mosquitto"
            )));
        }
        let address = reserve(address)?;
        let mut near = address;
        if address.ip().is_unspecified() {
            near.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let broker =
            credentials.iter().fold(Broker::from(near), |broker, (user, password)| broker.credentials(user, password));
        let setup = (address, credentials);
        Ok(Self { running: launch(&setup, &broker).await?, setup, broker })
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub async fn run(mut self) -> Infallible {
        loop {
            let Running { child, probe, .. } = &mut self.running;
            let silence = async {
                while probe.answers(SILENCE).await {
                    tokio::time::sleep(PROBE_EVERY).await;
                }
            };
            tokio::select! { _ = child.wait() => {}, () = silence => {} }
            tracing::warn!("the built-in broker has stopped answering; starting it again");
            let _ = child.kill().await;
            match launch(&self.setup, &self.broker).await {
                Ok(running) => self.running = running,
                Err(cause) => (tracing::error!("{cause}"), tokio::time::sleep(PROBE_EVERY).await).1,
            }
        }
    }
}

async fn launch(setup: &Setup, broker: &Broker) -> Result<Running, Error> {
    let started = async {
        // After an upgrade has replaced the file, Linux still has the running program.
        let program = std::env::current_exe().ok().filter(|it| it.exists()).unwrap_or("/proc/self/exe".into());
        // Its own process group keeps Ctrl-C from ending it before the server has said goodbye.
        let mut child =
            Command::new(program).arg(CHILD).process_group(0).stdin(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut input = child.stdin.take().ok_or(std::io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{}\n", serde_json::to_string(setup)?).as_bytes()).await.map(|()| (child, input))
    };
    let (child, _lifeline) =
        started.await.map_err(|cause| Error::Refused(format!("cannot start the built-in broker: {cause}")))?;
    Ok(Running { child, _lifeline, probe: Probe::connect(broker).await? })
}

/// If this process is the broker's child, runs it until its parent is gone.
pub(crate) fn run_if_child() -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|argument| argument == CHILD)?;
    // A panic leaves rumqttd's process alive but deaf. Ending at once gets it replaced at once.
    std::panic::set_hook(Box::new(|panic| {
        crate::process::note(format!("the built-in broker failed: {panic}"));
        std::process::exit(1);
    }));
    let mut lines = std::io::stdin().lock().lines().map_while(Result::ok);
    let setup = lines.next().and_then(|line| serde_json::from_str::<Setup>(&line).ok());
    let running = setup.is_some_and(|(address, credentials)| {
        spawn(address, credentials).inspect_err(|cause| crate::process::note(format!("error: {cause}"))).is_ok()
    });
    Some(if running && lines.next().is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
