//! Runs rumqttd on threads of this process.

use super::probe::Probe;
use agent_tk::internal::MAX_PACKET;
use agent_tk::{Broker, Error};
use rumqttd::{Config, ConnectionSettings, RouterConfig, ServerSettings};
use rustix::net::{getsockname, sockopt};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{BorrowedFd, RawFd};
use std::time::{Duration, Instant};

pub(super) const STARTING: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: u16 = 10_000;

/// Starts a broker on a free loopback port, for tests and trials. It runs until the process ends, and nothing starts it
/// again if it fails.
pub async fn start_in_process() -> Result<Broker, Error> {
    let address = reserve((Ipv4Addr::LOCALHOST, 0).into())?;
    spawn(address, None)?;
    let broker = Broker::from(address);
    Probe::connect(&broker).await.map(|_| broker)
}

/// Binds `address` for a moment, since rumqttd reports neither a port that is taken nor the one it was given.
pub(super) fn reserve(address: SocketAddr) -> Result<SocketAddr, Error> {
    // A broker whose server was just killed takes a moment to notice and leave.
    let patience = Instant::now() + Duration::from_secs(1);
    loop {
        match TcpListener::bind(address).and_then(|listener| listener.local_addr()) {
            Ok(bound) => return Ok(bound),
            Err(_) if Instant::now() < patience => std::thread::sleep(Duration::from_millis(20)),
            Err(cause) => {
                return Err(Error::Refused(format!(
                    "cannot listen on {address}: {cause}; to use a broker that is there, give --broker"
                )));
            }
        }
    }
}

/// Starts the broker's threads, and returns once it listens.
pub(super) fn spawn(listen: SocketAddr, credentials: Option<(String, String)>) -> Result<(), Error> {
    let connections = ConnectionSettings {
        connection_timeout_ms: 10_000,
        max_payload_size: MAX_PACKET,
        max_inflight_count: 100,
        auth: credentials.map(|login| [login].into()),
        external_auth: None,
        dynamic_filters: false,
    };
    let server = ServerSettings { name: "v5".into(), listen, tls: None, next_connection_delay_ms: 0, connections };
    // Every filter keeps a ring of this size for good, and a subscriber that falls a whole ring behind loses messages.
    let router = RouterConfig {
        max_connections: MAX_CONNECTIONS.into(),
        max_outgoing_packet_count: 100_000,
        max_segment_size: 1 << 20,
        max_segment_count: 4,
        ..Default::default()
    };
    let config = Config { router, v5: Some([("v5".into(), server)].into()), ..Config::default() };
    let thread =
        std::thread::Builder::new().name("rumqttd".into()).spawn(|| drop(rumqttd::Broker::new(config).start()));
    let (thread, patience) = (
        thread.map_err(|cause| Error::Refused(format!("cannot start the broker: {cause}")))?,
        Instant::now() + STARTING,
    );
    while !tune(listen) {
        if thread.is_finished() || Instant::now() > patience {
            return Err(Error::Refused(format!("the built-in broker cannot listen on {listen}")));
        }
        std::thread::sleep(Duration::from_micros(500));
    }
    Ok(())
}

/// Finds this process's socket for `address`, says whether there is one, and sets what rumqttd has no settings for.
///
/// Without TCP_NODELAY, which accepted sockets inherit, each acknowledged message waits 40 ms. With the usual backlog
/// of 128, the connections of a large fleet that starts at once are dropped, and time out.
fn tune(address: SocketAddr) -> bool {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    open.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok().filter(|fd| *fd >= 0)).any(|fd| {
        // SAFETY: `fd` is not -1, and is borrowed only for the calls below, which neither close it nor touch memory
        // through it. If another thread closes or reuses it meanwhile, they fail or find another address.
        #[expect(unsafe_code, reason = "rumqttd does not expose its listener")]
        let socket = unsafe { BorrowedFd::borrow_raw(fd) };
        let bound = getsockname(socket).ok().and_then(|name| SocketAddr::try_from(name).ok());
        bound == Some(address)
            && sockopt::socket_acceptconn(socket).unwrap_or(true)
            && sockopt::set_tcp_nodelay(socket, true).is_ok()
            && rustix::net::listen(socket, MAX_CONNECTIONS.into()).is_ok()
    })
}
