//! One mission on one fleet, with no faults and no delays.

use crate::World;
use crate::world::Reply;
use agent_tk::internal::SERVER_NAME;
use agent_tk::{Agent, AgentBuilder, Error, MissionRecord, Settings, Task};
use std::time::Duration;

/// The most virtual time that a mission gets.
const LIMIT: Duration = Duration::from_secs(366 * 86_400);

/// Delegates `task` to `agents` by the real protocol, planner and interpreter, and returns its last record.
///
/// `submitted` is the time since 1970 that the task's dates count from. `settings.seed` seeds the planner.
pub fn run_mission(
    agents: &[AgentBuilder],
    task: Task,
    submitted: Duration,
    mut settings: Settings,
) -> Result<MissionRecord, Error> {
    let mut world = World::new(settings.seed);
    // Nothing fails here, so frequent heartbeats would only cost time.
    settings.lease = Duration::from_secs(3600);
    let server = world.add(&Agent::builder(SERVER_NAME).requester_only().settings(settings))?;
    for agent in agents {
        world.add(agent)?;
    }
    world.run_for(Duration::from_secs(1));
    let mut submission = world.submission(task.submitted_at(submitted)?);
    submission.until_finished = true;
    let id = submission.id;
    let reply = world.ask(server, submission.into(), LIMIT);
    match reply.or_else(|| world.status(server, id).map(|record| Reply::Mission(Box::new(record)))) {
        Some(Reply::Mission(record)) => Ok(*record),
        Some(Reply::Refused(cause)) => Err(Error::Refused(cause)),
        _ => Err(Error::Stopped("the simulated server gave no answer".into())),
    }
}
