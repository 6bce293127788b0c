//! `agent-tk think`, and `agent-tk check` for rules.

use serde_json::{Value, json};

pub fn example(name: &str) -> String {
    format!("{}/../examples/rules/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[tokio::test]
async fn each_action_is_a_line_and_timers_take_no_time() {
    let site = crate::site().await;
    site.write(
        "rules.chk",
        "g {} => later {@do timer; min 86400}\nlater {} => x {@do show; value 2; all 0.5, \"a b\", true}",
    );
    let outcome = site.cli(&["think", "--rules", "rules.chk", "--goal", "g {}", "--json"]).await.expect(0, &[]);
    assert_eq!(outcome.stdout, "{\"do\":\"show\",\"props\":{\"value\":2,\"all\":[0.5,\"a b\",true]}}\n");
    let dumped = site.cli(&["think", "--rules", "rules.chk", "--goal", "g {}", "--dump", "rdf"]).await;
    assert_eq!(dumped.expect(0, &["show {value 2"]).stdout, "");
    let outcome = site.cli(&["think", "--rules", &example("watering.chk"), "--trace", "--why", "15"]).await;
    let outcome = outcome.expect(0, &["the rule on line 9 fires on `start {}`", "the rule on line 15 fired 2 times"]);
    assert_eq!(outcome.stdout, "water {bed north; litres 4}\nwater {bed south; litres 0.5}\n");
}

#[tokio::test]
async fn mistakes_and_endless_rules_are_reported() {
    let site = crate::site().await;
    site.write("old.chk", "# comment\ng {a ~1} => h {}");
    site.write("endless.chk", "start {} => start {}");
    site.cli(&["think", "--rules", "old.chk"]).await.expect(2, &["old.chk:2:", "column 6", "write `!`"]);
    site.cli(&["check", "old.chk"]).await.expect(2, &["old.chk:2:", "column 6"]);
    site.cli(&["think", "--rules", "endless.chk", "--goal", "g {"]).await.expect(2, &["--goal", "no closing"]);
    site.cli(&["think", "--rules", "endless.chk", "--why", "7"]).await.expect(2, &["no rule has"]);
    site.cli(&["think", "--rules", "endless.chk", "--max-firings", "50"]).await.expect(1, &["within 50 firings"]);
    let fleets = [
        ("rules = 'old.chk'", "old.chk, line 2, column 6"),
        ("rules = 'lost.chk'", "lost.chk"),
        ("rules = {file = 'endless.chk', lern = true}", "did you mean `learn`"),
        ("rules = {file = 'endless.chk', offer = [{action = 'job'}]}", "no condition"),
    ];
    for (entry, words) in fleets {
        site.write("fleet.toml", format!("[[agent]]\nname = 'a'\n{entry}"));
        site.cli(&["check", "fleet.toml"]).await.expect(2, &["fleet.toml:3:", words]);
    }
}

#[tokio::test]
async fn check_warns_and_knows_a_fleets_actions() {
    let site = crate::site().await;
    site.write("rules.chk", "job {} => x {@do watr; litres ?l}, x {@do done}");
    site.write(
        "fleet.toml",
        "[[agent]]\nname = 'a'\nrules = 'rules.chk'\ncommand = [{action = 'water', run = ['true']}]",
    );
    let report = site.cli(&["check", "rules.chk", "--json"]).await.expect(0, &["`?l`", "unknown action `watr`"]).json();
    assert_eq!((&report["tasks"], report["warnings"].as_array().unwrap().len()), (&json!(["job"]), 2));
    site.cli(&["check", "fleet.toml"]).await.expect(0, &["rules.chk, line 1", "did you mean `water`"]);
    for fleet in ["bottling.toml", "swarm.toml"] {
        assert_eq!(site.cli(&["check", &example(fleet)]).await.expect(0, &["a valid fleet"]).stderr, "");
    }
}

#[tokio::test]
#[ignore = "needs the community group's test suite, in the folder AGENT_TK_CHUNKS_DATA"]
async fn the_public_suite_passes() {
    let (site, folder) = (crate::site().await, std::env::var("AGENT_TK_CHUNKS_DATA").unwrap());
    let [rules, facts] = ["rules", "facts"].map(|name| format!("{folder}/testing/{name}.chk"));
    for test in (1..=27).map(|number| format!("test{number}")) {
        let goal = format!("run {{test {test}}}");
        let outcome = site.cli(&["think", "--rules", &rules, "--facts", &facts, "--goal", &goal, "--json"]).await;
        let outcome = outcome.expect(0, &[]);
        let lines = outcome.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let results: Vec<Value> = lines.filter(|line| line["do"] == "result").collect();
        assert_eq!(results, [json!({"do": "result", "props": {"test": test, "result": true}})]);
    }
}
