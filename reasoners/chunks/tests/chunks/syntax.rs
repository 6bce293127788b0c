//! Reading text.

use agent_tk_chunks::{Chunk, Document};
use serde_json::json;

fn written(text: &str) -> String {
    text.parse::<Document>().unwrap().to_string()
}

#[test]
fn each_kind_of_atom_is_told_apart() {
    let chunk: Chunk = r#"t {a +1.5e1; b true; c trueman; d 007; e "x;\n#"; f a/b:c, -2; g 2031-11-25T08:00+01:00; h inf}"#
        .parse()
        .unwrap();
    let expected = json!({"a": 15, "b": true, "c": "trueman", "d": "007", "e": "x;\n#", "f": ["a/b:c", -2],
        "g": "2031-11-25T08:00+01:00", "h": "inf"});
    assert_eq!(json!(chunk.parameters()), expected);
}

#[test]
fn layout_changes_nothing() {
    let clean = written("a kindof b\nt one {x 1, 2; y !}\ng {}, !h {} => i {}, j {}");
    let loose = "# title\n\na  kindof\tb # link\nt one\n{\n  x 1,\n 2 # list\n y ! # none\n;}\ng{},\n!!!h{},\n=>\ni{}, # first\nj{}\n";
    for text in [loose.into(), format!("\u{feff}{loose}"), loose.replace('\n', "\r\n"), loose.replace('\n', "\r")] {
        assert_eq!(written(&text), clean, "{text:?}");
    }
}

#[test]
fn a_mistake_has_its_line_column_and_cause() {
    let cases = [
        ("g {a ~1} => x {}", (1, 6), "`~` is retired"),
        ("g {},\r\n  ~h {} => x {}", (2, 3), "`~` is retired"),
        ("g {a 1 b 2}", (1, 8), "`;` between properties"),
        ("g {a}", (1, 5), "expected a value"),
        ("g {a 1\nh {b 2}", (2, 3), "line 1 lack its `}`"),
        ("\ng {a 1", (2, 1), "no closing `}`"),
        ("g {é \"open}", (1, 6), "no closing `\"`"),
        ("g {a 'b'}", (1, 6), "double quotes"),
        ("g {} -> h {}", (1, 6), "`=>`"),
        ("g {} => h {},", (1, 14), "the end of the text"),
        ("g {}, h {}\ni {}", (2, 1), "or `=>`"),
        ("g {} => !h {}", (1, 9), "cannot be negated"),
        ("g {a 1, !}", (1, 6), "bare `!`"),
        ("g {a 1e999}", (1, 6), "too large"),
        ("// two words\ng {}", (1, 1), "a comment starts with `#`"),
        ("These are my own rules\ng {}", (1, 1), "neither a chunk"),
        ("g {@module ?m} => h {}", (1, 1), "`@module` takes one name"),
        ("g c {}\nrule {@condition c; @action a}", (2, 1), "no chunk has that id"),
    ];
    for (text, position, words) in cases {
        let problem = text.parse::<Document>().unwrap_err();
        assert!(problem.position == Some(position) && problem.message.contains(words), "{text}: {problem}");
    }
}

#[test]
fn sizes_are_limited() {
    let wide: String = (0..1025).map(|number| format!("p{number} 1;")).collect();
    let cited = format!("g c {{l {}}}\n{}", ["1"; 4096].join(","), "rule {@condition c; @action c}\n".repeat(200));
    let long = format!("g {{l {}}}", ["1"; 4097].join(","));
    for (text, limit) in [(format!("g {{{wide}}}"), "1024"), (long, "4096"), (cited, "1000000")] {
        assert!(text.parse::<Document>().unwrap_err().message.contains(limit), "{limit}");
    }
}

#[test]
fn a_chunk_on_its_own_is_data() {
    for text in ["", "a {} b {}", "a {} => b {}", "a {x ?y}", "a {x 1, *}", "* {}", "!a {}"] {
        assert!(text.parse::<Chunk>().is_err(), "{text}");
    }
}

#[test]
fn nested_parameters_come_back_as_they_were() {
    let value = json!({"waypoints": [{"x": 1, "y": 2.5}, {"x": 3, "y": 4}], "grid": [[1, 2], [3, 4]], "note": "a b"});
    let chunk = Chunk::new("t").with("p", value.clone());
    assert_eq!((chunk.get("p.waypoints.1.x"), &chunk.parameters()["p"]), (Some(json!(3)), &value));
}
