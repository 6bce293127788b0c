//! JSON and YAML text: encodings, YAML's traps, and the lines of faults.

use agent_tk_tst::internal::document;
use agent_tk_tst::{self as tst, Errand, MAX_BYTES, Point, Task};
use serde_json::json;

fn complaint(text: &str) -> String {
    Task::parse(text).map(drop).expect_err("a refusal").to_string()
}

fn fault_lines(text: &str) -> Vec<usize> {
    let invalid = Task::parse(text).map(drop).expect_err("a refusal");
    invalid.problems().iter().filter_map(|problem| document::line_of(text, &problem.pointer)).collect()
}

#[test]
fn a_byte_order_mark_crlf_and_utf_16_change_nothing() {
    for text in ["{\"name\": \"noop\",\n \"label\": \"å\"}\n", "name: noop\nlabel: å\n"] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for read in [windows.as_str(), &document::text(windows.as_bytes()).unwrap(), &document::text(&wide).unwrap()] {
            assert_eq!(document::parse(read).unwrap(), json!({"name": "noop", "label": "å"}));
        }
    }
    assert!(document::text(b"label: \xe5").unwrap_err().to_string().contains("save it as UTF-8"));
}

#[test]
fn faults_in_json_have_lines() {
    let text = r#"{"name": "seq", "children": [
        {"name": "wait",
         "params": {"duration": true
         }},
        {"name": "move-to",
         "params": {
            "speed": -1
         }},
        {"name": "wait"},
        null]}"#;
    assert_eq!(fault_lines(text), [3, 7, 6, 9, 10]);
    assert_eq!(fault_lines(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), [3, 7, 6, 9, 10]);
}

#[test]
fn faults_in_yaml_have_lines() {
    let text = "# a comment\nname: seq\nchildren:\n  - name: wait\n    params:\n      duration: true\n  - name: move-to
    params:\n      speed: on\n      waypoint: {x: 1}\n  - name: wait\n";
    assert_eq!(fault_lines(text), [6, 9, 10, 11]);
    assert_eq!(fault_lines("visit:\n  ok: {x: 1, y: 1}\n  a/b~c: {x: 1}\n  7: {y: 1}\n"), [4, 3]);
}

#[test]
fn syntax_errors_have_a_line_and_a_column() {
    assert_eq!(complaint("{\"name\": \"a\",\n}"), "line 2, column 1: not valid JSON: trailing comma");
    assert!(complaint("{\"name\": \"a\", label: \"b\"}").contains("double quotes"));
    assert_eq!(agent_tk_tst::internal::document::parse("{name: a}"), Ok(serde_json::json!({"name": "a"})));
    assert!(complaint("name: a\nparams: [1\n").contains("not valid YAML"));
    assert_eq!(complaint(" \n"), "the document is empty");
    assert!(complaint("name: a\n---\nname: b\n").contains("document"));
}

#[test]
fn a_key_given_twice_is_refused() {
    assert!(complaint("{\"name\": \"a\",\n\"name\": \"b\"}").starts_with("line 2"));
    assert!(complaint("visit:\n  a: {x: 1, y: 1}\n  a: {x: 2, y: 2}\n").starts_with("line 3"));
}

#[test]
fn yaml_words_stay_words() {
    let read =
        document::parse("y: 1\nn: 2\non: off\nstate: on\ncountry: NO\nat: 12:30\nid: 007\nreal: true\n1: one").unwrap();
    let expected = json!({"y": 1, "n": 2, "on": "off", "state": "on", "country": "NO", "at": "12:30", "id": "007",
        "real": true, "1": "one"});
    assert_eq!(read, expected);
    assert!(complaint("name: a\ncommon_params: {deadline: .inf}").contains(".inf"));
}

#[test]
fn numbers_serve_as_labels_and_padded_ones_are_decimal() {
    let task = Task::parse("name: move-to\nlabel: 7\nparams:\n  waypoint: {x: 010, y: 1e2}").unwrap();
    assert_eq!(task.tree()[0].label.as_deref(), Some("7"));
    assert_eq!(task.tree()[0].motion().unwrap().errand, Errand::MoveTo(Point::local(10.0, 100.0)));
}

#[test]
fn one_anchor_may_be_used_often() {
    let text =
        format!("name: seq\nchildren:\n- &go {{name: go-home}}\n{}- {{<<: *go, label: last}}", "- *go\n".repeat(500));
    let task = Task::parse(&text).unwrap();
    assert_eq!(task.tree().describe(502, ""), "go-home \"last\" at /children/501");
}

#[test]
fn alias_bombs_meet_a_limit() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10)));
    let deep = format!("a0: &a0 x\n{}", levels.collect::<String>());
    let wide = format!("big: &big {}\ncopies: [{}]", "x".repeat(100_000), "*big, ".repeat(10_000));
    for bomb in [deep, wide] {
        assert!(complaint(&bomb).contains("limit"), "{}", complaint(&bomb));
    }
}

#[test]
fn yaml_reaches_the_limits_of_a_tree() {
    let leaf = "- {name: move-to, label: p, params: {waypoint: {x: 1, y: 2, z: 3}, speed: fast}}\n";
    let wide = |leaves| format!("name: seq\nchildren:\n{}", leaf.repeat(leaves));
    assert_eq!(Task::parse(&wide(9_999)).unwrap().tree().len(), 10_000);
    let path = tst::move_path([Point::local(0.0, 0.0)]);
    let deep = (1..32).fold(path, |inner, _| tst::seq([inner])).build().unwrap();
    assert_eq!(Task::parse(&format!("--- {}", deep.source())).unwrap().tree(), deep.tree());
}

#[test]
fn oversize_and_bottomless_documents_name_the_limit() {
    assert!(complaint(&"x".repeat(MAX_BYTES + 1)).contains("4 MiB"));
    for text in ["[".repeat(100_000), "- ".repeat(100_000), format!("a: {}", "[".repeat(100_000))] {
        assert!(complaint(&text).contains("limit"), "{}", complaint(&text));
    }
}
