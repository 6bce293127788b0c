//! Simulated and real work on one broker.

use crate::site::*;
use agent_tk::MissionState::*;
use agent_tk::internal::delegation::{Request, Submission};
use agent_tk::tst;
use agent_tk_simulator::internal::{Happening, Reply};

/// The simulated agent bids lower, and has an action of its own.
fn mixed() -> Site {
    let mut site = Site::new(&worker("real", &[("work", "duration = 9"), ("weld", "")]));
    site.join_simulated(&worker("pretend", &[("work", ""), ("paint", "")]));
    site
}

#[test]
fn a_simulated_agent_wins_real_work_only_if_it_is_pinned_or_nobody_real_has_the_action() {
    let mut site = mixed();
    let (work, paint) = (tst::action("work"), tst::action("paint"));
    let split = tst::conc([work.clone().execunit("*"), paint.clone().execunit("*")]);
    for (task, agents, simulated) in [
        (work.clone(), "real", false),
        (work.execunit("/pretend"), "pretend", true),
        (paint, "pretend", true),
        (split, "pretend real", true),
    ] {
        let record = site.finish(task);
        assert_eq!(Vec::from_iter(record.agents.iter().map(ToString::to_string)).join(" "), agents);
        assert_eq!(record.simulated, simulated);
    }
    let Reply::Agents(agents) = site.ask(Request::Agents) else { panic!() };
    assert_eq!(Vec::from_iter(agents.iter().map(|it| (&*it.name, it.simulated))), [("pretend", true), ("real", false)]);
}

#[test]
fn real_work_waits_for_its_real_agent_even_if_a_simulated_one_has_taken_its_name() {
    let mut site = mixed();
    let real = site.pid("real");
    site.world.crash(real);
    site.join_simulated(&worker("real", &[("work", "")]));
    let record = site.delegate(tst::action("work"));
    assert_eq!(record.state, Pending);
    says(&record.message, &["is simulated", "pin the task"]);
    site.pass(30.0);
    site.world.restart(real);
    assert!(!site.reaches(record.id, Succeeded).simulated);
    let exits = site.world.happenings.iter().filter(|(.., it)| matches!(it, Happening::Exited(Err(_))));
    assert_eq!(Vec::from_iter(exits.map(|(_, pid, _)| *pid)), [3]);
}

#[test]
fn a_simulation_hires_no_real_agent() {
    let mut site = mixed();
    for (requester, simulated) in [(SERVER, true), (site.pid("pretend"), false)] {
        for (task, state) in [
            (tst::action("work"), Succeeded),
            (tst::action("weld"), Rejected),
            (tst::noop().execunit("/real"), Rejected),
        ] {
            let submission =
                Submission { simulated, until_finished: true, ..site.world.submission(task.build().unwrap()) };
            let Some(Reply::Mission(record)) = site.world.ask(requester, submission.into(), secs(60.0)) else {
                panic!()
            };
            assert_eq!((record.state, record.simulated), (state, true), "{record:#?}");
        }
    }
    assert!(site.all().iter().all(|run| run.agent == "pretend"));
}

#[test]
fn a_simulated_vehicle_in_a_real_agent_leaves_the_work_to_a_real_vehicle_of_any_fleet_file() {
    let mut site = Site::new(&vehicle("ghost", 0.0, ""));
    let alone = site.finish(go(1.0));
    assert!(alone.simulated && !site.finish(tst::noop()).simulated);

    site.join(&worker("agv", &[("move-to", "duration = 50")]));
    site.pass(1.0);
    for (task, agent, simulated) in [(go(2.0), "agv", false), (go(3.0).execunit("/ghost"), "ghost", true)] {
        let record = site.finish(task);
        assert_eq!((&*record.agents[0], record.simulated), (agent, simulated));
    }
    site.world.crash(site.pid("agv"));
    site.pass(10.0);
    assert_eq!(site.delegate(go(4.0)).state, Pending);
}
