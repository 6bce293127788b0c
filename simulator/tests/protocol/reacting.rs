//! Results, references, `for-each` and findings.

use crate::site::{SERVER, Site, at, go, job, says, vehicle, worker, workers};
use agent_tk::internal::delegation::Request;
use agent_tk::tst::{self, Builder};
use agent_tk::{LeafState, MissionRecord, MissionState::*, Task};
use agent_tk_simulator::internal::Happening;
use serde_json::{Value, json};

fn look(result: Value) -> Builder {
    job("again", "look", 1.0).param("gives", result)
}

fn work(tag: &str) -> Builder {
    job("work", "work", 1.0).param("tag", tag)
}

/// The parameter `tag` of each start that has one.
fn tags(site: &Site) -> Vec<Value> {
    let tag = |(.., happening): &(_, _, Happening)| match happening {
        Happening::Started(act) => act.execution.leaf.params().get("tag").cloned(),
        _ => None,
    };
    site.world.happenings.iter().filter_map(tag).collect()
}

fn failure(site: &mut Site, task: Builder) -> MissionRecord {
    let id = site.delegate(task).id;
    site.reaches(id, Failed)
}

#[test]
fn a_result_feeds_later_steps_as_data_and_the_record_has_each_item() {
    let mut site = Site::new(&workers(&["a", "b"]));
    let each = tst::for_each("${look.found}", "person", work("${person}"));
    let task = tst::seq([look(json!({"found": ["p", "$${kit}"]})), each, work("${kit} kits")]).input("kit", 3);
    let record = site.finish(task);
    assert_eq!(tags(&site), ["p", "${kit}", "3 kits"]);
    assert_eq!(record.leaves[0].result, Some(json!({"found": ["p", "${kit}"]})));
    let paths = Vec::from_iter(record.leaves.iter().map(|leaf| leaf.path.as_str()));
    assert_eq!(
        paths,
        ["/children/0", "/children/1/items/0/children/0", "/children/1/items/1/children/0", "/children/2"]
    );
    assert_eq!(record.leaves[1].item, Some("p".into()));
    assert_eq!(record.agents.len(), 1, "unmarked leaves stay together");
    assert_ne!(site.runs("work")[0].key, site.runs("work")[1].key);
}

#[test]
fn parallel_items_are_shared_out_and_a_failure_stops_the_rest() {
    let mut site = Site::new(&workers(&["a", "b", "c", "d"]));
    let each = |list: Value, body| tst::for_each(list, "n", body).param("parallel", true);
    let record = site.finish(each((0..100).collect(), work("${n}")));
    let mut done = Vec::from_iter(tags(&site).iter().filter_map(Value::as_u64));
    assert!(done[..32].iter().all(|item| *item < 32), "later items pass those that wait: {done:?}");
    done.sort_unstable();
    assert_eq!((done, record.leaves.len(), record.agents.len()), (Vec::from_iter(0..100), 100, 4));
    assert!(record.elapsed_s < 30.0, "{}", record.elapsed_s);
    let failed = failure(&mut site, each((0..100).map(|n| n == 1).collect(), work("").param("fail", "${n}")));
    says(&failed.message, &["/items/1/children/0", "told to"]);
    assert!(tags(&site).len() < 100 + 64, "the items go on after a failure");
    assert_eq!(site.finish(each(json!([]), work(""))).leaves, []);
}

