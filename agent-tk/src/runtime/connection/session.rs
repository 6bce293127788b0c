//! The MQTT state of one link, with no socket: packet ids, the broker's window, and what waits to be written.
//!
//! It is made anew for each link, so nothing that went wrong on one can hold up the next.

use super::fault::{Fault, Reason};
use super::outbox::{Batch, Outbox};
use super::pulse::{KEEP_ALIVE, PINGS_PER_KEEP_ALIVE, Pulse};
use super::{MAX_PACKET, Undelivered};
use crate::Error;
use bytes::{Buf, Bytes};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{
    ConnAckProperties, Disconnect, DisconnectReasonCode, Filter, Packet, PingReq, PubAck, Publish, Subscribe,
    Unsubscribe,
};
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// The most bytes that wait to be sent. A large message may only fill half of that, so that leases and refusals pass.
const MAX_WAITING: usize = 64 << 20;
const LARGE: usize = 64 << 10;
/// The most messages that await their acknowledgement, if the broker allows as many.
const MAX_WINDOW: u16 = 1024;
/// AWS IoT takes no more in one packet.
const MAX_FILTERS: usize = 8;
/// Messages have the packet ids up to this, and subscriptions those above.
const LAST_MESSAGE_ID: u16 = 0x7fff;
/// More acknowledgements than a broker may leave open.
const MAX_URGENT: usize = 1 << 20;

pub(super) type Verdict = Result<(), Undelivered>;

/// What a broker has said that it takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub max_packet: usize,
    pub retains: bool,
    acknowledges: bool,
    window: usize,
    pub keep_alive: Duration,
}

