//! The task that holds the socket. It reads, writes and watches the link side by side, so none waits for another.

use super::dial::{Dialler, Link, SendQueue, Stream};
use super::fault::{Fault, Reason};
use super::packets::{self, Incoming, Next};
use super::pulse::Pulse;
use super::retry::Backoff;
use super::session::Session;
use super::{MAX_PACKET, Shared, State, Status};
use crate::internal::lock;
use crate::runtime::subscription::{Outlet, Publication};
use bytes::{Buf, BytesMut};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{Instant, sleep, sleep_until};

/// The room for one read grows from the first to the second while reads fill it.
const READ: (usize, usize) = (4 << 10, 64 << 10);
/// After the DISCONNECT the broker gets this long to close, besides the round trip. A socket that is closed with input
/// unread is reset, and the broker may then lose our last messages.
const LINGER: Duration = Duration::from_millis(250);
/// If it is this process that stood still, an answer may be waiting to be read.
const SECOND_LOOK: Duration = Duration::from_millis(50);
/// A link that the broker closes this soon, besides the round trips, may have been taken by a process with our id.
const CONTESTED: Duration = Duration::from_secs(10);

/// A limit that was learnt from a DISCONNECT holds for the links that begin this soon. It may have been raised since.
const LEARNT: Duration = Duration::from_secs(60);

/// Keeps the connection up until it is closed.
pub(super) async fn keep_up(shared: Arc<Shared>, mut dialler: Dialler) {
    let (mut backoff, mut count) = (Backoff::default(), 0);
    // A broker that ended a link over a packet's size would end the next one too, if the packet were sent again.
    let mut tolerated = (MAX_PACKET, Instant::now());
    loop {
        let (fault, lasted) = match dialler.dial().await {
            Err(fault) => (fault, Duration::ZERO),
            Ok(link) => {
                let (began, contested) = (Instant::now(), CONTESTED + link.round_trip * 4);
                count += 1;
                let most = if tolerated.1.elapsed() < LEARNT { tolerated.0 } else { MAX_PACKET };
                let Some((fault, session)) = shared.serve(link, count, most).await else { return shared.end() };
                match &fault {
                    Fault::Dismissed(Reason { code: Reason::TOO_LARGE, .. }) if session.largest() > 0 => {
                        tolerated = (session.largest() - 1, Instant::now());
                        lock(&shared.state).max_packet = tolerated.0;
                    }
                    Fault::Dismissed(Reason { code: Reason::TAKEN_OVER, .. }) => dialler.id.give_way(),
                    // Mosquitto 2.0 and the built-in broker give no reason.
                    Fault::Closed if began.elapsed() < contested => dialler.id.give_way(),
                    _ => {}
                }
                (fault, began.elapsed())
            }
        };
        let down = Status::Down(fault.to_string());
        if let (true, Some(name)) = (shared.set_status(down.clone()) != down, &shared.agent) {
            tracing::warn!("{name} {}; trying again", shared.broker.error(fault));
        }
        let chance = f64::from(uuid::Uuid::new_v4().as_fields().0) / f64::from(u32::MAX);
        sleep(backoff.next(lasted, chance)).await;
    }
}

impl Shared {
    /// Serves one link to its end. `None` if the connection has been closed.
    async fn serve(&self, link: Link, count: u64, tolerated: usize) -> Option<(Fault, Session)> {
        let Link { stream, unread, terms, round_trip, queue } = link;
        {
            let mut state = Some(lock(&self.state)).filter(|state| !state.routes.is_closed())?;
            let pulse = Pulse::new(terms.keep_alive, round_trip, Instant::now());
            let mut session = Session::new(terms, pulse);
            session.subscribe(&state.routes.all());
            state.session = Some(session);
            state.max_packet = terms.max_packet.min(tolerated);
            state.round_trip = round_trip;
        }
        if let (Status::Down(_), Some(name)) = (self.set_status(Status::Up(count)), &self.agent) {
            tracing::info!("{name} is connected to {}", self.broker);
        }
        let (reader, writer) = tokio::io::split(stream);
        let mut reading = std::pin::pin!(self.read(reader, unread));
        // The writer goes first. What the reader acknowledges so waits one turn, and leaves with the answers to it.
        let fault = tokio::select! {
            biased;
            Err(fault) = self.write(writer) => match tokio::time::timeout(Duration::ZERO, &mut reading).await {
                // A write fails once the broker has hung up, and it may have said why.
                Ok(Err(said @ Fault::Dismissed(_))) => said,
                _ => fault,
            },
            Err(fault) = &mut reading => fault,
            Err(fault) = self.watch(queue) => fault,
        };
        let mut state = lock(&self.state);
        state.is_receiving = false;
        Some((fault, state.session.take().filter(Session::is_open)?))
    }

    fn with_session<T>(&self, act: impl FnOnce(&mut Session) -> T) -> Result<T, Fault> {
        lock(&self.state).session.as_mut().map(act).ok_or(Fault::Closed)
    }

