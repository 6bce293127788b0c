//! Messages on the wire: every topic form in both encodings, the JSON of auKsys agent-tk, and damaged input.

use agent_tk_proto::{Encoding, Envelope, Form, Malformed, Message, Name, topic, wire};
use proptest::test_runner::RngSeed;
use proptest::{collection::vec, prelude::*, sample::Index, sample::select};
use serde_json::{Value, json};

const ENCODINGS: [Encoding; 2] = [Encoding::Json, Encoding::Protobuf];

fn name(text: &str) -> Name {
    text.parse().expect("a valid name")
}

fn read(topic: &str, payload: &Value) -> Result<Envelope, Malformed> {
    Envelope::decode(topic, payload.to_string().as_bytes(), Encoding::Json, None)
}

fn written(envelope: &Envelope) -> Value {
    serde_json::from_slice(&envelope.payload()).expect("JSON")
}

/// Every topic between the requester `hq` and the agent `uav`, with a message as it is written there.
fn samples() -> Vec<(String, Value)> {
    let call = json!({"uuid": "m", "requester_uri": "hq", "team_uri": null, "task_type": "tst", "task_description": "{}",
        "signature": [], "terms": {"call": u64::MAX, "stamp": 0, "lots": [0, 3], "age": 0.1}});
    let offer = json!({"agent_uri": "uav", "requester_uri": "hq", "cost": 0.0, "task_uuid": "m", "signature": [],
        "bid": {"travel": {"position": {"geographic": true, "east": 16.68}, "capacity": 0.0}}});
    let award = json!({"agent_uri": "uav", "requester_uri": "hq", "acceptance": false, "uuid": "m", "signature": []});
    let cancel = json!({"agent_uri": "uav", "uuid": "m", "signature": [], "epoch": 2});
    let five = [
        (["send_cfp", "send_cfp/uav", "cfp"], call),
        (["send_offer", "send_offer/hq", "hq/offer"], offer),
        (["send_proposal_acceptance", "send_proposal_acceptance/uav", "uav/proposal_acceptance"], award.clone()),
        (["send_execution_acceptance", "send_execution_acceptance/hq", "hq/execution_acceptance"], award),
        (["cancel_acceptance", "cancel_acceptance/uav", "uav/cancel_acceptance"], cancel),
    ];
    let events = json!([{"kind": "finished", "ending": "failed", "message": "é"}]);
    let others = [
        ("inbox/hq/uav/decline", json!({"task_uuid": "m", "reason": "full", "busy": true})),
        ("inbox/hq/uav/report", json!({"lots": [{"phase": "granted", "events": events}]})),
        ("inbox/uav/hq/orders", json!({"lots": [{"want": "run", "resolutions": [{"ending": "succeeded"}]}]})),
        ("inbox/uav/hq/roll_call", json!({"drain": false})),
        ("agents/hq/roll_call", json!({"lease": 30.0})),
        ("agents/uav/presence", json!({"tick": {"boot": 1}, "battery": 0.0})),
    ];
    let five = five.into_iter().flat_map(|(topics, payload)| topics.map(|topic| (topic, payload.clone())));
    five.chain(others).map(|(topic, payload)| (format!("delegation/{topic}"), payload)).collect()
}

#[test]
fn every_message_survives_both_encodings_on_every_topic() {
    for (topic, payload) in samples() {
        let mut envelope = read(&topic, &payload).unwrap();
        assert_eq!((envelope.topic(), written(&envelope)), (topic.clone(), payload));
        (envelope.encoding, envelope.correlation) = (Encoding::Protobuf, Some(vec![7]));
        assert_eq!(Envelope::decode(&topic, &envelope.payload(), Encoding::Protobuf, Some(vec![7])).unwrap(), envelope);
    }
}

#[test]
fn a_topic_says_which_message_it_is_and_whose() {
    let decoded = |topic: &str| read(topic, &json!({})).map(|envelope| (envelope.form, envelope.message)).unwrap();
    assert_eq!(decoded("delegation/cfp"), (Form::Peer(None), Message::Cfp(Default::default())));
    assert_eq!(decoded("delegation/send_offer"), (Form::Open, Message::Offer(Default::default())));
    assert_eq!(
        decoded("delegation/a/proposal_acceptance"),
        (Form::Peer(Some(name("a"))), Message::Award(Default::default()))
    );
    assert_eq!(
        decoded("delegation/send_execution_acceptance/a"),
        (Form::Addressed(name("a")), Message::Confirmation(Default::default()))
    );
    assert_eq!(decoded("delegation/inbox/a/b/orders").0, Form::Inbox { to: name("a"), from: name("b") });
}

