//! Who runs what.

use crate::task;
use agent_tk_tst::internal::{Binding, Kind, Split};
use agent_tk_tst::{self as tst, Builder, action, conc, seq};

fn on(unit: &str) -> Builder {
    action("a").execunit(unit)
}

/// Each lot as `node:who`, where `#n` is any agent, the same for the same `n`, and `?` marks a condition.
fn lots(builder: Builder) -> String {
    let split = Split::of(builder.build().expect("a valid tree").tree(), false);
    let describe = |lot: &tst::internal::Lot| {
        let who = match &split.groups[lot.group] {
            Binding::Pinned(agent) => format!("/{agent}"),
            Binding::Alias(alias) => alias.clone(),
            Binding::Any => format!("#{}", lot.group),
        };
        format!("{}{}:{who}", lot.node, if lot.condition_only { "?" } else { "" })
    };
    split.lots.iter().map(describe).collect::<Vec<_>>().join(" ")
}

#[test]
fn unmarked_leaves_stay_together() {
    assert_eq!(lots(seq([action("a"), conc([action("b"), action("c")])])), "0:#0");
    assert_eq!(lots(seq([action("a"), on("/x"), action("c")])), "1:#0 2:/x 3:#0");
}

#[test]
fn the_children_of_root_concs_are_shared_out() {
    let tree = conc([action("a"), conc([action("b"), seq([action("c"), conc([action("d"), action("e")])])])]);
    assert_eq!(lots(tree.clone()), "1:#0 3:#1 4:#2");
    assert_eq!(lots(tree.clone().execunit("*")), "0:#0");
    assert_eq!(lots(tree.execunit("A")), "0:A");
}

#[test]
fn a_leaf_takes_the_nearest_execunit() {
    assert_eq!(lots(seq([action("a"), on("/x"), on("*"), on("*"), on("A")]).execunit("A")), "1:A 2:/x 3:#2 4:#3 5:A");
    assert_eq!(lots(seq([on("/x"), on("/x")])), "0:/x");
    assert_eq!(lots(on("")), "0:#0");
}

#[test]
fn an_execunit_that_no_leaf_takes_binds_nobody() {
    assert_eq!(lots(seq([on("A"), on("B")]).execunit("/nobody")), "1:A 2:B");
    assert_eq!(lots(seq([seq([]), on("A"), on("B")]).execunit("/nobody")), "1:#0 2:A 3:B");
    assert_eq!(lots(seq([]).execunit("/nobody")), "0:#0");
    let branches = tst::when(tst::check("door", "value"), on("A"), Some(on("B")));
    assert_eq!(lots(seq([branches]).execunit("/nobody")), "1?:A 2:A 3:B");
}

#[test]
fn the_condition_of_a_split_if_is_a_lot_of_its_own() {
    let branches = tst::when(tst::check("door", "value"), on("A"), Some(on("B")));
    assert_eq!(lots(seq([action("a"), branches.clone()]).execunit("/hub")), "1:/hub 2?:/hub 3:A 4:B");
    assert_eq!(lots(branches.clone().execunit("/sensor")), "0?:/sensor 1:A 2:B");
    let task = branches.build().unwrap();
    let alone = Split::of(task.tree(), false).lots[0].tree(task.tree());
    assert!(alone.len() == 1 && matches!(alone[0].kind, Kind::Check(_)));
}

#[test]
fn a_lot_carries_the_deadline_priority_and_policy_from_above() {
    let task = task(
        "{name: seq, common_params: {deadline: 60, priority: 3, on_lease_loss: abort}, children: [
           {name: a, common_params: {execunit: A}}, {name: seq, children: [{name: b, common_params: {deadline: 90}}]}]}",
    );
    let lot = Split::of(task.tree(), false).lots[1].tree(task.tree());
    assert_eq!((lot.len(), lot.priority(), lot.path(1).as_str()), (2, 3, "/children/0"));
    assert_eq!(lot[1].limits.deadline.map(|time| time.as_secs()), Some(60));
    assert_eq!(lot[1].on_lease_loss, Some(tst::OnLeaseLoss::Abort));
}

#[test]
fn order_follows_seq_and_not_conc() {
    let task = seq([on("A"), conc([on("B"), seq([on("C"), on("D")])]), on("E")]).build().unwrap();
    let split = Split::of(task.tree(), false);
    let order = |wanted: fn(usize) -> bool| split.order(task.tree(), wanted);
    assert_eq!(order(|_| true), [(vec![2], vec![3]), (vec![0], vec![1, 2]), (vec![1, 3], vec![4])]);
    assert_eq!(order(|lot| lot == 0 || lot == 4), [(vec![0], vec![4])]);
    assert_eq!(split.lots_under(task.tree(), 2), 1..4);
}