    async fn write(&self, mut writer: WriteHalf<Box<dyn Stream>>) -> Result<Infallible, Fault> {
        loop {
            match self.with_session(|session| session.take(Instant::now()).ok_or(session.is_closed()))? {
                Ok(mut batch) => {
                    while batch.has_remaining() {
                        if self.watched(writer.write_buf(&mut batch)).await? == 0 {
                            return Err(Fault::Closed);
                        }
                    }
                    self.watched(writer.flush()).await?;
                }
                Err(false) => self.writable.notified().await,
                Err(true) => {
                    writer.shutdown().await?;
                    let round_trip = lock(&self.state).round_trip;
                    sleep(LINGER + round_trip).await;
                    return Err(Fault::Closed);
                }
            }
        }
    }

    /// Tells the pulse if `write` blocks, and when it moves again.
    async fn watched<T>(&self, write: impl Future<Output = std::io::Result<T>>) -> Result<T, Fault> {
        let mut write = std::pin::pin!(write);
        tokio::select! {
            biased;
            done = &mut write => return Ok(done?),
            () = std::future::ready(()) => {}
        }
        self.with_session(|session| session.pulse.blocked(Instant::now()))?;
        let done = write.await?;
        self.with_session(|session| session.pulse.unblocked(Instant::now())).map(|()| done)
    }

    async fn read(&self, mut reader: ReadHalf<Box<dyn Stream>>, mut buffer: BytesMut) -> Result<Infallible, Fault> {
        let (mut room, mut outlets) = (READ.0, Vec::new());
        loop {
            let missing = loop {
                let packet = match packets::read(&mut buffer)? {
                    Next::Packet(packet) => packet,
                    Next::Short(missing) => break missing,
                };
                let Some(message) = self.take_in(packet, &mut outlets)? else { continue };
                let Some(last) = outlets.pop() else { continue };
                for outlet in outlets.drain(..) {
                    outlet.deliver(message.clone()).await;
                }
                last.deliver(message).await;
            };
            {
                let mut state = lock(&self.state);
                state.is_receiving = !buffer.is_empty();
                let session = state.session.as_mut().ok_or(Fault::Closed)?;
                session.pulse.heard(Instant::now());
                if session.has_output() {
                    self.writable.notify_one();
                }
            }
            // Messages share the buffer that they came in, so it is replaced and never grown.
            if buffer.capacity() - buffer.len() < missing.max(room / 2) {
                let mut larger = BytesMut::with_capacity(buffer.len() + missing.max(room));
                larger.extend_from_slice(&buffer);
                buffer = larger;
            }
            match reader.read_buf(&mut buffer).await? {
                0 => return Err(Fault::Closed),
                count if count >= room / 2 => {
                    room = READ.1.min(room * 2);
                    // A flood must leave turns for the writer and the subscribers.
                    self.with_session(|session| session.pulse.heard(Instant::now()))?;
                    tokio::task::yield_now().await;
                }
                _ => {}
            }
        }
    }

    /// Acts on a packet. A message is returned, with those who want it in `outlets`.
    fn take_in(&self, packet: Incoming, outlets: &mut Vec<Arc<Outlet>>) -> Result<Option<Publication>, Fault> {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let State { session: Some(session), routes, round_trip, .. } = &mut *state else { return Err(Fault::Closed) };
        // A slow subscriber can keep the reader from the socket for longer than the keep-alive.
        session.pulse.heard(now);
        match packet {
            Incoming::Message(message, id) => {
                if id != 0 {
                    let was_idle = !session.has_output();
                    session.acknowledge(id)?;
                    // Publishers count on that, and a slow subscriber may keep this reader for a while.
                    was_idle.then(|| self.writable.notify_one());
                }
                outlets.extend(routes.receivers(&message.topic));
                return Ok(Some(message));
            }
            Incoming::Published(id, reason) => {
                session.published(id, &reason).into_iter().for_each(|refusal| tracing::warn!("{refusal}"));
            }
            Incoming::Subscribed(id, body) => {
                for (filter, reason) in session.subscribed(id, &body) {
                    tracing::warn!("{} refused a subscription to {filter}: {reason}", self.broker);
                }
            }
            Incoming::Pong => session.ponged(now)?.into_iter().for_each(|it| *round_trip = (*round_trip + it) / 2),
            Incoming::Unsubscribed => {}
            Incoming::Goodbye(reason) => return Err(Fault::Dismissed(reason)),
            Incoming::Welcome(..) => return Err(Fault::Garbled),
        }
        Ok(None)
    }

    /// Pings, and ends a link that is dead. A deadline is always further off than the next ping when it is set.
    async fn watch(&self, queue: SendQueue) -> Result<Infallible, Fault> {
        let interval = self.with_session(|session| session.pulse.interval)?;
        let mut next_ping = Instant::now() + interval;
        let look = || {
            self.with_session(|session| {
                session.pulse.queued(queue.bytes(), Instant::now());
                session.pulse.deadline()
            })
        };
        loop {
            let deadline = look()?;
            let now = Instant::now();
            if deadline.is_some_and(|deadline| deadline <= now) {
                sleep(SECOND_LOOK).await;
                if look()? == deadline {
                    return Err(Fault::Silent);
                }
            } else if next_ping <= now {
                self.with_session(Session::ping)?;
                self.writable.notify_one();
                next_ping = now + interval;
            } else {
                sleep_until(deadline.map_or(next_ping, |deadline| deadline.min(next_ping))).await;
            }
        }
    }
}
