//! One `[[agent.command]]` table.

use super::reading::Mistakes;
use crate::Command;
use agent_tk::tst::{OnLeaseLoss, time};
use agent_tk::{Action, Parameter};
use serde::Deserialize;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CommandEntry {
    pub action: Spanned<String>,
    run: Spanned<Vec<String>>,
    #[serde(default, deserialize_with = "time::deserialize")]
    duration: Option<Duration>,
    #[serde(default, deserialize_with = "time::deserialize")]
    timeout: Option<Duration>,
    #[serde(default, deserialize_with = "time::deserialize")]
    grace: Option<Duration>,
    #[serde(default)]
    repeatable: bool,
    #[serde(default)]
    resources: Vec<String>,
    #[serde(default)]
    shared_locks: Vec<String>,
    #[serde(default)]
    parameters: Vec<Parameter>,
    on_lease_loss: Option<OnLeaseLoss>,
    room: Option<String>,
}

impl CommandEntry {
    pub fn check(&self, folder: &Path, mistakes: &mut Mistakes<'_>) {
        let runnable =
            |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        let on_path = |name: &str| {
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| runnable(&dir.join(name)))
        };
        let problem = match self.run.get_ref().first() {
            None => "`run` is empty; give the program, then its arguments".into(),
            Some(name) if name.contains('/') && !folder.join(name).exists() => {
                format!("there is no {name} beside this file")
            }
            Some(name) if name.contains('/') && !runnable(&folder.join(name)) => {
                format!("{name} is not executable; try `chmod +x`")
            }
            Some(name) if !name.contains('/') && !on_path(name) => {
                format!(
                    "no program {name:?} is on PATH; write ./NAME for a file beside this one, and each argument as its own string"
                )
            }
            Some(_) => return,
        };
        mistakes.add(self.run.span(), problem);
    }

    pub fn build(&self, folder: &Path) -> Command {
        let mut action = Action::new(self.action.get_ref())
            .repeatable(self.repeatable)
            .resources(&self.resources)
            .shared_locks(&self.shared_locks);
        action.duration = self.duration.unwrap_or(action.duration);
        (action.time_limit, action.on_lease_loss) = (self.timeout, self.on_lease_loss);
        (action.parameters, action.room) = (self.parameters.clone(), self.room.clone());
        let (program, arguments) =
            self.run.get_ref().split_first().map_or(("", &[][..]), |(program, arguments)| (program, arguments));
        let program =
            if program.contains('/') { folder.join(program).components().collect() } else { PathBuf::from(program) };
        self.grace.into_iter().fold(Command::new(action, program, arguments).folder(folder), Command::grace)
    }
}
