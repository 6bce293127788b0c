//! A network link that a test can cut.

use agent_tk::Broker;
use std::net::{Ipv4Addr, SocketAddr};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

/// Passes loopback connections on to a broker.
#[derive(Debug)]
pub struct Relay {
    address: SocketAddr,
    cut: watch::Sender<bool>,
    task: AbortHandle,
}

impl Relay {
    /// Starts to pass connections on to `broker`.
    pub async fn to(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free loopback port");
        let (address, (cut, state)) = (listener.local_addr().expect("an address"), watch::channel(false));
        let task = tokio::spawn(async move {
            let mut links = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                links.spawn(link(near, broker, state.clone()));
            }
        });
        Self { address, cut, task: task.abort_handle() }
    }

    /// What to give a client instead of the broker.
    pub fn broker(&self) -> Broker {
        self.address.into()
    }

    /// From now on nothing passes, and neither end is told, as when Wi-Fi fades.
    pub fn cut(&self) {
        self.cut.send_replace(true);
    }

    /// Closes the connections that were cut, and passes new ones on.
    pub fn mend(&self) {
        self.cut.send_replace(false);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn link(mut near: TcpStream, broker: SocketAddr, mut cut: watch::Receiver<bool>) -> std::io::Result<()> {
    let mut far = TcpStream::connect(broker).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    tokio::select! {
        biased;
        _ = cut.wait_for(|cut| *cut) => {}
        copied = tokio::io::copy_bidirectional(&mut near, &mut far) => return copied.map(drop),
    }
    let _ = cut.wait_for(|cut| !*cut).await;
    Ok(())
}
