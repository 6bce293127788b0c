//! The fleet file: agents and their adapters, in TOML.

mod action;
mod agent;
mod command;
mod device;
mod facts;
mod interlock;
mod notify;
mod outputs;
mod pins;
mod program;
mod reading;
mod reasoner;
mod reloading;
mod rig;
#[cfg(feature = "schema")]
pub(crate) mod schema;
mod securing;
mod sensor;
mod slips;
mod task;
mod values;
mod vehicle;
mod wiring;

pub use reading::{FleetError, Mistake};
pub use reasoner::{Actions, Reasoner};
pub use reloading::{Deployment, Reload};
pub use securing::{Secured, Securing};
pub use slips::Slips;

use crate::Board;
use agent::AgentEntry;
use agent_tk::tst::internal::{nearest, node_name};
use agent_tk::{AgentBuilder, Error, Platform};
use reading::Mistakes;
use rig::Rig;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most agents in one file.
const MAX_AGENTS: usize = 20_000;

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    agent: Vec<AgentEntry>,
}

/// A valid fleet file: agents and their adapters, in TOML.
///
/// ```
/// use agent_tk_platform_adapters::{Board, Fleet};
///
/// let fleet = Fleet::parse("[[agent]]\nname = 'garden'\n[[agent.gpio]]\naction = 'pump'\npin = 17", ".".as_ref())?;
/// assert_eq!(fleet.names().collect::<Vec<_>>(), ["garden"]);
/// let board = Board::simulated();
/// let agents = fleet.agents(&board)?;
/// assert_eq!(board.simulated_output(17), Some(0.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Fleet {
    agents: Vec<AgentEntry>,
    folder: PathBuf,
    slips: Slips,
}

impl Fleet {
    /// Reads a fleet file's text. Its relative paths start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, FleetError> {
        Self::parse_with(text, folder, &[])
    }

    /// Like [`parse`](Self::parse), for a file whose agents may also have the keys of `reasoners`.
    pub fn parse_with(text: &str, folder: &Path, reasoners: &[Reasoner]) -> Result<Self, FleetError> {
        let (mut file, sections): (File, _) = reading::parse(text, reasoners)?;
        let folder = std::path::absolute(if folder.as_os_str().is_empty() { ".".as_ref() } else { folder })
            .unwrap_or_else(|_| folder.into());
        let (mut mistakes, mut names) = (Mistakes::new(text), BTreeSet::new());
        if !(1..=MAX_AGENTS).contains(&file.agent.len()) {
            mistakes.add(
                0..0,
                format!("a fleet file has 1 to {MAX_AGENTS} `[[agent]]` tables, found {}", file.agent.len()),
            );
        }
        let mut wiring = wiring::Wiring::default();
        file.agent.iter_mut().flat_map(|agent| &mut agent.task).for_each(|task| task.read(&folder, &mut mistakes));
        for agent in &file.agent {
            if !names.insert(agent.name.get_ref()) {
                mistakes.add(agent.name.span(), format!("two agents are named {}", agent.name.get_ref()));
            }
            agent.check(&folder, &mut wiring, &mut mistakes);
        }
        let tables =
            Vec::from_iter(sections.iter().map(|it| Vec::from_iter(it.iter().map(|(_, table)| table.clone()))));
        reasoner::attach(&mut file.agent, sections, &folder, &mut mistakes);
        if file.agent.iter().any(|agent| agent.notify.is_some() || !agent.task.is_empty()) {
            let actions = Vec::from_iter(file.agent.iter().flat_map(|agent| agent.declared_actions(&folder)));
            file.agent.iter().flat_map(|agent| &agent.notify).for_each(|notify| notify.check(&actions, &mut mistakes));
            task::check_all(&file.agent, &actions, &mut mistakes);
        }
        let slips = slips::find(&file.agent, &tables, (text, &folder), &mut mistakes);
        reading::unless(mistakes, Self { agents: file.agent, folder, slips })
    }

    /// What its automations name that it does not have.
    #[doc(hidden)]
    pub fn slips(&self) -> &Slips {
        &self.slips
    }

    /// The reasoners of type `P`, each with its agent's name.
    pub fn reasoners<P: Platform>(&self) -> impl Iterator<Item = (&str, Arc<P>)> {
        self.agents.iter().flat_map(|agent| {
            let typed = agent.reasoners.iter().filter_map(|(_, (_, reasoner))| reasoner.clone().downcast().ok());
            typed.map(|reasoner| (&**agent.name.get_ref(), reasoner))
        })
    }

    /// The agents' names, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.agents.iter().map(|agent| &**agent.name.get_ref())
    }

    /// Makes the simulated vehicles `factor` times as fast as the file says.
    #[doc(hidden)]
    pub fn speed_up(&mut self, factor: f64) {
        let vehicles = self.agents.iter_mut().filter_map(|agent| agent.vehicle.as_mut());
        vehicles.for_each(|vehicle| vehicle.0.get_mut().speed_up = Some(factor));
    }

    /// The agents, ready for a host and a broker. Their pins are taken on `board`, and put in their safe states. With a
    /// simulated board, every vehicle is simulated too.
    pub fn agents(&self, board: &Board) -> Result<Vec<AgentBuilder>, Error> {
        self.agents_on(&Rig::on(board))
    }

    /// The agents as [simulated](AgentBuilder::simulated) ones, which touch nothing real: pins, chips, devices, vehicles,
    /// commands and handlers get stand-ins, but for those named in `real`.
    pub fn simulated_agents(&self, real: &[String]) -> Result<Vec<AgentBuilder>, Error> {
        self.agents_on(&self.simulated_rig(real)?)
    }

    fn simulated_rig(&self, real: &[String]) -> Result<Rig, Error> {
        let actions = self.agents.iter().flat_map(|agent| {
            let outputs = agent.gpio.iter().map(|it| &it.action).chain(agent.device.iter().map(|it| &it.action));
            outputs.chain(agent.command.iter().map(|it| &it.action)).map(|name| node_name(name.get_ref()))
        });
        let (actions, rig) = (BTreeSet::from_iter(actions), Rig::simulated(real));
        for name in real {
            let reasoners = self.agents.iter().flat_map(|agent| &agent.reasoners);
            let handlers = reasoners.filter(|(reasoner, _)| reasoner.keep_real(name)).count();
            if handlers == 0 && !actions.contains(&node_name(name)) {
                let near = nearest(&node_name(name), actions.iter().map(String::as_str));
                let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(Error::Setup(format!("the fleet has no pin, device, command or handler `{name}`{hint}")));
            }
        }
        self.agents.iter().try_for_each(|agent| agent.check_stand_ins(&rig))?;
        Ok(rig)
    }

    /// Whether any agent has a pin or a device to switch.
    #[doc(hidden)]
    pub fn has_outputs(&self) -> bool {
        self.agents.iter().any(|agent| !(agent.gpio.is_empty() && agent.device.is_empty()))
    }

    /// Whether `agent` has a device with this action.
    #[doc(hidden)]
    pub fn has_device(&self, agent: &str, action: &str) -> bool {
        let mut devices = self.agents.iter().filter(|it| **it.name.get_ref() == *agent).flat_map(|it| &it.device);
        devices.any(|device| agent_tk::tst::internal::node_name(device.action.get_ref()) == action)
    }

    fn agents_on(&self, rig: &Rig) -> Result<Vec<AgentBuilder>, Error> {
        // Every agent's, even if an earlier one fails.
        Vec::from_iter(self.agents.iter().map(|agent| agent.builder(&self.folder, rig))).into_iter().collect()
    }
}
