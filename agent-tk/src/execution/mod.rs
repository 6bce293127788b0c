//! Running awarded work: a bounded queue of lots, each with a log that is its journal and its report.
//!
//! A lot claims all the resources of its actions from start to end, so that two missions never interleave on one
//! resource. It gives them up while it only waits for a fact, for an operator or for its requester. Within a lot,
//! each leaf locks its own resources, so children of a `conc` run side by side where they can.

mod leaves;
mod lot;
mod outlook;
mod queue;

pub(crate) use leaves::Verdict;
pub(crate) use lot::{Lot, LotId, Rank, Spec, explain, outcome};
pub(crate) use queue::Queue;

use crate::tst::internal::{NodeId, Tree};
use serde_json::Value;

/// The subtree at `node` as a task for a team: names and times of the mission above mean nothing there.
pub(crate) fn part(tree: &Tree, node: NodeId) -> Value {
    fn strip(node: &mut Value) {
        if let Some(common) = node.get_mut("common_params").and_then(Value::as_object_mut) {
            common.retain(|key, _| key == "on_lease_loss");
        }
        node.get_mut("children").and_then(Value::as_array_mut).into_iter().flatten().for_each(strip);
    }
    let mut part = tree.to_value(node);
    strip(&mut part);
    part
}
