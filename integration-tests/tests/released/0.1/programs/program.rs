//! Uses every public item of `agent-tk-delegation-server` 0.1.

use agent_tk::mqtt::{Connection, Subscription};
use agent_tk::{Agent, Broker, Error};
use agent_tk_delegation_server::{Client, ClientError, Protected, broker, serve};
use serde_json::{Value, json};
use std::time::Duration;

async fn main(agent: Agent) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let broker: Broker = broker::start_in_process().await?;
    let protected: Result<Protected, Error> = Protected::default().clone().and("plant/#");
    tokio::spawn(serve(agent, protected?)?);
    let client: Client = Client::connect(&broker).await?;
    let (_events, _connection): (Subscription, &Connection) = (client.events()?, client.connection());
    let call = tokio::spawn(async move { client.call("status", &json!({}), Duration::from_secs(1)).await });
    Ok(match call.await? {
        Ok(reply) => Value::to_string(&reply),
        Err(ClientError::Broker(cause)) => ClientError::from(cause).to_string(),
        Err(ClientError::NoServer(text) | ClientError::Unavailable(text)) => text,
        Err(other) => format!("{other:?}"),
    })
}
