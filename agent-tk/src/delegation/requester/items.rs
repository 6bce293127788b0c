//! A mission's items and findings: which wait, and what became of those that are done.
//!
//! The state is a fold over [`Note`]s, which are stored with the mission. An item leaves its queue in the same write that
//! gives it to a slot, and a finding joins one in the same write that acknowledges it. So each is taken exactly once.

use crate::tst::internal::{Kind, NodeId, Tree};
use crate::tst::{Json, MAX_ITEMS};
use crate::{LeafRecord, Name, Point};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use uuid::Uuid;

/// The most bytes that a mission keeps of findings, of its leaves' results, and of those of the items that are done.
pub(super) const MAX_KEPT_BYTES: usize = 4 << 20;
/// The most that it keeps of its lists. A `for-each` in a loop or in another has a new one each time.
pub(super) const MAX_LISTED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Note {
    /// A `for-each` has this list.
    Listed(NodeId, Vec<Json>),
    /// A leaf has found this.
    Found(NodeId, Json),
    /// A slot of this node has taken its next item.
    Took(NodeId),
    Done(Box<Done>),
}

/// An item that has left its slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Done {
    pub slot: NodeId,
    pub leaves: Vec<LeafRecord>,
    /// The bytes of their results.
    pub bytes: usize,
    pub simulated: bool,
    /// Its pick-ups and drop-offs, unless they cancel out.
    pub handled: Vec<Handled>,
    /// By group: what the next item has to keep to, or `None` if the group was this item's own.
    pub anchors: Vec<(usize, Option<Anchor>)>,
}

/// A pick-up or a drop-off that has succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Handled {
    pub end: f64,
    pub node: NodeId,
    pub agent: Name,
    /// `None` if the group was its item's own.
    pub group: Option<usize>,
    pub amount: f64,
    pub is_drop: bool,
}

/// The agent that has done a group's part of earlier items.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub agent: Name,
    /// It has done something that cannot be repeated.
    pub is_firm: bool,
    /// When it last left its vehicle somewhere, and where.
    pub place: Option<(f64, Point)>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Json>,
    taken: u64,
    seen: BTreeSet<Uuid>,
}

#[derive(Default)]
pub(super) struct Items {
    pub notes: Vec<Note>,
    queues: BTreeMap<NodeId, Queue>,
    pub findings: BTreeMap<NodeId, Vec<Json>>,
    pub anchors: BTreeMap<usize, Anchor>,
    pub handled: Vec<Handled>,
    pub agents: BTreeSet<Name>,
    pub simulated: bool,
    pub taken: usize,
    pub done_leaves: usize,
    pub done_bytes: usize,
    /// The seconds by which the latest leaf of a done item was late.
    pub late: f64,
    found: usize,
    found_bytes: usize,
    listed_bytes: usize,
}

/// The node whose queue gets a leaf's findings: its watch, or else the leaf itself.
pub(super) fn keeper_of(tree: &Tree, leaf: NodeId) -> NodeId {
    tree[leaf].parent.filter(|&above| tree[above].kind == Kind::Watch).unwrap_or(leaf)
}

/// A search that is run again, by whichever vehicle, reports the same things again.
fn identity(finding: &Json) -> Uuid {
    let whole = finding.whole();
    Uuid::new_v5(&Uuid::nil(), whole.get("id").filter(|id| !id.is_null()).unwrap_or(whole).text().as_bytes())
}

/// What a list takes, however short its items are.
fn bytes_of(items: &[Json]) -> usize {
    items.iter().map(|item| item.text().len() + 32).sum()
}

impl Note {
    pub fn node(&self) -> NodeId {
        match self {
            Self::Listed(node, _) | Self::Found(node, _) | Self::Took(node) => *node,
            Self::Done(done) => done.slot,
        }
    }
}

impl Items {
    pub fn note(&mut self, note: Note, tree: &Tree) {
        match &note {
            Note::Listed(node, items) => {
                self.queues.entry(*node).or_default().waiting = items.clone().into();
                self.listed_bytes += bytes_of(items);
            }
            Note::Found(leaf, finding) => {
                let queue = self.queues.entry(keeper_of(tree, *leaf)).or_default();
                queue.seen.insert(identity(finding));
                queue.waiting.push_back(finding.clone());
                self.findings.entry(*leaf).or_default().push(finding.clone());
                self.found += 1;
                self.found_bytes += finding.text().len();
            }
            Note::Took(node) => {
                let queue = self.queues.entry(*node).or_default();
                queue.waiting.pop_front();
                queue.taken += 1;
                self.taken += 1;
            }
            Note::Done(done) => self.take_done(done, tree),
        }
        self.notes.push(note);
    }

    fn take_done(&mut self, done: &Done, tree: &Tree) {
        self.queues.extract_if(tree.subtree(done.slot), |_, _| true).for_each(drop);
        self.findings.extract_if(tree.subtree(done.slot), |_, _| true).for_each(drop);
        for (group, anchor) in &done.anchors {
            let earlier = self.anchors.remove(group);
            let Some(mut anchor) = anchor.clone() else { continue };
            if let Some(earlier) = earlier {
                anchor.is_firm |= earlier.is_firm;
                anchor.place = anchor.place.or(earlier.place);
            }
            self.anchors.insert(*group, anchor);
        }
        self.handled.extend(done.handled.iter().cloned());
        self.late = done.leaves.iter().filter_map(|leaf| leaf.late_s).fold(self.late, f64::max);
        self.agents.extend(done.leaves.iter().filter_map(|leaf| leaf.agent.clone()));
        self.simulated |= done.simulated;
        self.done_leaves += done.leaves.len();
        self.done_bytes += done.bytes;
    }

    /// The next item of a `for-each` or a watch, with its number.
    pub fn next(&self, node: NodeId) -> Option<(u64, Json)> {
        let queue = self.queues.get(&node)?;
        Some((queue.taken, queue.waiting.front()?.clone()))
    }

    pub fn has_seen(&self, keeper: NodeId, finding: &Json) -> bool {
        self.queues.get(&keeper).is_some_and(|queue| queue.seen.contains(&identity(finding)))
    }

    pub fn has_room_for(&self, finding: &Json) -> bool {
        self.found < MAX_ITEMS && self.found_bytes + finding.text().len() <= MAX_KEPT_BYTES
    }

    pub fn has_room_for_list(&self, items: &[Json]) -> bool {
        self.listed_bytes + bytes_of(items) <= MAX_LISTED_BYTES
    }

    /// The leaves of the items that were done since the note of this index.
    pub fn done_since(&self, first: usize) -> impl Iterator<Item = &LeafRecord> {
        self.notes[first..].iter().flat_map(|note| if let Note::Done(done) = note { &done.leaves[..] } else { &[] })
    }
}
