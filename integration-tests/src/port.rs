//! Free loopback ports that stay free while a broker restarts.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

/// Below the range from which the system gives ports to outgoing connections, so that none of those takes one.
const PORTS: Range<u32> = 21_000..32_000;

/// A TCP port on 127.0.0.1 that no other `Port` has, in any process.
#[derive(Debug)]
pub struct Port {
    /// The UDP port of the same number is the reservation.
    reservation: UdpSocket,
}

impl Port {
    /// Reserves a port.
    pub fn reserve() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let free = PORTS.clone().find_map(|_| {
            let step = std::process::id().wrapping_mul(211).wrapping_add(NEXT.fetch_add(1, Ordering::Relaxed));
            let address = (Ipv4Addr::LOCALHOST, (PORTS.start + step % (PORTS.end - PORTS.start)) as u16);
            let reservation = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Self { reservation })
        });
        free.expect("a free loopback port")
    }

    /// Its address.
    pub fn address(&self) -> SocketAddr {
        self.reservation.local_addr().expect("a bound socket has an address")
    }
}
