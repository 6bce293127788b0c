//! A handler that is a program: JSON in, SCs out.

use super::{Answer, Request};
use agent_tk::Failure;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

const MAX_OUTPUT: u64 = 1 << 20;
/// How many copies of one program run at once.
const MAX_COPIES: usize = 8;

#[derive(Debug)]
pub(crate) struct Program {
    path: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
    timeout: Duration,
    copies: Semaphore,
}

impl Program {
    pub fn new(run: &[String], folder: &Path, timeout: Duration) -> Result<Self, String> {
        let (name, arguments) = run.split_first().ok_or("`run` is empty; give the program, then its arguments")?;
        let search = std::env::var_os("PATH").unwrap_or_default();
        let folders = if name.contains('/') { vec![folder.into()] } else { std::env::split_paths(&search).collect() };
        let path = folders.into_iter().map(|it: PathBuf| it.join(name)).find(|path| path.is_file());
        let path =
            path.ok_or_else(|| format!("there is no program {name}; write ./NAME for a file beside this one"))?;
        Ok(Self {
            path,
            arguments: arguments.into(),
            folder: folder.into(),
            timeout,
            copies: Semaphore::new(MAX_COPIES),
        })
    }

    pub async fn run(&self, agent: &str, request: Request) -> Result<Answer, Failure> {
        let (_turn, name) = (self.copies.acquire().await?, self.path.display());
        let mut command = tokio::process::Command::new(&self.path);
        command.args(&self.arguments).current_dir(&self.folder).kill_on_drop(true);
        command.env("AGENT_TK_AGENT", agent).env_remove("AGENT_TK_PASSWORD");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| format!("cannot run {name}: {cause}"))?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            let input = format!("{}\n", json!({"command": request.class, "arguments": request.arguments}));
            if let Some(mut stdin) = stdin {
                // A program may ignore its input.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
            Ok(())
        };
        let ended = tokio::time::timeout(self.timeout, async {
            tokio::try_join!(feed, read(stdout), read(stderr), child.wait())
        });
        let ended = ended.await.map_err(|_| format!("{name} was killed after {:?}", self.timeout))?;
        match ended.map_err(|cause| format!("{name}: {cause}"))? {
            ((), printed, _, status) if status.success() => Ok(Answer::Scs(printed)),
            ((), _, complained, status) => {
                Err(format!("{name} ended with {status}: {:.1000}", complained.trim()).into())
            }
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(MAX_OUTPUT + 1).read_to_end(&mut bytes).await? as u64 > MAX_OUTPUT
    {
        return Err(std::io::Error::other("it printed more than the limit of 1 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
