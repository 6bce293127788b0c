//! Missions and agents for people to read.

use crate::output::{plain, seconds, table};
use agent_tk::{AgentRecord, LeafRecord, MissionRecord, MissionState, OriginKind, Uuid};

/// Past this many leaves, only those that need attention are listed in full.
const MAX_LEAVES: usize = 60;

/// The first 8 characters of `id`, or all of it if one of `others` starts alike, as ids that people choose often do.
pub(crate) fn short_id(id: Uuid, mut others: impl Iterator<Item = Uuid>) -> String {
    let is_ambiguous = others.any(|other| other != id && other.as_fields().0 == id.as_fields().0);
    id.to_string()[..if is_ambiguous { 36 } else { 8 }].to_owned()
}

fn agents_of(record: &MissionRecord) -> String {
    record.agents.iter().map(|agent| &**agent).collect::<Vec<_>>().join(", ")
}

fn state_of(record: &MissionRecord) -> String {
    let late = record.late_s.filter(|late| *late > 0.0).map(|late| format!(" ({} late)", seconds(late)));
    format!("{}{}", record.state, late.unwrap_or_default())
}

fn mark_of(record: &MissionRecord) -> &'static str {
    if record.simulated { " (simulated)" } else { "" }
}

pub(crate) fn leaf_name(leaf: &LeafRecord) -> String {
    let label = leaf.label.as_ref().map(|label| format!(" {label}"));
    let place = leaf.place.as_ref().filter(|_| leaf.place != leaf.label).map(|place| format!(" ({place})"));
    plain(&format!("{}{}{}", leaf.name, label.unwrap_or_default(), place.unwrap_or_default()))
}

pub(crate) fn headline(record: &MissionRecord) -> String {
    let on = if record.agents.is_empty() { String::new() } else { format!(" on {}", agents_of(record)) };
    let why = if record.message.is_empty() { String::new() } else { format!(": {}", plain(&record.message)) };
    format!("mission {} {}{on}{}{why}", record.id, state_of(record), mark_of(record))
}

pub(crate) fn auction(record: &MissionRecord) -> Option<String> {
    // The offer of an agent that a plan leaves out is for all that it can do of the mission, but for the travel.
    let has_travel = record.offers.iter().any(|offer| offer.metres.is_some());
    let offers = record.offers.iter().map(|offer| {
        let (cost, result) = match (record.agents.contains(&offer.agent), has_travel) {
            (true, _) => (seconds(offer.cost), "chosen"),
            (false, true) => (String::new(), "not needed"),
            (false, false) => (seconds(offer.cost), if record.agents.len() > 1 { "if alone" } else { "" }),
        };
        [offer.agent.to_string(), cost, result.into()]
    });
    let declines =
        record.declines.iter().map(|decline| [decline.agent.to_string(), "declines".into(), decline.reason.clone()]);
    (record.offers.len() + record.declines.len() > 0)
        .then(|| table(["AGENT", "OFFER", "RESULT"], offers.chain(declines)))
}

pub(crate) fn leaves(record: &MissionRecord) -> String {
    let time = |time: Option<f64>| time.map(seconds).unwrap_or_default();
    let shown = record
        .leaves
        .iter()
        .enumerate()
        .filter(|(index, leaf)| *index < MAX_LEAVES || !leaf.message.is_empty())
        .take(2 * MAX_LEAVES);
    let rows: Vec<_> = shown
        .map(|(_, leaf)| {
            let state = leaf
                .progress
                .map_or_else(|| leaf.state.to_string(), |done| format!("{} {:.0}%", leaf.state, done * 100.0));
            let agent = leaf.agent.as_ref().map(ToString::to_string).unwrap_or_default();
            let result = leaf.result.as_ref().filter(|_| leaf.message.is_empty());
            [
                leaf_name(leaf),
                agent,
                state,
                time(leaf.start_s),
                time(leaf.end_s),
                leaf.path.clone(),
                result.map_or_else(|| leaf.message.clone(), |result| format!("{:.80}", result.to_string())),
            ]
        })
        .collect();
    let more = Some(record.leaves.len() - rows.len())
        .filter(|more| *more > 0)
        .map(|more| format!("\nand {more} more; --json has them all"));
    table(["LEAF", "AGENT", "STATE", "START", "END", "PATH", "MESSAGE"], rows) + &more.unwrap_or_default()
}

