//! The fleet file: what it builds, and how it names each mistake.

#![cfg(feature = "fleet")]

use agent_tk::internal::delegation::Config;
use agent_tk::tst::{OnLeaseLoss, Task};
use agent_tk::{Point, State};
use agent_tk_platform_adapters::{Board, Fleet};
use proptest::test_runner::RngSeed;
use proptest::{collection::vec, prelude::*, sample::Index};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const SAMPLE: &str = include_str!("../../fuzz/seeds/fleet/fleet.toml");
/// Two lines.
const AGENT: &str = "[[agent]]\nname = 'a'\n";
/// Three lines.
const COMMAND: &str = "[[agent.command]]\naction = 'water'\nrun = ['sh']\n";

fn build(text: &str) -> Vec<(Config, State)> {
    let fleet = Fleet::parse(text, Path::new(".")).unwrap_or_else(|error| panic!("{text}\n{error}"));
    let builders = fleet.agents(&Board::simulated()).expect("adapters that work");
    builders.iter().map(|builder| builder.config().expect("an agent that can start")).collect()
}

/// All that the agents announce and start with.
fn summary(text: &str) -> String {
    let describe = |(config, state): &(Config, State)| {
        let platforms = config.platforms.as_ref().expect("an agent that takes work");
        format!("{} {:?} {state:?} {:?} {:?}", config.name, config.team, platforms.action("water"), platforms.travel())
    };
    build(text).iter().map(describe).collect()
}

#[track_caller]
fn refused(text: &str, line: usize, cause: &str) {
    let Err(error) = Fleet::parse(text, Path::new(".")) else { panic!("accepted: {text}") };
    assert!(
        error.mistakes.len() == 1 && error.mistakes[0].line == line && error.to_string().contains(cause),
        "{error}"
    );
}

/// The blocks of a page that are marked as one of `languages`.
fn blocks<'a>(page: &'a str, languages: &[&str]) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(language, _)| languages.contains(language)).map(|(_, text)| text).collect()
}

#[test]
fn a_vehicle_has_defaults_and_takes_every_setting() {
    let (config, state) = &build(&format!("{AGENT}[agent.vehicle]"))[0];
    let travel = config.platforms.as_ref().unwrap().travel().unwrap();
    assert_eq!((travel.max_speed, travel.sweep_width, travel.capacity, travel.range), (10.0, 20.0, None, None));
    assert_eq!(*state, State::at(Point::local(0.0, 0.0)));

    let (config, state) = &build(&format!(
        "{AGENT}position = {{ lat = 57, lon = 16 }}\n[agent.vehicle]\nmax_speed = 3\ntime_scale = 2\ncapacity = 1.5
        range = 900\nbattery = 0.5\nsweep_width = 4\ncharge_time = '2m'\nchargers = [{{ lat = 57.1, lon = 16 }}]"
    ))[0];
    let travel = config.platforms.as_ref().unwrap().travel().unwrap();
    assert_eq!(
        (travel.max_speed, travel.sweep_width, travel.capacity, travel.range),
        (6.0, 4.0, Some(1.5), Some(900.0))
    );
    assert_eq!((travel.charge_time.as_secs(), &travel.chargers[..]), (60, &[Point::geo(57.1, 16.0)][..]));
    assert_eq!((state.battery, travel.home), (Some(0.5), Some(Point::geo(57.0, 16.0))));
}

#[test]
fn a_command_has_defaults_and_takes_every_setting() {
    let action = |rest: &str| {
        build(&format!("{AGENT}{COMMAND}{rest}"))[0].0.platforms.as_ref().unwrap().action("water").unwrap().clone()
    };
    let plain = action("");
    assert_eq!((plain.duration.as_secs(), plain.repeatable, plain.resources), (1, false, vec!["default".into()]));
    let full = action(
        "duration = '2m'\ntimeout = 300\nrepeatable = true\nresources = ['valve']\nshared_locks = ['well']
        on_lease_loss = 'abort'\nparameters = [{ name = 'litres', max = 10, required = true }]",
    );
    assert_eq!(
        (full.duration.as_secs(), full.time_limit.map(|it| it.as_secs()), full.repeatable),
        (120, Some(300), true)
    );
    assert_eq!((full.resources, full.shared_locks), (vec!["valve".into()], vec!["well".into()]));
    assert_eq!((full.on_lease_loss, full.parameters[0].max), (Some(OnLeaseLoss::Abort), Some(10.0)));
}