#[test]
fn each_topic_reaches_its_receiver_by_exactly_one_filter() {
    let matches = |filter: &str, topic: &str| {
        let (filter, topic) = (filter.split('/'), topic.split('/'));
        filter.clone().count() == topic.clone().count() && filter.zip(topic).all(|(a, b)| a == "+" || a == b)
    };
    let agent = [topic::own_filters(&name("uav")), topic::contractor_filters(&name("uav"))].concat();
    let requester = [topic::own_filters(&name("hq")), topic::requester_filters(&name("hq"))].concat();
    for (topic, payload) in samples() {
        let envelope = read(&topic, &payload).unwrap();
        let expected = match envelope.message {
            Message::Cfp(_) | Message::Award(_) | Message::Cancel(_) | Message::Orders(_) | Message::RollCall(_) => {
                [1, 0]
            }
            // Our requesters never call on the topics of 0.4, so they do not listen there.
            _ if matches!(envelope.form, Form::Peer(_)) => [0, 0],
            _ => [0, 1],
        };
        let heard = [&agent, &requester].map(|filters| filters.iter().filter(|filter| matches(filter, &topic)).count());
        assert_eq!(heard, expected, "{topic}");
    }
    assert_eq!(topic::presence(&name("uav")), "delegation/agents/uav/presence");
}

#[test]
fn calls_and_awards_name_the_topic_of_their_answer() {
    let answers: Vec<String> =
        samples().iter().filter_map(|(topic, payload)| read(topic, payload).unwrap().response_topic()).collect();
    let expected = [
        "send_offer",
        "send_offer/hq",
        "hq/offer",
        "send_execution_acceptance",
        "send_execution_acceptance/hq",
        "hq/execution_acceptance",
    ];
    assert_eq!(answers, expected.map(|end| format!("delegation/{end}")));
}

#[test]
fn protobuf_has_the_schemas_field_numbers() {
    let bytes = b"\x0a\x01a\x19\0\0\0\0\0\0\xf8\x3f\x22\x01m";
    let envelope = Envelope::decode("delegation/send_offer", bytes, Encoding::Protobuf, None).unwrap();
    let offer = wire::Offer { agent_uri: "a".into(), cost: Some(1.5), task_uuid: "m".into(), ..Default::default() };
    assert_eq!((envelope.payload(), envelope.message), (bytes.to_vec(), Message::Offer(offer)));
    assert_eq!(Encoding::of(Some("Application/Protobuf; x=1")), Encoding::Protobuf);
    assert_eq!([None, Some("text/plain")].map(Encoding::of), [Encoding::Json; 2]);
}

#[test]
fn a_plain_client_may_leave_out_null_or_add_fields() {
    let offer = wire::Offer { agent_uri: "a".into(), cost: Some(3.0), task_uuid: "m".into(), ..Default::default() };
    for payload in [
        json!({"agent_uri": "a", "cost": 3, "task_uuid": "m"}),
        json!({"agent_uri": "a", "cost": 3.0, "task_uuid": "m", "requester_uri": null, "signature": "", "mood": [1]}),
    ] {
        assert_eq!(read("delegation/send_offer", &payload).unwrap().message, Message::Offer(offer.clone()));
    }
}

#[test]
fn a_missing_cost_is_not_a_cost_of_zero() {
    for payload in [json!({}), json!({"cost": null})] {
        let Message::Offer(offer) = read("delegation/send_offer", &payload).unwrap().message else {
            panic!("no offer")
        };
        assert_eq!(offer.cost, None);
    }
}

#[test]
fn a_value_from_a_later_version_reads_as_the_default() {
    let envelope = read("delegation/inbox/a/b/orders", &json!({"lots": [{"want": "dance"}]})).unwrap();
    let Message::Orders(orders) = envelope.message else { panic!("no orders") };
    assert_eq!(orders.lots[0].want(), wire::Want::Wait);
}

#[test]
fn what_is_no_message_says_why() {
    for topic in [
        "",
        "delegation/",
        "other/send_cfp",
        "delegation/a/cfp",
        "delegation/send_cfp/a/b",
        "delegation/agents/a/orders",
    ] {
        assert!(matches!(read(topic, &json!({})), Err(Malformed::Topic)), "{topic}");
    }
    assert!(matches!(read("delegation/send_cfp/a b", &json!({})), Err(Malformed::Name(_))));
    for payload in ["", "[]", "null", "{\"cost\": NaN}", "{\"cost\": \"1\"}", "{\"cost\": 1e999}"] {
        let read = Envelope::decode("delegation/send_offer", payload.as_bytes(), Encoding::Json, None);
        assert!(matches!(read, Err(Malformed::Json(_))), "{payload}");
    }
    let cut_short = Envelope::decode("delegation/send_offer", b"\x0a\x05a", Encoding::Protobuf, None);
    assert!(matches!(cut_short, Err(Malformed::Protobuf(_))));
}

#[test]
fn a_name_is_safe_in_a_topic() {
    assert_eq!(&*name("Uav-1_a.b"), "Uav-1_a.b");
    for text in ["", "a/b", "+", "#", "$SYS", "a b", "é", "a\0", &"a".repeat(65)] {
        assert!(text.parse::<Name>().is_err() && serde_json::from_value::<Name>(text.into()).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_message_is_refused_or_can_be_sent_on(
        (topic, payload) in select(samples()),
        encoding in select(&ENCODINGS[..]),
        edits in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = Envelope { encoding, ..read(&topic, &payload).unwrap() }.payload();
        edits.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        if let Ok(envelope) = Envelope::decode(&topic, &bytes, encoding, None) {
            let again = Envelope::decode(&envelope.topic(), &envelope.payload(), encoding, None).unwrap();
            prop_assert_eq!((again.topic(), again.payload()), (topic, envelope.payload()));
        }
    }
}