/// What each agent would do, and when. The times are a lot's, so they stand only beside its first leaf.
pub(crate) fn timeline(record: &MissionRecord) -> String {
    const WIDTH: f64 = 30.0;
    let mut planned: Vec<_> =
        record.leaves.iter().filter_map(|leaf| Some((leaf.agent.as_ref()?, leaf.planned_s?, leaf))).collect();
    planned.sort_by(|a, b| a.0.cmp(b.0).then(a.1[0].total_cmp(&b.1[0])));
    let end = planned.iter().map(|(_, [_, end], _)| *end).fold(1e-9, f64::max);
    let mut former = None;
    let rows = planned.iter().map(|(agent, span @ [from, to], leaf)| {
        if former.replace((agent, span)) == Some((agent, span)) {
            return [String::new(), format!("and {}", leaf_name(leaf)), String::new(), String::new(), String::new()];
        }
        let (left, right) = ((from / end * WIDTH).min(WIDTH - 1.0) as usize, (to / end * WIDTH).round() as usize);
        let bar = format!("{}{}", "·".repeat(left), "█".repeat(right.saturating_sub(left).max(1)));
        [agent.to_string(), leaf_name(leaf), seconds(*from), seconds(*to), bar]
    });
    table(["AGENT", "LEAF", "START", "END", "PLAN"], rows)
}

pub(crate) fn mission(record: &MissionRecord) -> String {
    let advice = (record.state == MissionState::InDoubt)
        .then(|| format!("Find out what happened, then run: agent-tk resolve {} done|retry|fail", record.id));
    let leaves = (record.state != MissionState::Rejected).then(|| leaves(record));
    let orders = record.orders.iter().map(|order| [seconds(order.at_s), order.to_string()]);
    let orders = (!record.orders.is_empty()).then(|| table(["AT", "ORDER"], orders));
    let head = format!("{}\n{}", headline(record), about(record));
    let questions = record.questions.iter().map(|it| {
        let (text, agent, id) = (plain(&it.text), &it.agent, record.id);
        format!("{agent} asks: {text}\nTo answer, run: agent-tk confirm {id} --question {} [--deny]", it.number)
    });
    let parts = [Some(head), auction(record), leaves, orders, advice].into_iter().flatten();
    parts.chain(questions).collect::<Vec<_>>().join("\n\n")
}

/// What delegated it, and on which agent unless that is a server.
fn origin(record: &MissionRecord) -> String {
    let requester = record.requester.as_ref().filter(|name| !name.starts_with(agent_tk::internal::SERVER_NAME));
    let origin = if record.origin.kind == OriginKind::Unknown { String::new() } else { record.origin.to_string() };
    format!("{origin}{}", requester.map(|name| format!(" at {name}")).unwrap_or_default()).trim().into()
}

/// Its name, and where it came from.
pub(crate) fn about(record: &MissionRecord) -> String {
    let from = Some(origin(record)).filter(|origin| !origin.is_empty());
    let parts = [("from", &from), ("by", &record.by), ("ref", &record.reference)];
    let said = parts.into_iter().filter_map(|(word, text)| Some(format!(", {word} {}", text.as_ref()?)));
    plain(&format!("\"{}\"{}", record.name, said.collect::<String>()))
}

