//! The Wyoming protocol's frames: a line of JSON, then more JSON for its `data`, then a binary payload.

use super::SpeechError;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::io::{self, BufRead, BufReader, Read, Take, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

/// The most that a service may send in one exchange, and in one part of a frame.
const MAX_TOTAL: u64 = 32 << 20;
const MAX_PART: u64 = 1 << 20;

#[derive(Debug, PartialEq)]
pub(super) struct Event {
    pub kind: String,
    pub data: Value,
    pub payload: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    r#type: String,
    data: Option<Map<String, Value>>,
    data_length: Option<u64>,
    payload_length: Option<u64>,
}

fn encode(kind: &str, data: &Value, payload: &[u8]) -> Vec<u8> {
    [format!("{}\n", json!({"type": kind, "data": data, "payload_length": payload.len()})).as_bytes(), payload].concat()
}

fn decode(input: &mut impl BufRead) -> io::Result<Event> {
    let mut line = Vec::new();
    if input.take(MAX_PART).read_until(b'\n', &mut line)? == 0 {
        return Err(io::Error::other("it ended before its answer did"));
    }
    let header: Header = serde_json::from_slice(&line)
        .map_err(|cause| io::Error::other(format!("it does not speak Wyoming: {cause}")))?;
    let mut part = |length: Option<u64>| match length.unwrap_or(0) {
        length @ ..=MAX_PART => {
            let mut bytes = vec![0; length as usize];
            input.read_exact(&mut bytes).map(|()| bytes)
        }
        _ => Err(io::Error::other("it sent a frame that is larger than the limit of 1 MiB")),
    };
    let (more, payload, mut data) =
        (part(header.data_length)?, part(header.payload_length)?, header.data.unwrap_or_default());
    if !more.is_empty() {
        data.extend(serde_json::from_slice::<Map<String, Value>>(&more)?);
    }
    Ok(Event { kind: header.r#type, data: data.into(), payload })
}

/// A connection on which every read and write ends by one deadline.
struct Timed(TcpStream, Instant);

impl Timed {
    fn left(&self) -> io::Result<Option<Duration>> {
        Some(self.1.saturating_duration_since(Instant::now()))
            .filter(|it| !it.is_zero())
            .map(Some)
            .ok_or(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.left()?)?;
        self.0.read(buffer)
    }
}

/// One exchange with a service.
pub(super) struct Peer {
    address: String,
    stream: BufReader<Take<Timed>>,
}

impl Peer {
    pub fn connect(address: &str, timeout: Duration) -> Result<Self, SpeechError> {
        let stream = address.to_socket_addrs().and_then(|all| {
            let mut found = Err(io::ErrorKind::NotFound.into());
            for address in all {
                found = found.or_else(|_| TcpStream::connect_timeout(&address, timeout));
            }
            found
        });
        let stream =
            stream.map_err(|cause| SpeechError(format!("cannot reach the speech service at {address}: {cause}")))?;
        Ok(Self {
            address: address.into(),
            stream: BufReader::new(Timed(stream, Instant::now() + timeout).take(MAX_TOTAL)),
        })
    }

    pub fn send(&mut self, kind: &str, data: &Value, payload: &[u8]) -> Result<(), SpeechError> {
        let timed = self.stream.get_mut().get_mut();
        let sent = timed
            .left()
            .and_then(|left| timed.0.set_write_timeout(left))
            .and_then(|()| timed.0.write_all(&encode(kind, data, payload)));
        sent.map_err(|cause| self.broken(&cause))
    }

    pub fn receive(&mut self) -> Result<Event, SpeechError> {
        match decode(&mut self.stream) {
            Ok(event) if event.kind == "error" => {
                Err(self.failure(&format!("it reports {:.200}", event.data["text"].to_string())))
            }
            Ok(event) => Ok(event),
            Err(cause) => Err(self.broken(&cause)),
        }
    }

    fn broken(&self, cause: &io::Error) -> SpeechError {
        match cause.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => {
                self.failure("it did not answer within its `timeout`")
            }
            _ if self.stream.get_ref().limit() == 0 => self.failure("it sent more than the limit of 32 MiB"),
            _ => self.failure(&cause.to_string()),
        }
    }

    pub fn failure(&self, cause: &str) -> SpeechError {
        SpeechError(format!("the speech service at {}: {cause}", self.address))
    }
}

#[test]
fn frames_are_read_with_their_extra_data_and_within_limits() {
    let frame =
        b"{\"type\":\"audio-chunk\",\"data\":{\"rate\":1},\"data_length\":11,\"payload_length\":2}\n{\"width\":2}\n\n";
    let event = Event { kind: "audio-chunk".into(), data: json!({"rate": 1, "width": 2}), payload: b"\n\n".into() };
    assert_eq!(decode(&mut &frame[..]).unwrap(), event);
    assert_eq!(decode(&mut &encode(&event.kind, &event.data, &event.payload)[..]).unwrap(), event);
    assert!((0..frame.len()).all(|cut| decode(&mut &frame[..cut]).is_err()));
    let cause = |text: &str| decode(&mut text.as_bytes()).unwrap_err().to_string();
    assert!(cause("{\"type\":\"x\",\"payload_length\":99999999999}\n").contains("limit of 1 MiB"));
    assert!(cause("HTTP/1.1 400 Bad Request\r\n").contains("does not speak Wyoming"));
}
