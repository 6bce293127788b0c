//! The action that stands for a finger on a simulated button.

use super::InputSettings;
use crate::Board;
use agent_tk::{Action, Context, Failure, Leaf, Parameter, Platform, State, async_trait};
use std::time::Duration;

/// The action `simulate-input`: it makes the simulated input `name` active for `duration`, 200 ms by default.
pub(crate) struct Stimulus {
    board: Board,
    inputs: Vec<InputSettings>,
}

impl Stimulus {
    const ACTION: &str = "simulate-input";

    /// For these inputs of a simulated board.
    pub fn new(board: &Board, inputs: Vec<InputSettings>) -> Self {
        Self { board: board.clone(), inputs }
    }
}

fn duration(leaf: &Leaf) -> Result<Duration, String> {
    Ok(leaf.duration("duration")?.unwrap_or(Duration::from_millis(200)))
}

#[async_trait]
impl Platform for Stimulus {
    fn actions(&self) -> Vec<Action> {
        let name = Parameter::new("name").required().one_of(self.inputs.iter().map(|input| &input.fact.subject));
        vec![Action::new(Self::ACTION).repeatable(true).resources([Self::ACTION]).parameter(name)]
    }

    fn estimates_quickly(&self, _leaf: &Leaf) -> bool {
        true
    }

    fn estimate(&self, leaf: &Leaf, _state: &mut State) -> Result<Option<Duration>, Failure> {
        Ok(Some(duration(leaf)?))
    }

    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
        let (name, duration) = (leaf.param::<String>("name")?, duration(leaf)?);
        let input = self.inputs.iter().find(|input| input.fact.subject.eq_ignore_ascii_case(&name));
        let input = input.filter(|input| self.board.simulate_input(input.pin, !input.active_low));
        let input = input.ok_or_else(|| format!("{name} is no simulated input"))?;
        let held = context.sleep(duration).await;
        self.board.simulate_input(input.pin, input.active_low);
        held
    }
}
