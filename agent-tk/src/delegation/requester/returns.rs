//! The journeys home that end a goal with `return`.

use super::Desk;
use super::mission::{Mission, Stage};
use super::problem::Sheet;
use crate::delegation::from_wire;
use agent_tk_proto::wire::Ending;
use std::collections::BTreeMap;
use std::time::Duration;

impl Desk {
    /// Ends the route of each agent that a returning goal has used with a journey home, and waives the others.
    pub fn add_returns(
        &mut self,
        mission: &mut Mission,
        sheet: &Sheet,
        routes: &mut [Vec<usize>],
        now: Duration,
    ) -> Result<(), String> {
        let Some(goal) = mission.head.goal.clone().filter(|goal| goal.returns) else { return Ok(()) };
        let unstarted =
            |lot: &usize| mission.is_return(*lot) && matches!(mission.lots[*lot].stage, Stage::Open | Stage::Reserved);
        let owner = |lot: usize| self.required_agent(mission, mission.split.lots[lot].group).map(|name| (name, lot));
        let mut spare: BTreeMap<String, usize> = (0..mission.lots.len()).filter(unstarted).filter_map(owner).collect();
        let mut new = Vec::new();
        for (agent, route) in sheet.workers.iter().zip(routes) {
            let has_left = mission.lots.iter().any(|lot| lot.ran && lot.agent.as_ref() == Some(agent));
            if route.is_empty() && !has_left {
                continue;
            } else if let Some(lot) = spare.remove(&**agent) {
                route.extend((!route.is_empty() || mission.lots[lot].stage == Stage::Open).then_some(lot));
            } else if !route.is_empty() {
                let bid = mission.auction.as_ref().and_then(|auction| auction.bidders.get(agent)?.bid.as_ref());
                let start = bid.and_then(|bid| from_wire(bid.travel.as_ref()?.position.as_ref()?));
                route.push(mission.lots.len() + new.len());
                new.push((&**agent, *mission.status.homes.entry(agent.clone()).or_insert(start)));
            }
        }
        if !new.is_empty() {
            mission
                .replace_tree(goal.with_returns(&mission.head.tree, &new).map_err(|invalid| invalid.to_string())?, now);
        }
        for (agent, lot) in spare {
            if mission.lots[lot].stage == Stage::Open || sheet.workers.iter().any(|worker| **worker == *agent) {
                self.waive(mission, lot, now);
            }
        }
        Ok(())
    }

    fn waive(&mut self, mission: &mut Mission, lot: usize, now: Duration) {
        self.vacate(mission, lot);
        (mission.lot(lot).waived, mission.lot(lot).stage) = (true, Stage::Over);
        if mission.lots[lot].enabled {
            self.conclude(mission, lot, Ending::Succeeded, String::new(), now);
        }
    }

    /// A mission does not wait for a lost or drained agent just to send it home.
    pub fn waive_stranded_returns(&mut self, mission: &mut Mission, now: Duration) {
        for lot in 0..mission.lots.len() {
            let state = &mission.lots[lot];
            let stranded = || state.agent.as_ref().is_none_or(|agent| !self.directory.is_available(agent, now));
            if state.stage == Stage::Open && mission.run.is_some() && mission.is_return(lot) && stranded() {
                self.waive(mission, lot, now);
            }
        }
    }
}