impl Terms {
    pub fn of(said: Option<&ConnAckProperties>) -> Self {
        let keep_alive = said.and_then(|it| it.server_keep_alive).filter(|seconds| *seconds > 0);
        Self {
            max_packet: said.and_then(|it| it.max_packet_size).map_or(MAX_PACKET, |it| MAX_PACKET.min(it as usize)),
            retains: said.and_then(|it| it.retain_available) != Some(0),
            acknowledges: said.and_then(|it| it.max_qos) != Some(0),
            window: said.and_then(|it| it.receive_max).unwrap_or(MAX_WINDOW).clamp(1, MAX_WINDOW).into(),
            keep_alive: keep_alive.map_or(KEEP_ALIVE, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}

struct Unacknowledged {
    topic: Bytes,
    receipt: Option<oneshot::Sender<Verdict>>,
    /// Where it ends among all bytes that were ever queued.
    end: u64,
    /// How many pings that were written after it have been answered.
    overtaken: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    /// What is queued still goes out.
    Closing,
    /// The DISCONNECT has been taken.
    Closed,
}

pub(super) struct Session {
    pub pulse: Pulse,
    terms: Terms,
    phase: Phase,
    outbox: Outbox,
    /// Messages at QoS 1 that wait for room in the window. Those at QoS 0 pass them, so replies cannot delay a lease.
    held: VecDeque<(Publish, Option<oneshot::Sender<Verdict>>)>,
    held_size: usize,
    in_flight: HashMap<u16, Unacknowledged>,
    subscribing: HashMap<u16, Vec<String>>,
    last_ids: (u16, u16),
    is_ping_due: bool,
    /// Bytes that were ever queued and ever taken, without the urgent ones, and the second at each unanswered ping.
    queued: u64,
    taken: u64,
    taken_at_pings: VecDeque<u64>,
    largest: usize,
}

impl Session {
    pub fn new(terms: Terms, pulse: Pulse) -> Self {
        Self {
            pulse,
            terms,
            phase: Phase::Open,
            outbox: Outbox::default(),
            held: VecDeque::new(),
            held_size: 0,
            in_flight: HashMap::new(),
            subscribing: HashMap::new(),
            last_ids: (0, u16::MAX),
            is_ping_due: false,
            queued: 0,
            taken: 0,
            taken_at_pings: VecDeque::new(),
            largest: 0,
        }
    }

    pub fn terms(&self) -> Terms {
        self.terms
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    pub fn close(&mut self) {
        if self.is_open() {
            self.phase = Phase::Closing;
        }
    }

    /// The size of the largest message that was queued.
    pub fn largest(&self) -> usize {
        self.largest
    }

    pub fn has_output(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub fn publish(&mut self, mut packet: Publish, receipt: Option<oneshot::Sender<Verdict>>) -> Result<(), Error> {
        let size = packet.size();
        let limit = if size > LARGE { MAX_WAITING / 2 } else { MAX_WAITING };
        if self.outbox.size() + self.held_size + size > limit {
            let what = if size > LARGE { "large messages" } else { "messages" };
            let limit = limit >> 20;
            return Err(Error::Busy(format!(
                "the limit of {limit} MiB of {what} that wait for the broker is reached; try again"
            )));
        }
        self.largest = self.largest.max(size);
        packet.retain &= self.terms.retains;
        if packet.qos == QoS::AtMostOnce || !self.terms.acknowledges {
            packet.qos = QoS::AtMostOnce;
            self.push(&Packet::Publish(packet));
            receipt.into_iter().for_each(|receipt| drop(receipt.send(Ok(()))));
        } else {
            self.held_size += weight(&packet);
            self.held.push_back((packet, receipt));
            self.fill_window();
        }
        Ok(())
    }

    fn fill_window(&mut self) {
        while self.in_flight.len() < self.terms.window
            && let Some((mut packet, receipt)) = self.held.pop_front()
        {
            self.held_size -= weight(&packet);
            let id = loop {
                self.last_ids.0 = self.last_ids.0 % LAST_MESSAGE_ID + 1;
                if !self.in_flight.contains_key(&self.last_ids.0) {
                    break self.last_ids.0;
                }
            };
            packet.pkid = id;
            let topic = packet.topic.clone();
            self.push(&Packet::Publish(packet));
            self.in_flight.insert(id, Unacknowledged { topic, receipt, end: self.queued, overtaken: 0 });
        }
    }

    fn push(&mut self, packet: &Packet) {
        let before = self.outbox.size();
        self.outbox.push(packet);
        self.queued += (self.outbox.size() - before) as u64;
    }

    /// A filter has up to 1 KiB, so a broker with a small limit gets them one by one.
    fn filters_per_packet(&self) -> usize {
        (self.terms.max_packet / 1040).clamp(1, MAX_FILTERS)
    }

    fn next_subscription_id(&mut self) -> u16 {
        self.last_ids.1 = self.last_ids.1.checked_add(1).unwrap_or(LAST_MESSAGE_ID + 1);
        self.last_ids.1
    }

    pub fn subscribe(&mut self, filters: &[Filter]) {
        for filters in filters.chunks(self.filters_per_packet()) {
            let pkid = self.next_subscription_id();
            self.subscribing.insert(pkid, filters.iter().map(|filter| filter.path.clone()).collect());
            self.push(&Packet::Subscribe(Subscribe { pkid, filters: filters.to_vec(), properties: None }));
        }
    }

    pub fn unsubscribe(&mut self, filters: &[String]) {
        for filters in filters.chunks(self.filters_per_packet()) {
            let pkid = self.next_subscription_id();
            self.push(&Packet::Unsubscribe(Unsubscribe { pkid, filters: filters.to_vec(), properties: None }));
        }
    }

    /// Acknowledges a message that has come.
    pub fn acknowledge(&mut self, id: u16) -> Result<(), Fault> {
        self.outbox.push_urgent(&Packet::PubAck(PubAck::new(id, None)));
        if self.outbox.urgent_size() > MAX_URGENT { Err(Fault::Garbled) } else { Ok(()) }
    }

    /// Takes in a PUBACK. Returns a refusal that nobody waits to hear of.
    pub fn published(&mut self, id: u16, reason: &Reason) -> Option<Undelivered> {
        let Unacknowledged { topic, receipt, .. } = self.in_flight.remove(&id)?;
        self.fill_window();
        let refusal =
            || Undelivered::Refused { topic: String::from_utf8_lossy(&topic).into(), reason: reason.to_string() };
        let verdict = if reason.is_failure() { Err(refusal()) } else { Ok(()) };
        match receipt {
            Some(receipt) => receipt.send(verdict).err()?.err(),
            None => verdict.err(),
        }
    }

    /// Takes in the body of a SUBACK. Returns the filters that were refused.
    pub fn subscribed(&mut self, id: u16, body: &[u8]) -> Vec<(String, Reason)> {
        let filters = self.subscribing.remove(&id).unwrap_or_default();
        let codes = &body[body.len().saturating_sub(filters.len())..];
        let reasons = codes.iter().map(|code| Reason { code: *code, text: None });
        filters.into_iter().zip(reasons).filter(|(_, reason)| reason.is_failure()).collect()
    }

    pub fn ping(&mut self) {
        self.is_ping_due = true;
    }

    /// Takes in a PINGRESP, and returns the round trip. A message that a keep-alive's worth of later pings have
    /// overtaken will never be acknowledged, and would keep its place in the window for good.
    pub fn ponged(&mut self, now: Instant) -> Result<Option<Duration>, Fault> {
        let arrived = self.taken_at_pings.pop_front().unwrap_or_default();
        for message in self.in_flight.values_mut().filter(|message| message.end <= arrived) {
            message.overtaken += 1;
            if message.overtaken > PINGS_PER_KEEP_ALIVE {
                return Err(Fault::Unacknowledged);
            }
        }
        Ok(self.pulse.ponged(now))
    }

    /// What to write next, once the batch before has been written.
    pub fn take(&mut self, now: Instant) -> Option<Batch> {
        if self.phase == Phase::Closed {
            return None;
        } else if self.phase == Phase::Closing && self.held.is_empty() && self.outbox.is_empty() {
            self.phase = Phase::Closed;
            self.push(&Packet::Disconnect(Disconnect::new(DisconnectReasonCode::NormalDisconnection)));
        } else if std::mem::take(&mut self.is_ping_due) {
            self.outbox.push_urgent(&Packet::PingReq(PingReq));
            self.taken_at_pings.push_back(self.taken);
            self.pulse.pinged(now);
        }
        let batch = self.outbox.take();
        self.taken += batch.last_ref().len() as u64;
        self.pulse.writing(batch.last_ref().len());
        Some(batch).filter(Buf::has_remaining)
    }
}

/// The memory that a message takes while it is held.
fn weight(packet: &Publish) -> usize {
    packet.size() + size_of::<Publish>()
}

#[cfg(test)]
mod tests {
    use super::super::{Publication, packets};
    use super::*;
    use bytes::{BufMut, BytesMut};

    const FINE: Reason = Reason { code: 0, text: None };

    fn session(window: usize) -> Session {
        Session::new(Terms { window, ..Terms::of(None) }, Pulse::new(KEEP_ALIVE, Duration::ZERO, Instant::now()))
    }

    fn publish(session: &mut Session, size: usize, acknowledged: bool) -> Result<(), Error> {
        session.publish(packets::publish(Publication { acknowledged, ..Publication::new("t", vec![0; size]) })?, None)
    }

    /// The packets of the next write.
    fn written(session: &mut Session) -> Vec<Packet> {
        let mut bytes = BytesMut::new();
        session.take(Instant::now()).into_iter().for_each(|batch| bytes.put(batch));
        std::iter::from_fn(|| Packet::read(&mut bytes, None).ok()).collect()
    }

    fn ids(packets: Vec<Packet>) -> Vec<u16> {
        packets.into_iter().filter_map(|it| if let Packet::Publish(it) = it { Some(it.pkid) } else { None }).collect()
    }

    #[test]
    fn one_write_takes_every_small_packet_that_waits() -> Result<(), Error> {
        let mut session = session(1000);
        (0..200).try_for_each(|_| publish(&mut session, 100, true))?;
        (1..=200).for_each(|id| assert_eq!(session.acknowledge(id), Ok(())));
        assert_eq!(written(&mut session).len(), 400);
        assert!(session.take(Instant::now()).is_none() && session.outbox.size() == 0);
        Ok(())
    }

    #[test]
    fn a_full_window_holds_up_only_acknowledged_messages() -> Result<(), Error> {
        let mut session = session(2);
        [true, true, true, false].into_iter().try_for_each(|acknowledged| publish(&mut session, 1, acknowledged))?;
        assert_eq!(ids(written(&mut session)), [1, 2, 0]);
        assert!(session.published(2, &Reason { code: Reason::NOT_AUTHORIZED, text: None }).is_some());
        assert_eq!(ids(written(&mut session)), [3]);
        // The first is still unanswered when the ids come round.
        for id in 3..=LAST_MESSAGE_ID {
            session.published(id, &FINE);
            publish(&mut session, 1, true)?;
        }
        assert!(session.in_flight.contains_key(&1) && session.in_flight.contains_key(&2));
        Ok(())
    }

    #[test]
    fn a_message_that_later_pings_overtake_ends_the_link_but_one_that_waits_does_not() -> Result<(), Error> {
        let mut session = session(10);
        (0..10).try_for_each(|_| publish(&mut session, LARGE, false))?;
        publish(&mut session, 1, true)?;
        let mut round = || {
            session.ping();
            session.take(Instant::now());
            session.ponged(Instant::now())
        };
        assert!((0..11 + PINGS_PER_KEEP_ALIVE).all(|_| round().is_ok()));
        assert_eq!(round(), Err(Fault::Unacknowledged));
        Ok(())
    }

    #[test]
    fn large_messages_leave_room_for_small_ones() {
        let mut session = session(1);
        assert_eq!((0..100).filter(|_| publish(&mut session, 5 << 20, true).is_ok()).count(), 6);
        assert!(publish(&mut session, LARGE / 2, false).is_ok());
    }

    #[test]
    fn eight_filters_go_in_one_packet_and_a_refused_one_is_named() {
        let mut session = session(1);
        session.subscribe(&Vec::from_iter((0..12).map(|number| Filter::new(format!("f{number}"), QoS::AtMostOnce))));
        let packets = written(&mut session);
        let [Packet::Subscribe(first), Packet::Subscribe(second)] = &packets[..] else { panic!("{packets:?}") };
        assert_eq!((first.filters.len(), second.filters.len()), (8, 4));
        let refused = session.subscribed(second.pkid, &[0x80, 1, 0, 0, 0x87, 1, 0]);
        assert_eq!(refused, [("f9".to_owned(), Reason { code: 0x87, text: None })]);
    }
}
