//! One attempt to reach the broker: TCP, TLS and MQTT's greeting.

use super::fault::{Fault, Reason};
use super::identity::ClientId;
use super::packets::{self, Incoming, Next, qos};
use super::pulse::KEEP_ALIVE;
use super::session::Terms;
use super::{Broker, MAX_PACKET, Publication};
use crate::Error;
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Connect, ConnectProperties, LastWill, Login, Packet};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

/// How long each exchange may take. It allows for 3 s of delay each way on a slow link.
const STEP: Duration = Duration::from_secs(10);

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A connection that the broker has accepted.
pub(super) struct Link {
    pub stream: Box<dyn Stream>,
    /// What came after the CONNACK.
    pub unread: BytesMut,
    pub terms: Terms,
    pub round_trip: Duration,
    pub queue: SendQueue,
}

/// What the kernel holds of a socket's output. It means something only while the socket is open.
#[derive(Clone, Copy)]
pub(super) struct SendQueue(RawFd);

impl SendQueue {
    /// The bytes that the other end has not acknowledged, if the system tells.
    ///
    /// `TCP_USER_TIMEOUT` is no substitute: Linux 6.18 lets it end a link that drains through a small window.
    #[expect(unsafe_code, reason = "neither the standard library nor rustix has this call")]
    pub fn bytes(self) -> Option<usize> {
        let mut bytes: libc::c_int = 0;
        // SAFETY: whatever the descriptor is, this request changes nothing but the one `int`.
        let failed = unsafe { libc::ioctl(self.0, libc::TIOCOUTQ, &raw mut bytes) } != 0;
        usize::try_from(bytes).ok().filter(|_| !failed)
    }
}

pub(super) struct Dialler {
    pub id: ClientId,
    broker: Broker,
    will: Option<LastWill>,
    #[cfg(feature = "tls")]
    tls: Option<crate::runtime::tls::Connector>,
}

impl Dialler {
    pub fn new(broker: &Broker, id: ClientId, will: Option<Publication>) -> Result<Self, Error> {
        if broker.tls && !cfg!(feature = "tls") {
            return Err(Error::Setup("mqtts:// needs agent-tk's `tls` feature".into()));
        } else if !broker.tls && (broker.ca_file.is_some() || broker.identity.is_some()) {
            return Err(Error::Setup(format!("certificates are given, but {broker} is not encrypted; use mqtts://")));
        } else if broker.credentials.iter().any(|(user, password)| user.len().max(password.len()) > u16::MAX.into()) {
            return Err(Error::Setup("the user name or the password is longer than MQTT's limit of 64 KiB".into()));
        }
        Ok(Self {
            id,
            broker: broker.clone(),
            will: will.map(|it| LastWill::new(it.topic, it.payload, qos(it.acknowledged), it.retain, None)),
            #[cfg(feature = "tls")]
            tls: broker.tls.then(|| crate::runtime::tls::Connector::new(broker)).transpose()?,
        })
    }

    /// A broker refuses the whole connection if it cannot keep the will as it is, so that is made plainer.
    pub async fn dial(&self) -> Result<Link, Fault> {
        let mut will = self.will.clone();
        loop {
            match (self.attempt(will.clone()).await, &mut will) {
                (Err(Fault::Refused(Reason { code: Reason::NO_RETAIN, .. })), Some(will)) if will.retain => {
                    will.retain = false;
                }
                (Err(Fault::Refused(Reason { code: Reason::NO_QOS, .. })), Some(will))
                    if will.qos != QoS::AtMostOnce =>
                {
                    will.qos = QoS::AtMostOnce;
                }
                (Err(Fault::Closed), _) => return Err(Fault::Unwelcome),
                (outcome, _) => return outcome,
            }
        }
    }

    async fn attempt(&self, will: Option<LastWill>) -> Result<Link, Fault> {
        let address = format!("{}:{}", self.broker.host, self.broker.port);
        let found = timeout(STEP, tokio::net::lookup_host(address)).await;
        let addresses: Vec<_> = found.ok().and_then(Result::ok).ok_or(Fault::UnknownHost)?.collect();
        // Each address has its own time, since the first may be on a route that drops everything.
        let mut socket = Err(Fault::UnknownHost);
        for address in addresses {
            socket = within(STEP, TcpStream::connect(address)).await;
            if socket.is_ok() {
                break;
            }
        }
        let socket = socket?;
        socket.set_nodelay(true)?;
        let queue = SendQueue(socket.as_raw_fd());
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            // TLS 1.2 takes two round trips.
            return self.greet(Box::new(within(STEP * 2, tls.connect(socket)).await?), will, queue).await;
        }
        self.greet(Box::new(socket), will, queue).await
    }

    async fn greet(
        &self,
        mut stream: Box<dyn Stream>,
        will: Option<LastWill>,
        queue: SendQueue,
    ) -> Result<Link, Fault> {
        let mut properties = ConnectProperties::new();
        // Taking many at once keeps a burst out of the broker's queue.
        properties.receive_maximum = Some(u16::MAX);
        properties.max_packet_size = Some(MAX_PACKET as u32);
        let (client_id, keep_alive) = (self.id.to_string(), KEEP_ALIVE.as_secs() as u16);
        let connect = Connect { client_id, keep_alive, clean_start: true, properties: Some(properties) };
        let login = self.broker.credentials.as_ref().map(|(user, password)| Login::new(user, password));
        let (mut greeting, mut unread, began) = (BytesMut::new(), BytesMut::new(), Instant::now());
        Packet::Connect(connect, will, login).write(&mut greeting, None).map_err(|_| Fault::Garbled)?;
        let exchange = async {
            stream.write_all(&greeting).await?;
            stream.flush().await?;
            loop {
                match packets::read(&mut unread)? {
                    Next::Packet(Incoming::Welcome(reason, said)) => return Ok((reason, said)),
                    Next::Packet(Incoming::Goodbye(reason)) => return Err(Fault::Refused(reason)),
                    Next::Packet(_) => return Err(Fault::Garbled),
                    Next::Short(_) if stream.read_buf(&mut unread).await? == 0 => return Err(Fault::Closed),
                    Next::Short(_) => {}
                }
            }
        };
        let (reason, said) = within(STEP, exchange).await?;
        match reason.code {
            0 => Ok(Link { stream, unread, terms: Terms::of(said.as_deref()), round_trip: began.elapsed(), queue }),
            Reason::BAD_LOGIN | Reason::NOT_AUTHORIZED => Err(Fault::BadLogin),
            _ => Err(Fault::Refused(reason)),
        }
    }
}

async fn within<T, E: Into<Fault>>(limit: Duration, step: impl Future<Output = Result<T, E>>) -> Result<T, Fault> {
    timeout(limit, step).await.map_err(|_| Fault::NoAnswer)?.map_err(Into::into)
}