#[test]
fn teams_and_queues_are_set() {
    let (config, _) = &build(&format!("{AGENT}team = 'air'\nleads = 'ground'\nmax_queue = 3\nlock_keeper = 'hq'"))[0];
    assert_eq!((config.team.as_deref(), config.leads.as_deref()), (Some("air"), Some("ground")));
    assert_eq!((config.max_queue, &*config.lock_keeper), (3, "hq"));
}

#[test]
fn a_byte_order_mark_crlf_and_the_spelling_of_keys_change_nothing() {
    let respelled = SAMPLE.replace("max_speed", "Max-Speed").replace("[agent", "[Agent").replace("x =", "X =");
    for text in [format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")), respelled] {
        assert_eq!(summary(&text), summary(SAMPLE));
    }
}

#[test]
fn two_spellings_are_never_merged() {
    // TOML would give the vehicle to `a`.
    refused(&format!("{AGENT}[[Agent]]\nname = 'b'\n[agent.vehicle]"), 1, "spelled in two ways");
    refused(&format!("{AGENT}[agent.vehicle]\nmax-speed = 1\nmax_speed = 2"), 5, "spelled in two ways");
}

#[test]
fn an_unknown_key_suggests_the_nearest() {
    refused("[[agents]]\nname = 'a'", 1, "did you mean `agent`?");
    refused(&format!("{AGENT}[agent.vehicle]\nmax_sped = 1"), 4, "did you mean `max_speed`?");
    refused(&format!("{AGENT}[agent.vehicle]\nspeed = 1"), 4, "did you mean `max_speed`?");
    refused(&format!("{AGENT}[agent.vehicle]\nwheels = 4"), 4, "the known ones are max_speed, kind, radius");
    refused(&format!("{AGENT}{COMMAND}on_lease_loss = 'abrot'"), 6, "did you mean `abort`?");
}

#[test]
fn a_wrong_shape_says_what_to_write() {
    refused("", 1, "found 0");
    refused("[agent]\nname = 'a'", 1, "double brackets");
    refused(&format!("{AGENT}[[agent.vehicle]]\nmax_speed = 1"), 3, "single brackets");
    refused("[[agent]]\nteam = 'a'", 1, "`name` is missing");
    refused(&format!("{AGENT}[[agent.command]]\naction = 'a'\nrun = 'sh -c true'"), 5, "square brackets");
    refused(&format!("{AGENT}[agent.vehicle]\nmax_speed = '1,5'"), 4, "expected a number, with no quotes");
    refused(&format!("{AGENT}gpio = [{{action = 'a', pin = '17'}}]"), 3, "expected a whole number, with no quotes");
    refused(&format!("{AGENT}max_queue = 0"), 3, "from 1 to 65535");
    refused(&format!("{AGENT}team = 'a"), 3, "string");
    refused(&"#".repeat(5 << 20), 1, "4 MiB");
}

#[test]
fn values_that_cannot_work_are_refused() {
    refused("[[agent]]\nname = 'a/b'", 2, "cannot be a name");
    refused(&format!("{AGENT}position = {{ latitude = 91, longitude = 0 }}"), 3, "latitude 91");
    refused(&format!("{AGENT}[agent.vehicle]\nmax_speed = nan"), 4, "above 0");
    refused(&format!("{AGENT}[agent.vehicle]\nbattery = 0.5"), 3, "need a `range`");
    refused(&format!("{AGENT}[agent.vehicle]\nhome = {{ lat = 1, lon = 1 }}"), 3, "position is local");
    refused(&format!("{AGENT}{COMMAND}duration = 'soon'"), 6, "\"soon\"");
    refused(&format!("{AGENT}{COMMAND}timeout = 0"), 4, "`timeout` of 0");
    refused(&format!("{AGENT}{COMMAND}parameters = [{{ name = 'n', min = 2, max = 1 }}]"), 6, "above its `max`");
    refused(&format!("{AGENT}{COMMAND}parameters = [{{ min = 2 }}]"), 6, "needs a `name`");
    refused(&format!("{AGENT}{}", COMMAND.replace("water", "Wait_For")), 4, "built in");
}

