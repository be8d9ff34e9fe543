//! The listening socket, and who may talk to it.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_fleet::Fleet;
use cloudplug_model::WriteFence;
use futures::StreamExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status, transport};
use tracing::debug;

use crate::generated_server::cloud_provider_server::CloudProviderServer;
use crate::service::Service;
use crate::tls::{Certificates, TlsError};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(
        "whoever reaches {0} could buy and delete machines; give --grpc-tls-dir for mutual TLS, \
         or listen on a loopback address"
    )]
    Plaintext(SocketAddr),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot listen for gRPC on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("the gRPC server failed")]
    Serve(#[source] Box<dyn Error + Send + Sync>),
}

pub struct Server {
    address: SocketAddr,
    certificates: Option<Arc<Certificates>>,
}

impl Server {
    /// With `tls_dir`, only clients whose certificate its `ca.crt` signed are let in.
    pub fn new(address: SocketAddr, tls_dir: Option<&Path>) -> Result<Self, ServerError> {
        if tls_dir.is_none() && !address.ip().is_loopback() {
            return Err(ServerError::Plaintext(address));
        }
        Ok(Self { address, certificates: tls_dir.map(Certificates::open).transpose()?.map(Arc::new) })
    }

    /// Listens at once. The future answers until `stop`, and then finishes the calls in progress.
    ///
    /// The server has a thread of its own, so a read never queues behind a plugin, a watch or a reconcile.
    /// A generic parameter here would have the server compiled in the caller's crate, which is optimised for size.
    pub fn listen(
        &self,
        fleet: Arc<Fleet>,
        fence: WriteFence,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<(), ServerError>> + use<>, ServerError> {
        let cannot_listen = |error| ServerError::Listen(self.address, error);
        let listener = std::net::TcpListener::bind(self.address).map_err(cannot_listen)?;
        let service = Service::new(fleet, Handle::current());
        let serving = serve(listener, self.certificates.clone(), service, fence, stop);
        let (mut report, outcome) = oneshot::channel();
        let run = move || {
            let until_dropped = async {
                tokio::select! {
                    served = serving => served,
                    () = report.closed() => Ok(()),
                }
            };
            let runtime = Builder::new_current_thread().enable_all().build();
            let served = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(until_dropped));
            let _ = report.send(served);
        };
        std::thread::Builder::new().name("grpc".into()).spawn(run).map_err(cannot_listen)?;
        Ok(async {
            outcome.await.unwrap_or_else(|panicked| Err(panicked.into())).map_err(ServerError::Serve)
        })
    }
}

async fn serve(
    listener: std::net::TcpListener,
    certificates: Option<Arc<Certificates>>,
    service: Service,
    fence: WriteFence,
    stop: CancellationToken,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    listener.set_nonblocking(true)?;
    let incoming = TcpIncoming::from(TcpListener::from_std(listener)?).with_nodelay(Some(true));
    // A call that waited for a frozen host must not be answered from what that host remembers.
    let only_as_leader = move |request: Request<()>| {
        if fence.is_open() { Ok(request) } else { Err(Status::unavailable("this host does not lead")) }
    };
    let service = CloudProviderServer::with_interceptor(service, only_as_leader);
    let (server, stop) = (transport::Server::builder(), stop.cancelled());
    let Some(certificates) = certificates else {
        return Ok(server.serve_with_incoming_shutdown(service, incoming, stop).await?);
    };
    let secured = incoming
        .map(move |connection| handshake(connection, certificates.clone()))
        .buffer_unordered(HANDSHAKES_AT_ONCE)
        .filter_map(async |secured| {
            let secured = secured.inspect_err(|error| debug!(%error, "a gRPC client was not let in"));
            secured.ok().map(Ok::<_, io::Error>)
        });
    Ok(server.serve_with_incoming_shutdown(service, secured, stop).await?)
}

async fn handshake(
    connection: io::Result<TcpStream>,
    certificates: Arc<Certificates>,
) -> io::Result<TlsStream<TcpStream>> {
    let connection = connection?;
    let config = tokio::task::spawn_blocking(move || certificates.current()).await?;
    timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(connection)).await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plaintext_is_for_loopback_only() {
        assert!(Server::new("127.0.0.1:8086".parse().unwrap(), None).is_ok());
        assert!(Server::new("[::1]:8086".parse().unwrap(), None).is_ok());
        assert!(matches!(Server::new("0.0.0.0:8086".parse().unwrap(), None), Err(ServerError::Plaintext(_))));
    }
}
