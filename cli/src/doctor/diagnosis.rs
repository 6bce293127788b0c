//! What a survey means, and what to do about it.

use super::survey::{Answer, Known, Survey};
use crate::output::seconds;
use agent_tk::MissionState;
use agent_tk::internal::SERVER_NAME;
use agent_tk::tst::MAX_BYTES;
use serde::Serialize;
use std::collections::BTreeMap;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The seconds by which two clocks may differ.
const MOST_SKEW: f64 = 5.0;
/// How many agents a line names.
const NAMED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Ok,
    Note,
    Problem,
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Problem => "PROBLEM",
        }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub level: Level,
    pub about: String,
    pub message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, level: Level, about: impl ToString, message: impl ToString) {
        self.0.push(Finding { level, about: about.to_string(), message: message.to_string() });
    }

    /// One line for all that have the same thing, so that a large fleet does not hide the rest.
    fn add_for<'a>(&mut self, level: Level, names: impl Iterator<Item = &'a str>, message: impl ToString) {
        let names = Vec::from_iter(names);
        match names.split_at_checked(NAMED) {
            Some((named, more @ [_, ..])) => {
                self.add(level, format!("{} and {} more", named.join(", "), more.len()), message)
            }
            _ if names.is_empty() => {}
            _ => self.add(level, names.join(", "), message),
        }
    }
}

pub(super) fn unreachable(cause: &agent_tk::Error) -> Finding {
    Finding { level: Level::Problem, about: "broker".into(), message: cause.to_string() }
}

/// The problems come last, where a terminal leaves them in view.
pub(super) fn of(survey: &Survey) -> Vec<Finding> {
    let mut found = Findings::default();
    broker(survey, &mut found);
    match &survey.server {
        Ok(known) => server(known, &mut found),
        Err(cause) => found.add(Level::Problem, "server", cause),
    }
    match &survey.answers {
        Ok(answers) => {
            attendance(survey, answers, &mut found);
            agents(answers, &mut found);
        }
        Err(cause) => {
            let rule = format!("topic write {}", agent_tk::internal::health::TOPIC);
            found.add(
                Level::Problem,
                "access rules",
                format!("the agents cannot be asked: {cause}; this login needs `{rule}`"),
            );
        }
    }
    found.0.sort_by_key(|finding| finding.level);
    found.0
}

fn broker(survey: &Survey, found: &mut Findings) {
    let Survey { broker, max_packet, .. } = survey;
    found.add(Level::Ok, "broker", format!("{broker} answers in {}", seconds(survey.round_trip.as_secs_f64())));
    if *max_packet < MAX_BYTES {
        let advice = "a larger task or site is refused. In Mosquitto, `max_packet_size` raises it";
        found.add(Level::Note, "broker", format!("it takes packets of up to {max_packet} bytes, so {advice}"));
    }
    if survey.lacks_retain {
        let cause = "it keeps no retained messages, so Home Assistant and devices cannot say who is offline";
        found.add(Level::Note, "broker", cause);
    }
    if !broker.is_on_loopback() && !survey.has_login {
        let cause = "the broker asked for no login, so whoever reaches it can command the fleet; give it passwords";
        found.add(Level::Problem, "access rules", cause);
    } else if broker.is_in_the_clear() {
        found.add(Level::Note, "broker", "passwords and tasks cross the network unencrypted; mqtts:// protects them");
    }
}