pub(crate) fn missions(records: &[MissionRecord]) -> String {
    let row = |it: &MissionRecord| {
        [
            short_id(it.id, records.iter().map(|other| other.id)),
            it.name.clone(),
            state_of(it) + mark_of(it),
            agents_of(it),
            seconds(it.elapsed_s),
            origin(it),
            it.by.clone().unwrap_or_default(),
            it.reference.clone().unwrap_or_default(),
            it.message.clone(),
        ]
    };
    table(["ID", "MISSION", "STATE", "AGENTS", "TIME", "ORIGIN", "BY", "REF", "MESSAGE"], records.iter().map(row))
}

/// The nearest point of the compass to radians anticlockwise from east.
fn compass(heading: f64) -> &'static str {
    let eighths = (heading / std::f64::consts::FRAC_PI_4).round().rem_euclid(8.0);
    ["E", "NE", "N", "NW", "W", "SW", "S", "SE"][eighths as usize % 8]
}

pub(crate) fn agents(records: &[AgentRecord]) -> String {
    let row = |agent: &AgentRecord| {
        let state = format!(
            "{}{}{}",
            if agent.online { "online" } else { "offline" },
            if agent.simulated { ", simulated" } else { "" },
            if agent.drained { ", drained" } else { "" }
        );
        let mut position = agent.position.map(|position| position.to_string()).unwrap_or_default();
        position.extend(agent.level.iter().map(|level| format!(" on {level}")));
        position.extend(agent.heading.map(|heading| format!(", facing {}", compass(heading))));
        let battery = agent.battery.map(|battery| format!("{:.0}%", battery * 100.0)).unwrap_or_default();
        let locks = agent.locks.join(", ") + if agent.online || agent.locks.is_empty() { "" } else { " (suspect)" };
        let loads = agent.loads.iter().map(|it| format!("{} ({})", it.label.as_deref().unwrap_or("load"), it.load));
        let team = agent.team.as_ref().map(ToString::to_string).unwrap_or_default();
        [
            agent.name.to_string(),
            state,
            team,
            agent.tags.join(", "),
            agent.queued.to_string(),
            position,
            battery,
            loads.collect::<Vec<_>>().join(", "),
            locks,
            agent.actions.join(", "),
        ]
    };
    table(
        ["AGENT", "STATE", "TEAM", "TAGS", "QUEUED", "POSITION", "BATTERY", "LOADS", "LOCKS", "ACTIONS"],
        records.iter().map(row),
    )
}

#[test]
fn ids_that_start_alike_are_shown_whole() {
    let ids = [1, 2, 3 << 96].map(Uuid::from_u128);
    assert_eq!(
        ids.map(|id| short_id(id, ids.into_iter())),
        [ids[0].to_string(), ids[1].to_string(), "00000003".into()]
    );
}

#[test]
fn a_plan_shows_the_times_of_a_lot_once() -> serde_json::Result<()> {
    let leaf =
        |name, span| serde_json::json!({"path": "", "name": name, "agent": "a", "state": "pending", "planned_s": span});
    let leaves = [leaf("dig", [0, 4]), leaf("sow", [0, 4]), leaf("water", [4, 8])];
    let shown = timeline(&serde_json::from_value(serde_json::json!({"leaves": leaves}))?);
    let rows: Vec<_> = shown.lines().skip(1).map(|row| (row.contains("and sow"), row.matches('█').count())).collect();
    assert_eq!(rows, [(false, 15), (true, 0), (false, 15)], "{shown}");
    Ok(())
}

#[test]
fn a_vehicle_that_a_plan_leaves_out_does_not_seem_faster() -> serde_json::Result<()> {
    let offers = serde_json::json!([{"agent": "far", "cost": 0}, {"agent": "near", "cost": 11.2, "metres": 20}]);
    let record = serde_json::from_value(serde_json::json!({"agents": ["near"], "offers": offers}))?;
    let shown = auction(&record).unwrap_or_default();
    assert!(shown.contains("not needed") && shown.contains("11.2 s") && !shown.contains("0 ms"), "{shown}");
    Ok(())
}
