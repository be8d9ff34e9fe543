//! A group's members, as the host lists them for Cluster Autoscaler.

use std::fs;
use std::path::Path;
use std::time::Duration;

use axum::http::uri::PathAndQuery;
use percent_encoding::percent_decode_str;
use tonic::client::Grpc;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::{Error, Result};

const METHOD: &str = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/NodeGroupNodes";
const TIMEOUT: Duration = Duration::from_secs(10);
/// The host lists an instance under such an id while it has no provider ID, or while its Node is starting.
const PLACEHOLDER: &str = "cloudplug://";
const RUNNING: i32 = 1;

#[derive(prost::Message)]
struct GroupRequest {
    #[prost(string, tag = "1")]
    id: String,
}

#[derive(prost::Message)]
struct NodesResponse {
    #[prost(message, repeated, tag = "1")]
    instances: Vec<Instance>,
}

#[derive(prost::Message)]
struct Instance {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, required, tag = "2")]
    status: InstanceStatus,
}

#[derive(prost::Message)]
struct InstanceStatus {
    #[prost(int32, tag = "1")]
    state: i32,
}

pub struct Members {
    /// Provider IDs.
    pub running: Vec<String>,
    /// Those that are coming or going, by provider ID or placeholder.
    pub others: Vec<String>,
}

impl Members {
    pub fn has(&self, provider_id: &str) -> bool {
        let stands_for_it = |id: &str| {
            id.starts_with(PLACEHOLDER) && percent_decode_str(id).decode_utf8_lossy().ends_with(provider_id)
        };
        self.running.iter().chain(&self.others).any(|id| id == provider_id || stands_for_it(id))
    }
}

pub struct Host {
    port: u16,
    channel: Channel,
}

impl Host {
    pub fn new(port: u16, tls_dir: Option<&Path>) -> Result<Self> {
        let endpoint = match tls_dir {
            None => Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?,
            Some(dir) => Endpoint::from_shared(format!("https://127.0.0.1:{port}"))?.tls_config(tls(dir)?)?,
        };
        Ok(Self { port, channel: endpoint.timeout(TIMEOUT).connect_lazy() })
    }

    pub async fn members(&self, provider: &str, group: &str) -> Result<Members> {
        let id = format!("{provider}/{group}");
        let answer = self.call(GroupRequest { id: id.clone() }).await;
        let failed =
            |status: Status| Error::Members { id, port: self.port, cause: status.message().to_owned() };
        let mut members = Members { running: Vec::new(), others: Vec::new() };
        for Instance { id, status } in answer.map_err(failed)?.instances {
            let runs = status.state == RUNNING && !id.starts_with(PLACEHOLDER);
            if runs { &mut members.running } else { &mut members.others }.push(id);
        }
        Ok(members)
    }

    async fn call(&self, request: GroupRequest) -> Result<NodesResponse, Status> {
        let mut client = Grpc::new(self.channel.clone());
        client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let method = PathAndQuery::from_static(METHOD);
        Ok(client.unary(Request::new(request), method, ProstCodec::default()).await?.into_inner())
    }
}

fn tls(dir: &Path) -> Result<ClientTlsConfig> {
    let read =
        |name| fs::read(dir.join(name)).map_err(Error::io(format!("read {}", dir.join(name).display())));
    let identity = Identity::from_pem(read("tls.crt")?, read("tls.key")?);
    Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read("ca.crt")?)).identity(identity))
}
