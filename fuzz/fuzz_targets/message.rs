//! Messages, as a topic, a line feed and a payload: what is accepted can be sent again.

#![no_main]

use agent_tk_proto::{Encoding, Envelope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(end) = bytes.iter().position(|byte| *byte == b'\n') else { return };
    let Ok(topic) = str::from_utf8(&bytes[..end]) else { return };
    for encoding in [Encoding::Json, Encoding::Protobuf] {
        if let Ok(envelope) = Envelope::decode(topic, &bytes[end + 1..], encoding, None) {
            assert_eq!(envelope.topic(), topic);
            let payload = envelope.payload();
            let again = Envelope::decode(topic, &payload, encoding, None).expect("a written message is valid");
            assert_eq!(again.topic(), topic);
        }
    }
});
