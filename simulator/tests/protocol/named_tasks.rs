//! Actions whose work is a task.

use crate::site::*;
use agent_tk::MissionState::*;
use agent_tk::internal::delegation::Request;
use agent_tk::tst::{self, Builder};
use agent_tk::{Action, Agent, NamedTask};
use agent_tk_platform_adapters::Fleet;

fn named(action: &str, task: &str) -> String {
    format!("[[agent.task]]\naction = '{action}'\ntask = {task}\n")
}

/// `scene` works for `seconds`, and `dark` switches the lamp off.
fn house(more: &str) -> String {
    let scene = "{inputs = {seconds = {}}, name = 'work', label = 'inner', params = {seconds = '${seconds}'}}";
    worker("house", &[("work", "")]).replacen("\n[[agent.command", &format!("\n{more}\n[[agent.command"), 1)
        + "[[agent.gpio]]\naction = 'lamp'\npin = 5\n"
        + &named("scene", scene)
        + "parameters = [{name = 'seconds', max = 1000}]\n"
        + &named("dark", "{name = 'lamp', label = 'off', params = {state = 'off'}}")
        + &named("glow", "{name = 'lamp', label = 'glow', params = {state = 'on', duration = 100}}")
        + &named("evening", "{name = 'seq', children = [{name = 'scene', params = {seconds = 1}}, {name = 'dark'}]}")
}

fn scene(seconds: f64) -> Builder {
    tst::action("scene").param("seconds", seconds)
}

fn lamp(state: &str, label: &str) -> Builder {
    tst::action("lamp").param("state", state).label(label)
}

#[test]
fn it_uses_the_resources_and_outputs_of_the_mission_around_it() {
    let mut site = Site::new(&house(""));
    let steps = [lamp("on", "on"), job("work", "before", 1.0), tst::action("evening"), lamp("on", "again")];
    site.finish(tst::seq(steps.into_iter().chain([tst::conc([job("work", "beside", 5.0), scene(2.0)])])));
    assert_eq!(site.order(), ["on", "before", "inner", "off", "again", "beside", "inner"]);
}

#[test]
fn it_may_move_the_vehicle_that_its_caller_keeps_in_place() {
    let detour = named("detour", "{name = 'move-to', label = 'detour', params = {waypoint = {x = 50, y = 0}}}");
    let mut site = Site::new(&(vehicle("v", 0.0, "") + &detour));
    site.finish(tst::seq([go(10.0).label("out"), tst::action("detour"), go(0.0).label("home")]));
    assert_eq!(site.order(), ["out", "detour", "home"]);
}

#[test]
fn its_safe_state_spares_its_caller_on_another_agent_and_overrules_others() {
    let remote = format!("[[agent]]\nname = 'remote'\n{}", named("out", "{name = 'dark'}"));
    let mut site = Site::new(&(house("") + &remote));
    let other = site.delegate(tst::seq([tst::wait(secs(60.0)), lamp("on", "never")])).id;
    let (out, on) = (tst::action("out").execunit("/remote"), lamp("on", "on").execunit("/house"));
    site.finish(tst::seq([out.clone(), on.clone(), out, on]));
    site.reaches(other, Cancelled);
    assert_eq!(site.order(), ["off", "on", "off", "on"]);
}

#[test]
fn a_safe_state_from_outside_cancels_its_caller_so_that_no_retry_undoes_it() {
    let mut site = Site::new(&house(""));
    let id = site.delegate(tst::retry(3, tst::action("glow"))).id;
    site.pass(5.0);
    site.finish(lamp("off", "off"));
    says(&site.reaches(id, Cancelled).message, &["lamp was put in its safe state"]);
    assert_eq!(site.order(), ["glow", "off"]);
}

#[test]
fn a_safe_state_cancels_one_that_has_yet_to_start_if_it_would_switch_on() {
    let mood = "{inputs = {state = {default = 'off'}}, name = 'lamp', label = 'mood', params = {state = '${state}'}}";
    let mut site = Site::new(&(house("") + &named("mood", mood) + &named("party", "{name = 'glow'}")));
    let later = |task: Builder| tst::seq([tst::wait(secs(60.0)), task]);
    let doomed = [tst::action("glow"), tst::action("party"), tst::action("mood").param("state", "on")];
    let doomed = doomed.map(|task| site.delegate(later(task)).id);
    let harmless = site.delegate(later(tst::action("mood"))).id;
    site.pass(1.0);
    site.finish(lamp("off", "off"));
    for id in doomed {
        says(&site.reaches(id, Cancelled).message, &["lamp was put in its safe state"]);
    }
    site.reaches(harmless, Succeeded);
    site.pass(1.0);
    site.finish(tst::action("glow"));
    assert_eq!(site.order(), ["off", "mood", "glow"]);
}

/// `light` and `out` are named tasks of another agent than the lamp's, or reach the lamp through a leader.
fn afar() -> [Site; 2] {
    let tasks = named("light", "{name = 'glow'}") + &named("out", "{name = 'dark'}");
    let remote = house("") + "[[agent]]\nname = 'base'\n" + &tasks;
    let team = house("team = 'north'") + &tasks + "[[agent]]\nname = 'base'\nleads = 'north'\n";
    [remote, team].map(|fleet| Site::new(&fleet))
}