fn server(known: &Known, found: &mut Findings) {
    let online = known.agents.iter().filter(|it| it.online).count();
    let summary = format!("agents online: {online} of {}; open missions: {}", known.agents.len(), known.open.len());
    found.add(Level::Ok, "server", summary);
    let drained = known.agents.iter().filter(|it| it.drained).map(|it| &*it.name);
    found.add_for(Level::Note, drained, "drained; `agent-tk drain AGENT --resume` puts it back in service");
    for agent in &known.agents {
        for lock in agent.locks.iter().filter(|_| !agent.online) {
            found.add(
                Level::Problem,
                &agent.name,
                format!("is offline and holds {lock}; see `agent-tk unlock --help`"),
            );
        }
        for load in agent.loads.iter().filter(|load| known.open.iter().all(|it| it.id != load.mission)) {
            let advice = format!("take it off, and run `agent-tk unload {}`", agent.name);
            found.add(Level::Note, &agent.name, format!("has {load} aboard, whose mission has ended; {advice}"));
        }
    }
    for mission in &known.open {
        let id = format!("{:.8}", mission.id.to_string());
        if mission.state == MissionState::InDoubt {
            let advice = format!("look at the real thing, and run `agent-tk resolve {id} done|retry|fail`");
            found.add(Level::Problem, format!("mission {id}"), format!("is in doubt: {}; {advice}", mission.message));
        } else if let Some(question) = mission.questions.first() {
            let advice = format!("`agent-tk confirm {id}` answers it");
            found.add(Level::Note, format!("mission {id}"), format!("asks \"{}\"; {advice}", question.text));
        }
    }
    let Some(site) = &known.site else { return };
    if !site.message.is_empty() {
        found.add(Level::Problem, "site", &site.message);
    }
    found.add_for(Level::Note, site.closed.iter().map(String::as_str), "closed; `agent-tk site open` opens it");
    let lost = site.vehicles.iter().filter(|it| it.lost).map(|it| &*it.name);
    let advice = "bring it back, or take it away and run `agent-tk site clear AGENT`";
    found.add_for(Level::Problem, lost, format!("lost on the site, where it keeps its space; {advice}"));
}

/// Who is missing, from the server's side and from here.
fn attendance(survey: &Survey, answers: &BTreeMap<String, Answer>, found: &mut Findings) {
    let known = survey.server.as_ref().ok();
    let online = BTreeMap::from_iter(known.iter().flat_map(|it| &it.agents).map(|it| (&*it.name, it.online)));
    let is_silent = |name: &&str| !answers.contains_key(*name);
    let with = |state: bool| online.iter().filter(move |(_, it)| **it == state).map(|(name, _)| *name);
    let is_named = |name: &&str| survey.expected.contains(*name);
    let (wanted, others): (Vec<_>, Vec<_>) =
        with(false).filter(is_silent).partition(|name| survey.expected.is_empty() || is_named(name));
    found.add_for(Level::Problem, wanted.into_iter(), "offline; start it, or read its log");
    found.add_for(Level::Note, others.into_iter(), "offline, and in none of these fleet files");
    let absent = survey.expected.iter().map(String::as_str).filter(|name| !online.contains_key(name));
    let advice = "start its fleet, or read its log. On a secured broker its user name has to be its name";
    found.add_for(Level::Problem, absent.filter(is_silent), format!("in the fleet file, and never heard of; {advice}"));
    let causes =
        "it hangs, has just stopped, is on a slow link, runs release 0.1 or other software, or lacks an access rule";
    let (hung, unchecked): (Vec<_>, Vec<_>) =
        with(true).chain(known.map(|_| SERVER_NAME)).filter(is_silent).partition(is_named);
    found.add_for(Level::Problem, hung.into_iter(), format!("in the fleet file, and does not answer: {causes}"));
    found.add_for(
        Level::Note,
        unchecked.into_iter(),
        format!("online, and not checked, since it does not answer: {causes}"),
    );
    let workers = answers.iter().filter(|(_, it)| known.is_some() && it.health.takes_work).map(|(name, _)| &**name);
    let advice = "unless it has just started, compare the broker's access rules with deploy/mosquitto/acl";
    let unheard = workers.filter(|name| online.get(name) != Some(&true));
    found.add_for(Level::Problem, unheard, format!("running, but the server does not hear it; {advice}"));
}

