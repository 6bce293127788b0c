//! One `[[agent]]` table.

use super::Hardware;
use super::command::CommandEntry;
use super::facts::Facts;
use super::reading::Mistakes;
use super::vehicle::VehicleEntry;
use agent_tk::{Agent, AgentBuilder, Error, Name, Platform, Point};
use serde::Deserialize;
use std::{collections::BTreeSet, path::Path, sync::Arc};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentEntry {
    pub name: Spanned<Name>,
    position: Option<Point>,
    max_queue: Option<std::num::NonZeroU16>,
    team: Option<Name>,
    leads: Option<Name>,
    lock_keeper: Option<Name>,
    #[serde(default)]
    facts: Facts,
    vehicle: Option<Spanned<VehicleEntry>>,
    #[serde(default)]
    command: Vec<CommandEntry>,
}

impl AgentEntry {
    pub fn check(&self, folder: &Path, mistakes: &mut Mistakes<'_>) {
        let mut actions = BTreeSet::new();
        if let Some(vehicle) = &self.vehicle {
            vehicle.get_ref().check(self.start(), vehicle.span(), mistakes);
            actions.extend(agent_tk::tst::Motion::NAMES.map(String::from));
        }
        for command in &self.command {
            command.check(folder, mistakes);
            super::action::check_name(&command.action, &mut actions, mistakes);
        }
    }

    pub fn builder(&self, folder: &Path, _hardware: Hardware) -> Result<AgentBuilder, Error> {
        let mut platforms: Vec<Arc<dyn Platform>> = Vec::new();
        platforms.extend(self.vehicle.iter().map(|vehicle| Arc::new(vehicle.get_ref().build(self.start())) as _));
        platforms.extend(self.command.iter().map(|command| Arc::new(command.build(folder)) as _));
        let mut builder = Agent::builder(self.name.get_ref().to_string()).platforms(platforms);
        builder = self.facts.all().fold(builder, |builder, (key, value)| builder.fact(key, value.clone()));
        builder = self.position.into_iter().fold(builder, AgentBuilder::position);
        builder = self.max_queue.iter().fold(builder, |builder, most| builder.max_queue(most.get().into()));
        builder = self.team.as_deref().into_iter().fold(builder, AgentBuilder::team);
        builder = self.leads.as_deref().into_iter().fold(builder, AgentBuilder::leads);
        Ok(self.lock_keeper.as_deref().into_iter().fold(builder, AgentBuilder::lock_keeper))
    }

    /// A vehicle with no position starts at the site's origin.
    fn start(&self) -> Point {
        self.position.unwrap_or(Point::local(0.0, 0.0))
    }
}