#[test]
fn a_mission_that_another_agent_makes_later_does_not_undo_a_safe_state() {
    for mut site in afar() {
        let earlier = site.delegate(tst::seq([tst::wait(secs(60.0)), tst::action("light")])).id;
        site.pass(1.0);
        site.finish(lamp("off", "off"));
        says(&site.reaches(earlier, Cancelled).message, &["lamp was put in its safe state"]);
        assert_eq!(site.order(), ["off"]);
    }
}

#[test]
fn missions_that_another_agent_makes_keep_the_order_of_their_callers() {
    for mut site in afar() {
        let [out, light] = ["out", "light"].map(|action| site.send(tst::action(action)));
        site.reaches(out, Succeeded);
        site.reaches(light, Succeeded);
        site.finish(tst::seq([tst::action("out"), tst::wait(secs(10.0)), tst::action("light")]));
        assert_eq!(site.order(), ["off", "glow", "off", "glow"]);
    }
}

#[test]
fn a_safe_state_that_is_sent_just_after_it_has_the_last_word() {
    let mut site = Site::new(&house(""));
    let [glow, off] = [tst::action("glow"), lamp("off", "off")].map(|task| site.send(task));
    site.reaches(off, Succeeded);
    site.reaches(glow, Cancelled);
    site.pass(10.0);
    assert_eq!(site.order().last().unwrap(), "off");
}

#[test]
fn as_a_clean_up_it_does_not_undo_a_safe_state() {
    let mut site = Site::new(&house(""));
    let id = site.delegate(tst::finally(tst::wait(secs(600.0)), tst::action("glow"))).id;
    site.pass(5.0);
    site.finish(lamp("off", "off"));
    site.pass(10.0);
    assert!(site.status(id).ended);
    assert_eq!(site.order(), ["off"]);
}

#[test]
fn cancel_and_pause_reach_it() {
    let mut site = Site::new(&house(""));
    let id = site.delegate(scene(500.0)).id;
    site.pass(5.0);
    site.ask(Request::Cancel(id.to_string()));
    site.reaches(id, Cancelled);
    assert!(site.runs("inner")[0].end < 10.0, "{:?}", site.all());

    let id = site.delegate(tst::action("evening")).id;
    site.pass(0.5);
    site.ask(Request::Pause(id.to_string(), true));
    site.pass(30.0);
    assert!(site.runs("off").is_empty());
    site.ask(Request::Pause(id.to_string(), false));
    site.reaches(id, Succeeded);
    assert_eq!(site.runs("off").len(), 1);
}

#[test]
fn a_crash_runs_nothing_twice_and_its_doubt_is_the_callers() {
    let mut site = Site::new(&house(""));
    let (id, house) = (site.delegate(scene(100.0)).id, site.pid("house"));
    site.pass(5.0);
    site.world.crash(house);
    site.world.restart(house);
    site.pass(10.0);
    site.reaches(id, InDoubt);
    site.ask(Request::Resolve(id.to_string(), agent_tk::Resolution::Done, None, None));
    site.reaches(id, Succeeded);
    site.finish(job("work", "next", 1.0));
    assert_eq!(site.order(), ["inner", "next"]);
}

#[test]
fn it_keeps_its_callers_priority_and_works_in_a_team() {
    let mut site = Site::new(&house(""));
    site.delegate(job("work", "first", 10.0));
    site.delegate(job("work", "second", 1.0));
    site.finish(scene(1.0).priority(5));
    assert_eq!(site.order()[..2], ["first", "inner"]);

    let mut site = Site::new(&(house("team = 'north'") + "[[agent]]\nname = 'base'\nleads = 'north'\n"));
    site.finish(scene(1.0));
    assert_eq!(site.order(), ["inner"]);
}

#[test]
fn what_it_cannot_do_is_refused_or_fails_with_the_cause() {
    let mut site = Site::new(&(house("") + &named("lost", "{name = 'elsewhere'}")));
    says(&site.rejection(tst::action("scene")), &["`seconds` is missing"]);
    says(&site.rejection(scene(2000.0)), &["at most 1000"]);
    says(&site.rejection(tst::action("dark").param("room", "hall")), &["no input `room`"]);
    says(&site.rejection(tst::seq([scene(1.0)]).shared_locks(["lift"])), &["under `shared_locks`"]);
    let id = site.delegate(tst::action("lost")).id;
    says(&site.reaches(id, Failed).message, &["elsewhere"]);
}

#[test]
fn a_cycle_is_a_mistake_in_one_file_and_fails_between_two() {
    let file =
        format!("[[agent]]\nname = 'a'\n{}{}", named("ping", "{name = 'pong'}"), named("pong", "{name = 'Ping'}"));
    says(&Fleet::parse(&file, ".".as_ref()).err().unwrap().to_string(), &["line 4", "ping > pong > ping"]);

    let mut site = Site::new(&house(""));
    for (agent, action, calls) in [("a", "ping", "{name: pong}"), ("b", "pong", "{name: ping}")] {
        site.add(agent, &Agent::builder(agent).platform(NamedTask::new(Action::new(action), calls).unwrap()));
    }
    let id = site.delegate(tst::action("ping")).id;
    says(&site.reaches(id, Failed).message, &["a/ping > b/pong > a/ping"]);
}
