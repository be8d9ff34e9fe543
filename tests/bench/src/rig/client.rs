//! The reads that Cluster Autoscaler makes, one at a time on one connection, as it makes them.

use std::time::Instant;

use anyhow::{Context, Result};
use cloudplug_externalgrpc::proto::{self, Empty, GroupRequest, kubernetes};
use prost::Message;
use prost_types::Timestamp;
use tokio::runtime::{Builder, Runtime};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use super::node;

const SERVICE: &str = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Read {
    Refresh,
    NodeGroups,
    NodeGroupForNode,
    NodeGroupTargetSize,
    NodeGroupNodes,
    NodeGroupTemplateNodeInfo,
    NodeGroupGetOptions,
    GPULabel,
    GetAvailableGPUTypes,
    PricingNodePrice,
    PricingPodPrice,
}

impl Read {
    /// Those that are about one group or one Node.
    pub const OF_A_GROUP: [Self; 5] = [
        Self::NodeGroupForNode,
        Self::NodeGroupTargetSize,
        Self::NodeGroupNodes,
        Self::NodeGroupTemplateNodeInfo,
        Self::NodeGroupGetOptions,
    ];

    pub fn all() -> Vec<Self> {
        let others =
            [Self::GPULabel, Self::GetAvailableGPUTypes, Self::PricingNodePrice, Self::PricingPodPrice];
        [&[Self::Refresh, Self::NodeGroups][..], &Self::OF_A_GROUP, &others].concat()
    }
}

/// A Node to ask about, and its group.
#[derive(Clone)]
pub struct Subject {
    group: String,
    provider_id: String,
}

pub struct Client {
    /// With no threads of its own, so that a call is not handed from one to another.
    runtime: Runtime,
    grpc: Grpc<Channel>,
}

impl Client {
    pub fn new(port: u16) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let endpoint = Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?;
        Ok(Self { grpc: Grpc::new(runtime.block_on(async { endpoint.connect_lazy() })), runtime })
    }

    /// Every machine. One of each group comes before a second of any.
    pub fn subjects(&mut self) -> Result<Vec<Subject>> {
        let (groups, _): (proto::NodeGroupsResponse, _) = self.call(Read::NodeGroups, Empty {})?;
        let mut ranked = Vec::new();
        for proto::NodeGroup { id, .. } in groups.node_groups {
            let (nodes, _): (proto::NodesResponse, _) =
                self.call(Read::NodeGroupNodes, GroupRequest { id: id.clone() })?;
            let subjects =
                nodes.instances.into_iter().map(|it| Subject { group: id.clone(), provider_id: it.id });
            ranked.extend(subjects.enumerate());
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, subject)| subject).collect())
    }

    /// Whether any Provider has been read.
    pub fn is_served(&mut self) -> bool {
        self.call::<_, Empty>(Read::Refresh, Empty {}).is_ok()
    }

    /// In seconds, from the request's encoding to the reply's decoding.
    pub fn time(&mut self, read: Read, subject: &Subject) -> Result<f64> {
        let group = || GroupRequest { id: subject.group.clone() };
        let [start, end] = [0, 3600].map(|seconds| Some(Timestamp { seconds, nanos: 0 }));
        // On the wire this is also what NodeGroupForNode is sent: the Node's labels and annotations too.
        let about_node =
            || proto::NodePriceRequest { node: priced_node(subject).encode_to_vec(), ..Default::default() };
        match read {
            Read::Refresh => self.seconds::<_, Empty>(read, Empty {}),
            Read::NodeGroups => self.seconds::<_, proto::NodeGroupsResponse>(read, Empty {}),
            Read::NodeGroupForNode => self.seconds::<_, proto::NodeGroupForNodeResponse>(read, about_node()),
            Read::NodeGroupTargetSize => self.seconds::<_, proto::TargetSizeResponse>(read, group()),
            Read::NodeGroupNodes => self.seconds::<_, proto::NodesResponse>(read, group()),
            Read::NodeGroupTemplateNodeInfo => self.seconds::<_, proto::TemplateResponse>(read, group()),
            Read::NodeGroupGetOptions => {
                let request = proto::OptionsRequest { id: group().id, defaults: Some(Default::default()) };
                self.seconds::<_, proto::OptionsResponse>(read, request)
            }
            Read::GPULabel => self.seconds::<_, proto::GpuLabelResponse>(read, Empty {}),
            Read::GetAvailableGPUTypes => self.seconds::<_, proto::GpuTypesResponse>(read, Empty {}),
            Read::PricingNodePrice => {
                let request = proto::NodePriceRequest { start, end, ..about_node() };
                self.seconds::<_, proto::PriceResponse>(read, request)
            }
            Read::PricingPodPrice => {
                let request = proto::PodPriceRequest { pod: pod(), start, end, ..Default::default() };
                self.seconds::<_, proto::PriceResponse>(read, request)
            }
        }
    }

    fn seconds<Q: Message + 'static, A: Message + Default + 'static>(
        &mut self,
        read: Read,
        request: Q,
    ) -> Result<f64> {
        self.call::<Q, A>(read, request).map(|(_, seconds)| seconds)
    }

    fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &mut self,
        read: Read,
        request: Q,
    ) -> Result<(A, f64)> {
        let path = format!("/{SERVICE}/{read:?}").parse()?;
        self.runtime.block_on(async {
            let began = Instant::now();
            self.grpc.ready().await?;
            let reply = self.grpc.unary(tonic::Request::new(request), path, ProstCodec::default()).await;
            let seconds = began.elapsed().as_secs_f64();
            Ok((reply.with_context(|| format!("{read:?} failed"))?.into_inner(), seconds))
        })
    }
}

fn priced_node(subject: &Subject) -> proto::FullNode {
    let name = subject.provider_id.rsplit('/').next().unwrap_or_default();
    proto::FullNode {
        provider_id: subject.provider_id.clone(),
        name: name.into(),
        labels: node::labels(name, &subject.group),
        annotations: node::annotations(name),
    }
}

fn pod() -> Vec<u8> {
    let requests = [("cpu", "500m"), ("memory", "1Gi")]
        .map(|(name, amount)| (name.into(), kubernetes::Quantity { text: amount.into() }));
    let resources = Some(kubernetes::ResourceRequirements { requests: requests.into() });
    let spec = kubernetes::PodSpec { containers: vec![kubernetes::Container { resources }] };
    kubernetes::Pod { spec: Some(spec) }.encode_to_vec()
}