#[test]
fn mistakes_are_reported_together_in_the_order_of_the_file() {
    let text = format!("{AGENT}[agent.vehicle]\nrange = -1\nmax_speed = 0\n{COMMAND}{COMMAND}{AGENT}");
    let lines: Vec<usize> =
        Fleet::parse(&text, Path::new(".")).err().unwrap().mistakes.iter().map(|it| it.line).collect();
    assert_eq!(lines, [4, 5, 10, 13]);
}

#[test]
fn a_program_is_looked_for_beside_the_file_or_on_path() {
    let folder = tempfile::tempdir().unwrap();
    let complaint = |run: &str| {
        let text = format!("{AGENT}{}", COMMAND.replace("'sh'", run));
        Fleet::parse(&text, folder.path()).err().map(|error| error.to_string()).unwrap_or_default()
    };
    assert!(complaint("").contains("`run` is empty") && complaint("'sh -c true'").contains("on PATH"));
    assert!(complaint("'./water.sh'").contains("there is no file ./water.sh"));
    let script = folder.path().join("water.sh");
    std::fs::write(&script, "").unwrap();
    assert!(complaint("'./water.sh'").contains("chmod +x"));
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(complaint("'./water.sh'"), "");
}

#[test]
fn an_action_answers_to_the_name_that_it_was_declared_with() {
    for name in ["go_home", "Go-Home", "Open_Door"] {
        let (config, _) = &build(&format!("{AGENT}{}", COMMAND.replace("water", name)))[0];
        let task = Task::parse(&format!("name: {name}")).unwrap();
        assert!(config.platforms.as_ref().unwrap().action(&task.tree()[0].name).is_some(), "{name}");
    }
    refused(&format!("{AGENT}[agent.vehicle]\n{}", COMMAND.replace("water", "go_home")), 5, "already has");
}

#[test]
fn the_manuals_first_adapter_is_the_example() {
    let example = include_str!("../../agent-tk/examples/first_adapter.rs");
    let shown = blocks(include_str!("../../docs/adapters.md"), &["rust,no_run"])[0];
    assert!(example.contains(shown) && example.lines().count() <= 40);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_builds_or_is_refused_at_one_of_its_lines(edits in vec((any::<Index>(), "[ -~\né]{0,2}"), 1..3)) {
        let mut letters: Vec<String> = SAMPLE.chars().map(String::from).collect();
        edits.into_iter().for_each(|(place, new)| *place.get_mut(&mut letters) = new);
        let text = letters.concat();
        match Fleet::parse(&text, Path::new(".")) {
            Ok(fleet) => prop_assert_eq!(build(&text).len(), fleet.names().count()),
            Err(error) => prop_assert!((1..=text.split('\n').count()).contains(&error.mistakes[0].line), "{}", error),
        }
    }
}

#[test]
fn a_reasoner_is_attached_by_its_key_and_its_mistakes_have_lines() {
    use agent_tk_platform_adapters::{Command, Reasoner};

    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        after: String,
    }
    let read = |table: &str| {
        let reasoner = Reasoner::with_actions("mind", |settings: Settings, _, actions| {
            let known = actions.iter().any(|action| action.name == settings.after);
            known.then(|| Command::new(agent_tk::Action::new("think"), "true", [""; 0])).ok_or("no such action".into())
        });
        let text =
            format!("[[agent]]\nname = 'a'\n[[agent]]\nname = 'b'\n[[agent.gpio]]\naction = 'lamp'\npin = 17\n{table}");
        Fleet::parse_with(&text, ".".as_ref(), &[reasoner]).map_err(|error| error.to_string())
    };
    let fleet = read("[agent.Mind]\nafter = 'lamp'").unwrap();
    assert_eq!(fleet.reasoners::<Command>().map(|(agent, _)| agent).collect::<Vec<_>>(), ["b"]);
    let said = |table| read(table).err().unwrap();
    assert_eq!(said("[agent.mind]\nafter = 'fan'"), "line 8: mind: no such action");
    assert_eq!(said("[agent.mind]\nafer = 'lamp'"), "line 9: unknown key `afer`; did you mean `after`?");
    assert_eq!(said("[agent.mnid]\nafter = 'lamp'"), "line 8: unknown key `mnid`; did you mean `mind`?");
}