fn agents(answers: &BTreeMap<String, Answer>, found: &mut Findings) {
    let mut versions = BTreeMap::<&str, Vec<&str>>::new();
    let mut well = Vec::new();
    for (name, Answer { health, ahead }) in answers {
        if health.version != VERSION {
            versions.entry(&health.version).or_default().push(name);
        }
        if ahead.abs() > MOST_SKEW {
            let (skew, way) = (seconds(ahead.abs()), if *ahead > 0.0 { "ahead of" } else { "behind" });
            let advice = "schedules, dates in tasks and TLS depend on it; set both by NTP";
            found.add(Level::Problem, name, format!("its clock is {skew} {way} this machine's, and {advice}"));
        } else if health.troubles.is_empty() && health.takes_work {
            well.push(name.as_str());
        }
        health.troubles.iter().for_each(|trouble| found.add(Level::Problem, name, trouble));
    }
    for (version, names) in versions {
        found.add_for(
            Level::Note,
            names.into_iter(),
            format!("runs release {version:.40}, and this command is {VERSION}"),
        );
    }
    found.add_for(Level::Ok, well.into_iter(), "clock, devices and readings are in order");
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn survey(broker: &str, answers: &[(&str, &str, f64)], online: &[&str]) -> Survey {
        let answer = |&(name, version, ahead): &(&str, &str, f64)| {
            let health = json!({"agent": name, "version": version, "time": 0, "takes_work": true, "troubles": []});
            (name.to_owned(), Answer { health: serde_json::from_value(health).unwrap(), ahead })
        };
        let record = |name| json!({"name": name, "online": true, "drained": false, "actions": [], "queued": 0});
        let agents = serde_json::from_value(online.iter().map(record).collect()).unwrap();
        Survey {
            broker: broker.parse().unwrap(),
            has_login: false,
            max_packet: MAX_BYTES,
            lacks_retain: false,
            round_trip: std::time::Duration::ZERO,
            server: Ok(Known { agents, ..Known::default() }),
            answers: Ok(answers.iter().map(answer).collect()),
            expected: Default::default(),
        }
    }

    fn said(survey: &Survey, level: Level) -> String {
        of(survey).iter().filter(|it| it.level == level).map(|it| format!("{}: {}\n", it.about, it.message)).collect()
    }

    #[test]
    fn a_wrong_clock_and_an_unheard_agent_are_problems_and_another_release_is_a_note() {
        let answers = [("a", VERSION, 1.0), ("b", VERSION, -3600.0), ("c", "9.0.0", 0.0), ("d", VERSION, 0.0)];
        let survey = survey("localhost", &answers, &["a", "b", "c", "e"]);
        let (problems, notes) = (said(&survey, Level::Problem), said(&survey, Level::Note));
        assert_eq!(problems.lines().count(), 2, "{problems}");
        assert!(
            problems.contains("b: its clock is 1 h 00 min behind") && problems.contains("d: running, but"),
            "{problems}"
        );
        assert!(
            notes.contains("c: runs release 9.0.0") && notes.contains("e, agent-tk-delegation-server: online"),
            "{notes}"
        );
    }

    #[test]
    fn the_fleet_files_say_whose_silence_is_a_problem() {
        let mut survey = Survey { expected: ["a".into()].into(), ..survey("localhost", &[], &["a", "b"]) };
        survey.server.as_mut().unwrap().agents[1].online = false;
        let problems = said(&survey, Level::Problem);
        assert!(problems.starts_with("a: in the fleet file, and does not answer") && problems.lines().count() == 1);
        assert!(said(&survey, Level::Note).contains("b: offline, and in none"));
    }

    #[test]
    fn a_broker_on_the_network_needs_a_login_and_its_limits_are_told() {
        assert_eq!(said(&survey("[::1]", &[], &[]), Level::Problem), "");
        let open = survey("broker.example", &[], &[]);
        assert!(said(&open, Level::Problem).contains("asked for no login"));
        let notes = said(&Survey { has_login: true, max_packet: 2_000_000, lacks_retain: true, ..open }, Level::Note);
        assert!(["unencrypted", "2000000 bytes", "no retained"].iter().all(|it| notes.contains(it)), "{notes}");
    }
}