#[test]
fn loops_nest_and_see_their_own_results() {
    let mut site = Site::new(&workers(&["a", "b"]));
    let inner = tst::for_each("${look}", "cell", work("${row.name}${cell}"));
    let body = tst::seq([look("${row.cells}".into()), inner]);
    let rows = json!([{"name": "a", "cells": [1, 2]}, {"name": "b", "cells": [3]}, {"name": "c", "cells": []}]);
    let record = site.finish(tst::for_each(rows, "row", body).param("parallel", 2));
    let mut done = Vec::from_iter(tags(&site).iter().map(Value::to_string));
    done.sort();
    assert_eq!(done.concat(), r#""a1""a2""b3""#);
    assert_eq!(record.leaves[4].path, "/items/1/children/0/children/1/items/0/children/0");
}

#[test]
fn a_condition_tests_a_value_and_only_its_branch_needs_its_own() {
    let mut site = Site::new(&workers(&["a"]));
    let task = |bar: Value| {
        let high = tst::check_value("${look.bar}").param("above", "${limit}");
        tst::seq([look(json!({"bar": bar})), tst::when(high, work("${look.nothing}"), Some(work("fine")))])
            .input("limit", 4)
    };
    site.finish(task(3.into()));
    assert_eq!(tags(&site), ["fine"]);
    says(&failure(&mut site, task(5.into())).message, &["${look.nothing}", "has no `nothing`", "`bar`"]);
    says(&failure(&mut site, task("high".into())).message, &["${look.bar}", "expected a number", "high"]);
    assert_eq!(tags(&site).len(), 1);
}

#[test]
fn a_value_that_will_not_do_fails_its_leaf_by_name() {
    let dose = "parameters = [{name = 'ml', max = 5}]";
    let mut site = Site::new(&(vehicle("v", 0.0, "") + &worker("a", &[("again", ""), ("dose", dose)])));
    let cases = [
        (tst::action("move-to").param("waypoint", "${look.n}"), vec!["${look.n}", "found 9"]),
        (tst::action("drop-off").param("waypoint", "${look.none}"), vec!["${look.none}", "null"]),
        (tst::action("move-to").param("waypoint", "${look.place}"), vec!["${look.place}", "only a site"]),
        (tst::for_each("${look.n}", "it", tst::noop()), vec!["${look.n}", "expected a list, found 9"]),
        (tst::action("dose").param("ml", "${look.n}"), vec!["dose", "ml", "9"]),
    ];
    for (step, words) in cases {
        let result = json!({"n": 9, "none": null, "place": "ward"});
        says(&failure(&mut site, tst::seq([look(result), step.execunit("*")])).message, &words);
    }
    says(&failure(&mut site, look("x".repeat(70_000).into())).message, &["its result is past the limit of 64 KiB"]);
    let flood = job("again", "scan", 1.0).param("finds", Value::from_iter(0..1001));
    says(&failure(&mut site, flood).message, &["limit of 1000 findings"]);
    assert!(site.runs("dose").is_empty());
}

#[test]
fn a_later_action_that_nobody_has_is_refused_before_anything_runs() {
    let mut site = Site::new(&workers(&["a"]));
    let task = tst::seq([look(json!([1])), tst::for_each("${look}", "it", tst::action("weld").execunit("*"))]);
    says(&site.rejection(task), &["weld", "/children/1/children/0"]);
    assert_eq!(site.order(), [""; 0]);
}

#[test]
fn a_dry_run_starts_nothing() {
    let mut site = Site::new(&workers(&["a"]));
    let mut submission = site.world.submission(tst::for_each([1, 2], "n", work("${n}")).build().unwrap());
    submission.dry_run = true;
    says(&site.record(submission.into()).message, &["dry run"]);
    site.pass(5.0);
    assert_eq!(site.order(), [""; 0]);
}

#[test]
fn a_restart_of_either_side_sees_the_same_values_and_repeats_nothing() {
    for (victim, after) in [SERVER, 1].into_iter().flat_map(|victim| (0..12).map(move |it| (victim, it))) {
        let mut site = Site::new(&workers(&["a"]));
        let quick = job("work", "work", 0.0).param("tag", "${n}");
        let each = tst::for_each("${look}", "n", tst::seq([quick, tst::wait(crate::site::secs(0.4))]));
        let id = site.delegate(tst::seq([look(json!([1, 2, 3])), each])).id;
        site.pass(0.9 + 0.13 * f64::from(after));
        site.world.crash(victim);
        site.world.restart(victim);
        let record = site.reaches(id, Succeeded);
        assert_eq!(tags(&site), [1, 2, 3], "{victim} after {after}");
        assert_eq!((record.leaves.len(), &record.leaves[0].result), (7, &Some(json!([1, 2, 3]))));
    }
}

#[test]
fn a_load_is_put_down_item_by_item_by_its_own_vehicle() {
    let mut site = Site::new(&(vehicle("near", 0.0, "") + &vehicle("far", 95.0, "")));
    let drop = tst::action("drop-off").param("waypoint", "${stop}").param("load", 1);
    let pick = tst::action("pick-up").param("waypoint", at(5.0)).param("load", 2);
    let record = site.finish(tst::seq([pick, tst::for_each([at(50.0), at(100.0)], "stop", drop), go(0.0)]));
    assert_eq!(site.drops(), [("near", 50.0), ("near", 100.0)]);
    assert_eq!((record.loads, record.message.as_str()), (vec![], ""));
}

#[test]
fn each_finding_starts_its_task_at_once_and_a_failed_one_stops_nothing() {
    let mut site = Site::new(&(worker("eye", &[("scan", "")]) + &workers(&["a"])));
    let finds = json!([{"id": 1, "bad": true}, {"id": 1, "bad": false}, {"id": 2, "bad": false}]);
    let scan = job("scan", "scan", 40.0).param("finds", finds);
    let record = failure(&mut site, scan.on_found(work("${found.id}").param("fail", "${found.bad}")));
    let (search, tasks) = (site.once("scan"), site.runs("work"));
    assert_eq!(tags(&site), [1, 2]);
    assert!((tasks[0].start - search.start - 10.0).abs() < 0.1 && (tasks[1].start - search.start - 30.0).abs() < 0.1);
    says(&record.message, &["/on_found/0", "told to"]);
    let states = Vec::from_iter(record.leaves.iter().map(|leaf| leaf.state));
    assert_eq!(states, [LeafState::Succeeded, LeafState::Failed, LeafState::Succeeded]);
    assert_eq!((record.name.as_str(), record.leaves[0].findings.len()), ("scan", 2));
}

#[test]
fn a_finding_that_nobody_can_serve_fails_alone_and_a_cancel_stops_all() {
    let dose = "parameters = [{name = 'tag', max = 5}]";
    let mut site = Site::new(&(worker("eye", &[("scan", "")]) + &worker("a", &[("work", dose)])));
    let scan = |seconds| job("scan", "scan", seconds).param("finds", [1, 9, 2]).on_found(work("${found}"));
    says(&failure(&mut site, scan(0.0)).message, &["/on_found/1", "9"]);
    assert_eq!(tags(&site).len(), 2);
    let id = site.delegate(scan(40.0)).id;
    site.pass(10.5);
    site.ask(Request::Cancel(id.to_string()));
    assert!(site.reaches(id, Cancelled).leaves.iter().all(|leaf| leaf.state == LeafState::Cancelled));
}

#[test]
fn a_search_that_is_cut_and_taken_over_reports_each_target_once() {
    let drones = ["d1", "d2"].map(|name| vehicle(name, 0.0, "sweep_width = 20")).concat();
    let mut site = Site::new(&(drones + &workers(&["a"])));
    let goal = "search: {field: {area: [{x: 0, y: 0}, {x: 200, y: 0}, {x: 200, y: 200}, {x: 0, y: 200}],
        on_found: {name: work, params: {tag: '${found.id}'}}}}";
    let submission = site.world.submission(Task::parse(goal).unwrap());
    let targets = (0..9).map(|it| agent_tk::Point::local(f64::from(20 + it * 20), f64::from(190 - it * 21)));
    site.world.hidden.insert(submission.id, targets.collect());
    let id = site.record(submission.into()).id;
    site.pass(50.0);
    site.world.crash(site.pid("d1"));
    site.reaches(id, Succeeded);
    let mut found = Vec::from_iter(tags(&site).iter().filter_map(Value::as_u64));
    found.sort_unstable();
    assert_eq!((found, site.runs("field").len()), (Vec::from_iter(0..9), 3));
}

#[test]
fn the_rescue_example_brings_each_person_a_kit_though_a_drone_is_lost() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/rescue");
    let text = std::fs::read_to_string(format!("{folder}/scenario.yaml")).unwrap();
    let report = agent_tk_simulator::Scenario::parse(&text, folder.as_ref()).unwrap().run(0).unwrap();
    assert_eq!(
        (report.missions.succeeded, report.targets.hidden, report.targets.found),
        (1, 5, 5),
        "{:?}",
        report.reasons
    );
    let used = |name: &str| report.per_agent.iter().find(|agent| *agent.name == *name).unwrap().distance_m;
    assert!(used("scout2") < used("scout1") / 2.0 && used("carrier1") > 0.0, "{:#?}", report.per_agent);
}

#[test]
fn a_list_that_is_retried_does_not_grow_its_mission_without_end() {
    let mut site = Site::new(&workers(&["a"]));
    let list = json!(vec!["x".repeat(5_000); 100]);
    let each = tst::for_each(list, "item", job("again", "try", 0.0).param("fail", true));
    says(&failure(&mut site, tst::retry(50, each)).message, &["limit of 16 MiB of lists"]);
    assert_eq!(site.runs("try").len(), 33);
}
