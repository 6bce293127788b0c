//! A whole adapter: a valve that waters. It needs a broker, at AGENT_TK_BROKER or on 127.0.0.1:1883.

use agent_tk::{Action, Agent, Broker, Context, Failure, Leaf, MissionState, Parameter, Platform, async_trait, tst};
use std::time::Duration;

struct Valve;

#[async_trait]
impl Platform for Valve {
    fn actions(&self) -> Vec<Action> {
        vec![Action::new("water").parameter(Parameter::new("litres").range(0.0, 10.0).required())]
    }

    async fn execute(&self, leaf: &Leaf, context: &Context) -> Result<(), Failure> {
        let litres: f64 = leaf.param("litres")?;
        println!("valve open for {litres} litres");
        // A cancel ends the sleep with an error. The valve closes either way.
        let outcome = context.sleep(Duration::from_secs_f64(litres / 4.0)).await;
        println!("valve closed");
        outcome
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let broker = std::env::var("AGENT_TK_BROKER").map_or(Ok(Broker::default()), |url| url.parse())?;
    let agent = Agent::builder("first-adapter").platform(Valve).connect(&broker).await?;
    // Without `execunit`, any agent on the broker that can water might get the task.
    let task = tst::action("water").param("litres", 2.0).execunit("/first-adapter");
    let record = agent.delegate(task).await?.finished().await?;
    println!("mission {}", record.state);
    agent.shut_down().await?;
    if record.state == MissionState::Succeeded { Ok(()) } else { Err(record.message.into()) }
}
