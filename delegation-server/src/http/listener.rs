//! Takes connections, within limits that `axum::serve` does not offer.

use axum::{Extension, Router};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::{net::IpAddr, sync::Arc, time::Duration};
use tokio::{net::TcpListener, sync::Semaphore};

/// Further connections wait in the system's queue.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long a client may take over a request's head or body, stay idle, or leave a response unread.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// The address of this machine to which a request came.
#[derive(Clone, Copy)]
pub(super) struct Reached(pub IpAddr);

pub(super) async fn serve(listener: TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (socket, reached) = match listener.accept().await.and_then(|(it, _)| it.local_addr().map(|at| (it, at))) {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!("cannot accept an HTTP connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = socket.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&socket, PATIENCE.as_millis() as u32);
        let service = TowerToHyperService::new(router.clone().layer(Extension(Reached(reached.ip().to_canonical()))));
        tokio::spawn(async move {
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEADER_BYTES);
            let _ = http.serve_connection(TokioIo::new(socket), service).await;
            drop(place);
        });
    }
}
