//! The baseline for reads: a tonic server with nothing behind it.
//!
//! It asks the host the first time that it sees a request, and from then on sends the same bytes again.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, BufMut, Bytes};
use cloudplug_externalgrpc::proto::NodeGroupForNodeRequest;
use cloudplug_sim::{Process, free_port};
use http::uri::PathAndQuery;
use parking_lot::Mutex;
use prost::Message;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status, client, server};
use tower::service_fn;

use super::until;

pub struct Constant {
    pub port: u16,
    _process: Process,
}

impl Constant {
    pub fn start(host_port: u16, dir: &Path) -> Result<Self> {
        let (port, mut command) = (free_port()?, Command::new(std::env::current_exe()?));
        command.arg("--constant-server").args([port, host_port].map(|port| port.to_string()));
        let process = Process::spawn(&mut command, dir.join("constant.log"))?;
        let listens = || Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
        until("the constant server listens", Duration::from_millis(20), listens)?;
        Ok(Self { port, _process: process })
    }
}

/// On one thread, which answers one client soonest.
#[tokio::main(flavor = "current_thread")]
pub async fn serve(port: u16, host_port: u16) -> Result<()> {
    let host = Endpoint::from_shared(format!("http://127.0.0.1:{host_port}"))?.connect_lazy();
    let replies = Arc::new(Replies { host, known: Mutex::default() });
    let service = service_fn(move |request: http::Request<tonic::body::Body>| {
        let (replies, path) = (replies.clone(), request.uri().path_and_query().cloned());
        let path = path.unwrap_or(PathAndQuery::from_static("/"));
        let reply =
            service_fn(move |request: Request<Bytes>| replies.clone().to(path.clone(), request.into_inner()));
        async { Ok::<_, Infallible>(server::Grpc::new(Verbatim).unary(reply, request).await) }
    });
    Ok(Server::builder().serve((Ipv4Addr::LOCALHOST, port).into(), service).await?)
}

struct Replies {
    host: Channel,
    known: Mutex<HashMap<(PathAndQuery, Vec<u8>), Bytes>>,
}

impl Replies {
    async fn to(self: Arc<Self>, path: PathAndQuery, request: Bytes) -> Result<Response<Bytes>, Status> {
        // Go writes a Node's labels in a new order each time, and decoding leaves them out.
        let gist = match path.path().ends_with("/NodeGroupForNode") {
            true => NodeGroupForNodeRequest::decode(&*request).unwrap_or_default().encode_to_vec(),
            false => request.to_vec(),
        };
        let key = (path, gist);
        if let Some(reply) = self.known.lock().get(&key) {
            return Ok(Response::new(reply.clone()));
        }
        let reply = Box::pin(self.ask_host(key.0.clone(), request)).await?;
        self.known.lock().insert(key, reply.clone());
        Ok(Response::new(reply))
    }

    async fn ask_host(&self, path: PathAndQuery, request: Bytes) -> Result<Bytes, Status> {
        let mut host = client::Grpc::new(self.host.clone());
        host.ready().await.map_err(|error| Status::from_error(error.into()))?;
        host.unary(Request::new(request), path, Verbatim).await.map(Response::into_inner)
    }
}

/// Leaves messages as bytes.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
