//! Locks that agents share.

use crate::site::*;
use agent_tk::MissionState::*;
use agent_tk::internal::delegation::Request;
use agent_tk::{Resolution, tst};
use agent_tk_simulator::internal::Reply;

fn building() -> Site {
    let commands = [
        ("lane", "shared_locks = ['lane']\nrepeatable = true"),
        ("lift", "shared_locks = ['lift']\nrepeatable = true"),
    ];
    Site::new(&(worker("a", &commands) + &worker("b", &commands)))
}

#[test]
fn two_tasks_that_want_two_locks_in_opposite_order_both_finish_and_never_overlap() {
    let mut site = building();
    let ids = [("/a", "lane", "lift"), ("/b", "lift", "lane")].map(|(agent, first, then)| {
        site.send(tst::seq([job(first, first, 5.0), job(then, then, 5.0)]).execunit(agent))
    });
    for id in ids {
        site.reaches(id, Succeeded);
    }
    assert!(site.all().len() == 4 && site.all().windows(2).all(|pair| pair[0].end <= pair[1].start));
}

#[test]
fn the_lock_of_a_lost_holder_is_suspect_and_has_no_second_holder() {
    let mut site = building();
    let holder = site.delegate(job("lift", "long", 500.0).execunit("/a")).id;
    let waiter = site.delegate(job("lift", "next", 1.0).execunit("/b")).id;
    site.pass(20.0);
    says(&site.status(waiter).leaves[0].message, &["shared lock lift", &holder.to_string()]);
    site.world.cut_off(1, true, None);
    says(&site.reaches(holder, InDoubt).message, &["lift is suspect"]);
    let Reply::Agents(agents) = site.ask(Request::Agents) else { panic!() };
    assert_eq!((agents[0].online, &agents[0].locks[..]), (false, &["lift".to_owned()][..]));
    site.world.crash(SERVER);
    site.world.restart(SERVER);
    site.pass(100.0);
    assert_eq!(site.order(), ["long"]);
    site.record(Request::Resolve(holder.to_string(), Resolution::Fail, None));
    site.reaches(waiter, Succeeded);
}

#[test]
fn only_the_keeper_can_hire_an_action_with_a_shared_lock() {
    let mut site = building();
    let submission = site.world.submission(job("lift", "x", 1.0).build().unwrap());
    let Some(Reply::Mission(record)) = site.world.ask(2, submission.into(), secs(5.0)) else { panic!() };
    says(&record.message, &["shared lock lift", agent_tk::internal::SERVER_NAME]);
}
