//! Nodes for the machines of any plugin, whatever its cloud. The host says which machines run.

mod members;
mod node;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::{ControlPlane, Error, Result};
use members::{Host, Members};
use node::{Owner, Template};

const TICK: Duration = Duration::from_millis(500);

/// Registers a Node for each running machine of one Provider, and deletes it when the host no longer has the
/// machine. A [`Kubelet`](crate::Kubelet) makes it Ready. Works until it is dropped.
///
/// It takes a [`ControlPlane`] and a port on loopback, so it cannot be pointed at a real cluster.
pub struct NodeRegistrar {
    _task: AbortOnDropHandle<()>,
}

impl NodeRegistrar {
    /// Only the host's gRPC service lists a group's members. If that needs a client certificate, `tls_dir`
    /// has `tls.crt`, `tls.key` and `ca.crt`. Neither the host nor the Provider has to exist yet.
    pub fn start(
        plane: &ControlPlane,
        provider: &str,
        grpc_port: u16,
        tls_dir: Option<&Path>,
    ) -> Result<Self> {
        let worker = Worker {
            client: plane.client(),
            host: Host::new(grpc_port, tls_dir)?,
            provider: provider.to_owned(),
            registered: HashSet::new(),
            problems: HashSet::new(),
        };
        Ok(Self { _task: AbortOnDropHandle::new(tokio::spawn(worker.run())) })
    }
}

struct Worker {
    client: Client,
    host: Host,
    provider: String,
    /// Provider IDs. A machine registers once: a Node that somebody deletes does not come back.
    registered: HashSet<String>,
    /// Those of the last round, so that one that lasts is logged once.
    problems: HashSet<String>,
}

/// What the host says of one claim or group.
struct Source {
    template: Option<Template>,
    members: Result<Members>,
}

impl Worker {
    async fn run(mut self) {
        loop {
            let errors = self.sync().await.unwrap_or_else(|error| vec![error]);
            let problems: HashSet<_> = errors.iter().map(Error::to_string).collect();
            for problem in problems.difference(&self.problems) {
                tracing::warn!(provider = self.provider, problem, "cannot keep Nodes for its machines");
            }
            self.problems = problems;
            tokio::time::sleep(TICK).await;
        }
    }

    /// Returns what went wrong for single groups and Nodes, which holds up no other.
    async fn sync(&mut self) -> Result<Vec<Error>> {
        let api = Api::<Node>::all(self.client.clone());
        let nodes = api.list(&ListParams::default()).await?.items;
        let mut sources = self.claims().await?;
        sources.extend(self.groups().await?);
        let mut errors = Vec::new();

        for node in &nodes {
            let Some(provider_id) = node.spec.as_ref().and_then(|spec| spec.provider_id.as_ref()) else {
                continue;
            };
            self.registered.insert(provider_id.clone());
            let is_gone = Owner::of(node, &self.provider).is_some_and(|owner| {
                sources.get(&owner).is_none_or(|it| it.members.as_ref().is_ok_and(|it| !it.has(provider_id)))
            });
            if is_gone && node.metadata.deletion_timestamp.is_none() {
                match api.delete(&node.name_any(), &DeleteParams::default()).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => {}
                    outcome => errors.extend(outcome.err().map(Error::from)),
                }
            }
        }
        for (owner, source) in sources {
            errors.extend(self.register(&api, &owner, source).await.err());
        }
        Ok(errors)
    }

    async fn register(&mut self, api: &Api<Node>, owner: &Owner, source: Source) -> Result<()> {
        for provider_id in source.members?.running {
            if self.registered.contains(&provider_id) {
                continue;
            }
            let lacking =
                || Error::Invalid(format!("{owner} does not say what its Nodes are like; see its status"));
            let node =
                source.template.as_ref().ok_or_else(lacking)?.node(&self.provider, owner, &provider_id);
            api.create(&PostParams::default(), &node).await?;
            self.registered.insert(provider_id);
        }
        Ok(())
    }

    async fn claims(&self) -> Result<HashMap<Owner, Source>> {
        let classes = self.of_provider("NodeClass").await?;
        let is_ours = |claim: &DynamicObject| {
            let class = &claim.data["spec"]["nodeClassRef"];
            class["group"] == "cloudplug.dev" && classes.iter().any(|it| class["name"] == it.name_any())
        };
        let claims = self.list(GroupVersionKind::gvk("karpenter.sh", "v1", "NodeClaim")).await?;
        let sources = claims.iter().filter(|claim| is_ours(claim)).map(|claim| {
            // The host sets it once the machine runs.
            let provider_id = claim.data["status"]["providerID"].as_str().map(str::to_owned);
            let members = match claim.metadata.deletion_timestamp {
                None => Members { running: Vec::from_iter(provider_id), others: Vec::new() },
                Some(_) => Members { running: Vec::new(), others: Vec::from_iter(provider_id) },
            };
            (Owner::claim(claim), Source { template: Template::of_claim(claim), members: Ok(members) })
        });
        Ok(sources.collect())
    }

    async fn groups(&self) -> Result<HashMap<Owner, Source>> {
        let mut sources = HashMap::new();
        for group in self.of_provider("NodeGroup").await? {
            let name = group.data["spec"]["group"].as_str().unwrap_or_default();
            let members = self.host.members(&self.provider, name).await;
            sources.insert(Owner::group(&group), Source { template: Template::of_group(&group), members });
        }
        Ok(sources)
    }

    async fn of_provider(&self, kind: &str) -> Result<Vec<DynamicObject>> {
        let mut objects = self.list(GroupVersionKind::gvk("cloudplug.dev", "v1alpha1", kind)).await?;
        objects
            .retain(|it| it.data.pointer("/spec/provider").and_then(Value::as_str) == Some(&self.provider));
        Ok(objects)
    }

    /// Empty while the CRD is not installed.
    async fn list(&self, kind: GroupVersionKind) -> Result<Vec<DynamicObject>> {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &ApiResource::from_gvk(&kind));
        match api.list(&ListParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            outcome => Ok(outcome?.items),
        }
    }
}
