//! Ways to break one rule each, to show that the checkers can fail. They act from outside, on the driver and on the
//! messages, so the production code has no switch for them.

use super::Invariant;
use crate::World;
use agent_tk_proto::Message;
use agent_tk_proto::wire::Want;

/// A rule to break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sabotage {
    /// Processes send and act before their writes are synced.
    SendBeforeSync,
    /// The requester takes every action for repeatable.
    RepeatAnything,
    /// An agent takes the release of an old epoch for a renewal.
    IgnoreEpoch,
    /// Agents believe in a longer lease than the requester waits for.
    ReassignBeforeLeaseEnds,
    /// Agents start a lot without waiting for those before it.
    StartWithoutGrant,
    /// Agents give each action a resource of its own.
    IgnoreResources,
    /// The requester is not told of shared locks.
    IgnoreSharedLocks,
    /// The requester does not store open missions.
    ForgetMissions,
    /// Agents report a failed lot as a success.
    HideFailures,
    /// Agents never send a report again.
    NeverRepeatReports,
}

impl Sabotage {
    /// Each sabotage with the invariant whose checker should catch it.
    pub const ALL: [(Self, Invariant); 10] = [
        (Self::SendBeforeSync, Invariant::AtMostOnce),
        (Self::RepeatAnything, Invariant::AtMostOnce),
        (Self::IgnoreEpoch, Invariant::OneGrant),
        (Self::ReassignBeforeLeaseEnds, Invariant::OneGrant),
        (Self::StartWithoutGrant, Invariant::Order),
        (Self::IgnoreResources, Invariant::Resources),
        (Self::IgnoreSharedLocks, Invariant::SharedLocks),
        (Self::ForgetMissions, Invariant::NeverLost),
        (Self::HideFailures, Invariant::Truthful),
        (Self::NeverRepeatReports, Invariant::Converges),
    ];

    pub(super) fn apply(self, world: &mut World) {
        world.skip_sync = self == Self::SendBeforeSync;
        world.forget = (self == Self::ForgetMissions).then_some("mission/");
        world.tamper = Some(Box::new(move |_, envelope| self.bend(&mut envelope.message)));
    }

    fn bend(self, message: &mut Message) -> bool {
        use agent_tk_proto::wire::Ending;
        match (self, message) {
            (Self::RepeatAnything, Message::Confirmation(answer)) => {
                answer.receipt.iter_mut().for_each(|receipt| receipt.once.clear())
            }
            (Self::IgnoreSharedLocks, Message::Confirmation(answer)) => {
                answer.receipt.iter_mut().for_each(|receipt| receipt.locks.clear())
            }
            (Self::ReassignBeforeLeaseEnds, Message::Orders(orders)) => orders.lease *= 20.0,
            (Self::IgnoreEpoch | Self::StartWithoutGrant, Message::Orders(orders)) => {
                let bent = if self == Self::IgnoreEpoch { Want::Release } else { Want::Wait };
                orders.lots.iter_mut().filter(|order| order.want() == bent).for_each(|order| order.set_want(Want::Run));
            }
            (Self::HideFailures, Message::Report(report)) => {
                let events = report.lots.iter_mut().flat_map(|lot| &mut lot.events);
                events
                    .filter(|event| event.ending() == Ending::Failed)
                    .for_each(|event| event.set_ending(Ending::Succeeded));
            }
            (Self::NeverRepeatReports, Message::Report(report)) => return !report.complete,
            _ => {}
        }
        true
    }
}
