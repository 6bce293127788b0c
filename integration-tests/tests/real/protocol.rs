//! Programs that know only the open topics work with ours.

use crate::crew::*;
use agent_tk::mqtt::Publication;
use agent_tk_integration_tests::{Listener, Site};
use agent_tk_proto::{Encoding, Envelope, Form, Message, wire};
use serde_json::json;

on_both_brokers!(a_plain_bidder_wins, a_plain_requester_hires_in_either_dialect, protobuf_is_answered_in_protobuf);

async fn a_plain_bidder_wins(site: Site) {
    let _server = site.server(&["--offer-window", "2s"]).await;
    let filters = ["delegation/send_cfp", "delegation/send_proposal_acceptance"];
    let mut bidder = Listener::on(&site.broker(), &filters).await.settled().await;
    let bid = async {
        let call = bidder.next_on(filters[0]).await;
        assert_eq!(call.response_topic.as_deref(), Some("delegation/send_offer"));
        assert!(call.correlation.is_some());
        let call: serde_json::Value = serde_json::from_slice(&call.payload).unwrap();
        assert!(call["task_description"].as_str().unwrap().contains("juggle") && call["signature"] == json!([]));
        for (agent, cost) in [("cheat", -5.0), ("dear", 9.0), ("plain", 4.0)] {
            let offer = json!({"agent_uri": agent, "cost": cost, "task_uuid": call["uuid"], "signature": []});
            bidder.send("delegation/send_offer", offer);
        }
        let award = bidder.json_on(filters[1]).await;
        assert_eq!((&award["agent_uri"], &award["uuid"]), (&json!("plain"), &call["uuid"]));
        let confirmation = json!({"agent_uri": "plain", "acceptance": true, "uuid": call["uuid"], "signature": []});
        bidder.send("delegation/send_execution_acceptance", confirmation);
    };
    let (record, ()) = tokio::join!(site.call("delegate", json!({"task_description": leaf("juggle")})), bid);
    assert_eq!((&record["state"], &record["agents"]), (&json!("assigned"), &json!(["plain"])), "{record}");
}

async fn a_plain_requester_hires_in_either_dialect(site: Site) {
    let _running = server_and_worker(&site).await;
    let mut boss = Listener::on(&site.broker(), &["delegation/#"]).await;
    let dialects = [
        ["send_cfp", "send_offer", "send_proposal_acceptance", "send_execution_acceptance"],
        ["cfp", "boss/offer", "a/proposal_acceptance", "boss/execution_acceptance"],
    ];
    for topics in dialects {
        let ([call, offer, award, confirmation], id) = (topics.map(|it| format!("delegation/{it}")), fresh_id());
        let task = json!({"name": "mark", "common_params": {"node_uuid": id}, "params": {}}).to_string();
        boss.send(&call, json!({"uuid": id, "requester_uri": "boss", "team_uri": null, "task_type": "tst", "task_description": task, "signature": []}));
        let offer = boss.json_on(&offer).await;
        assert_eq!(
            (&offer["agent_uri"], &offer["task_uuid"], offer["cost"].as_f64()),
            (&json!("a"), &json!(id), Some(1.0))
        );
        // The second award is a repeat, as after a lost confirmation.
        for _ in 0..2 {
            boss.send(
                &award,
                json!({"agent_uri": "a", "requester_uri": "boss", "acceptance": true, "uuid": id, "signature": []}),
            );
            assert_eq!(boss.json_on(&confirmation).await["acceptance"], true);
            noted(&site, &id, &["a marked"]).await;
        }
        site.finish(leaf("mark")).await;
        assert_eq!(notes(&site, &id), ["a marked"]);
        boss = Listener::on(&site.broker(), &["delegation/#"]).await;
    }
}

async fn protobuf_is_answered_in_protobuf(site: Site) {
    let (_running, id) = (server_and_worker(&site).await, fresh_id());
    let answers = ["delegation/send_offer", "delegation/send_execution_acceptance"];
    let mut boss = Listener::on(&site.broker(), &answers).await;
    let mut ask = async |message: Message| {
        let envelope = Envelope { form: Form::Open, message, encoding: Encoding::Protobuf, correlation: None };
        let mut question = Publication::new(envelope.topic(), envelope.payload());
        (question.content_type, question.correlation) = (Some("application/protobuf".into()), Some(vec![0, 255]));
        boss.publish(question);
        let answer = boss.next().await;
        assert_eq!(
            (answer.content_type.as_deref(), answer.correlation),
            (Some("application/protobuf"), Some(vec![0, 255]))
        );
        Envelope::decode(&answer.topic, &answer.payload, Encoding::Protobuf, None).unwrap().message
    };
    let (uuid, requester_uri) = (id.clone(), "boss".to_owned());
    let (task_type, task_description) = ("tst".into(), leaf("mark").to_string());
    let offer =
        ask(Message::Cfp(wire::Cfp { uuid, requester_uri, task_type, task_description, ..Default::default() })).await;
    assert!(matches!(&offer, Message::Offer(offer) if offer.task_uuid == id && offer.cost == Some(1.0)), "{offer:?}");
    let award = wire::Award { uuid: id.clone(), agent_uri: "a".into(), acceptance: true, ..Default::default() };
    assert!(matches!(ask(Message::Award(award)).await, Message::Confirmation(it) if it.acceptance));
    noted(&site, &id, &["a marked"]).await;
}
