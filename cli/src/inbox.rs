//! Where a command gets the replies of agents' own services.

use agent_tk::runtime::{Connection, Subscription};
use agent_tk::{Error, Uuid};
use agent_tk_platform_adapters::readings::RESPONSE_ROOT;

/// A fresh Response Topic that agents will reply to, and the messages on it.
pub(crate) fn open(connection: &Connection) -> Result<(String, Subscription), Error> {
    let topic = format!("{RESPONSE_ROOT}{}", Uuid::new_v4().simple());
    let replies = connection.subscribe(&[&topic], false)?;
    Ok((topic, replies))
}
