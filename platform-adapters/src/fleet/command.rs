//! One `[[agent.command]]` table.

use super::reading::Mistakes;
use crate::Command;
use agent_tk::tst::OnLeaseLoss;
use agent_tk::tst::internal::time;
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
    parameters: Vec<Spanned<Parameter>>,
    on_lease_loss: Option<OnLeaseLoss>,
    room: Option<String>,
}

impl CommandEntry {
    pub fn check(&self, folder: &Path, mistakes: &mut Mistakes<'_>) {
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            mistakes.add(self.action.span(), "a `timeout` of 0 would stop the program at once; leave it out");
        }
        for parameter in &self.parameters {
            check_parameter(parameter.get_ref()).unwrap_or_else(|cause| mistakes.add(parameter.span(), cause));
        }
        self.check_program(folder, mistakes);
    }

    fn check_program(&self, folder: &Path, mistakes: &mut Mistakes<'_>) {
        let runnable =
            |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        let on_path = |name: &str| {
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|dir| runnable(&dir.join(name)))
        };
        let problem = match self.run.get_ref().first() {
            None => "`run` is empty; give the program, then its arguments".into(),
            Some(name) if name.contains('/') && !folder.join(name).is_file() => {
                format!("there is no file {name}; a relative path starts from this file's folder")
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
        (action.parameters, action.room) =
            (self.parameters.iter().map(|it| it.get_ref().clone()).collect(), self.room.clone());
        let (program, arguments) =
            self.run.get_ref().split_first().map_or(("", &[][..]), |(program, arguments)| (program, arguments));
        let program =
            if program.contains('/') { folder.join(program).components().collect() } else { PathBuf::from(program) };
        self.grace.into_iter().fold(Command::new(action, program, arguments).folder(folder), Command::grace)
    }
}

/// Refuses limits that no value could meet, and so would have the agent decline every task.
pub(super) fn check_parameter(parameter: &Parameter) -> Result<(), String> {
    let (name, bounds) = (&parameter.name, [parameter.min, parameter.max]);
    Err(match bounds {
        _ if name.trim().is_empty() => "a parameter needs a `name`".into(),
        _ if bounds.iter().flatten().any(|bound| !bound.is_finite()) => {
            format!("the limits of `{name}` must be finite")
        }
        [Some(min), Some(max)] if min > max => format!("the `min` of `{name}` is above its `max`"),
        [Some(_), _] | [_, Some(_)] if !parameter.one_of.is_empty() => {
            format!("`{name}` is a number with `min` and `max`, or a word with `one_of`, not both")
        }
        _ => return Ok(()),
    })
}
