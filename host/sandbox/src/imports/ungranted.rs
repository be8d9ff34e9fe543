//! The world as `describe` sees it.

use async_trait::async_trait;
use cloudplug_model::{
    Caller, Cluster, ClusterNode, Failure, FailureKind, Http, HttpRequest, HttpResponse, Outcome, Pairs,
};

/// Denies every request, to a cloud or to the cluster.
pub struct Ungranted;

fn deny<T>(code: &str) -> Outcome<T> {
    Err(Failure::new(FailureKind::Invalid, code, "this call runs with no grants"))
}

#[async_trait]
impl Http for Ungranted {
    async fn send(&self, _: HttpRequest, _: &dyn Caller) -> Outcome<HttpResponse> {
        deny(Failure::EGRESS_DENIED)
    }

    fn exposed_secret(&self, _: &str) -> Option<String> {
        None
    }
}

#[async_trait]
impl Cluster for Ungranted {
    async fn list_nodes(&self, _: &str) -> Outcome<Vec<ClusterNode>> {
        deny(Failure::CLUSTER_DENIED)
    }

    async fn get_node(&self, _: &str) -> Outcome<String> {
        deny(Failure::CLUSTER_DENIED)
    }

    async fn config_map(&self, _: &str) -> Outcome<Pairs> {
        deny(Failure::CLUSTER_DENIED)
    }

    async fn create_nodes(&self, nodes: Vec<String>) -> Vec<Outcome<()>> {
        vec![deny(Failure::CLUSTER_DENIED); nodes.len()]
    }

    async fn delete_nodes(&self, names: Vec<String>) -> Vec<Outcome<()>> {
        vec![deny(Failure::CLUSTER_DENIED); names.len()]
    }
}
