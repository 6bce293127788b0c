//! The grammar against sentences from Home Assistant's test suite (github.com/OHF-Voice/intents), one a line, each
//! with its intent, its slots and its home.

use agent_tk_home::internal::Lexicon;
use serde_json::Value;

fn lexicon(home: &Value) -> Lexicon {
    let (mut lexicon, all) = (Lexicon::default(), |key: &str| home[key].as_array().cloned().unwrap_or_default());
    let name = |it: &Value| it["name"].as_str().unwrap().to_owned();
    all("entities").iter().for_each(|it| lexicon.thing(&name(it), &name(it), it["domain"].as_str().unwrap()));
    all("areas").iter().for_each(|it| lexicon.area(&name(it), &name(it)));
    all("floors").iter().for_each(|it| lexicon.floor(&name(it)));
    lexicon
}

#[test]
#[ignore = "needs intents/sentences.jsonl under AGENT_TK_HOME_DATA"]
fn nine_in_ten_are_right_and_under_one_in_a_hundred_acts_wrongly() {
    let text = std::fs::read_to_string(crate::data("intents/sentences.jsonl")).unwrap();
    let (total, mut right, mut wrong_actions) = (text.lines().count(), 0, 0);
    for case in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        match lexicon(&case["home"]).understand(case["text"].as_str().unwrap()) {
            Some((intent, slots)) if case["intent"] == intent && case["slots"].as_object() == Some(&slots) => {
                right += 1
            }
            found => {
                println!("{}: expected {} {}, found {found:?}", case["text"], case["intent"], case["slots"]);
                wrong_actions += usize::from(found.is_some_and(|(intent, _)| !intent.contains("Get")));
            }
        }
    }
    println!("{right} of {total} right; {wrong_actions} wrong actions");
    assert!(total > 0 && right * 10 >= total * 9 && wrong_actions * 100 < total);
}
