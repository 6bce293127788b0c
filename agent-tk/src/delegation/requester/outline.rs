//! What follows for a mission's lots from its tree alone: loads, places and locks that reach from one lot to another.

use crate::decision::relies_on_place;
use crate::tst::internal::{Kind, NodeId, Split, Tree};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Outline {
    /// The pick-ups and drop-offs.
    pub handling: Vec<NodeId>,
    /// For each group with a pick-up, the first lot that has one.
    first_loaded: BTreeMap<usize, usize>,
    /// The lots with a leaf that happens wherever another lot of their group has left the vehicle.
    pub staying: BTreeSet<usize>,
    /// The last lot that a vehicle may wait in place for, and the last of any other group, each with its group.
    last_awaited: Vec<(usize, usize)>,
    /// The outermost nodes that hold shared locks across lots.
    pub locking: Vec<NodeId>,
    /// The `for-each`s and the slots.
    pub asking: Vec<NodeId>,
    /// The leaves that have a due time, the earliest first.
    pub dues: Vec<(std::time::Duration, NodeId)>,
    /// Some node has a `latest` or a deadline, or may get one with its values.
    pub has_limits: bool,
}

impl Outline {
    pub fn of(tree: &Tree, split: &Split) -> Self {
        let (mut outline, mut moving) = (Self::default(), BTreeSet::new());
        for (index, lot) in split.lots.iter().enumerate() {
            for node in lot.nodes(tree).filter(|&node| tree[node].motion().is_some()) {
                moving.insert(lot.group);
                outline.handling.extend(tree[node].picks_up().or(tree[node].drops_off()).map(|_| node));
                tree[node]
                    .picks_up()
                    .into_iter()
                    .for_each(|_| _ = outline.first_loaded.entry(lot.group).or_insert(index));
            }
        }
        for (index, lot) in
            split.lots.iter().enumerate().rev().filter(|(_, lot)| split.lots.len() > 1 && moving.contains(&lot.group))
        {
            outline
                .staying
                .extend(lot.nodes(tree).any(|node| tree[node].names_its_place() == Some(false)).then_some(index));
            let is_news = outline.last_awaited.len() < 2 && outline.last_awaited.iter().all(|(_, it)| *it != lot.group);
            if is_news && relies_on_place(tree, lot.nodes(tree)) == Some(true) {
                outline.last_awaited.push((index, lot.group));
            }
        }
        let mut node = 0;
        while node < tree.len() {
            let is_lot = split.lot_at(node).is_some_and(|lot| !split.lots[lot].condition_only);
            let locks = !is_lot && !tree[node].shared_locks.is_empty();
            outline.locking.extend(locks.then_some(node));
            node = if is_lot || locks { tree.subtree(node).end } else { node + 1 };
        }
        let asks = |node: &NodeId| matches!(tree[*node].kind, Kind::ForEach { .. } | Kind::Slot(_));
        outline.asking = tree.subtree(0).filter(asks).collect();
        outline.dues = tree.leaves(0).filter_map(|leaf| Some((tree[leaf].limits.due?, leaf))).collect();
        outline.dues.sort_unstable();
        outline.has_limits = split.reacts
            || tree.subtree(0).any(|node| {
                let (limits, window) = (&tree[node].limits, tree[node].motion().and_then(|motion| motion.stay.latest));
                limits.latest.or(limits.deadline).or(window).is_some()
            });
        outline
    }

    /// Whether an earlier lot of its group picks something up.
    pub fn carries(&self, lot: usize, group: usize) -> bool {
        self.first_loaded.get(&group).is_some_and(|first| *first < lot)
    }

    /// Whether another vehicle may be waiting in place until this lot is done.
    pub fn is_awaited(&self, lot: usize, group: usize) -> bool {
        self.last_awaited.iter().any(|&(later, other)| later > lot && other != group)
    }

    /// The node that holds the shared locks for the lot at `node`.
    pub fn locker_of(&self, tree: &Tree, node: NodeId) -> Option<NodeId> {
        self.locking.iter().copied().find(|&above| tree.subtree(above).contains(&node))
    }
}
