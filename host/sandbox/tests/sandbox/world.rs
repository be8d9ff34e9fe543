//! A cloud and a cluster in memory. The URL of a request says how it is answered.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use cloudplug_model::{
    Access, Caller, Cluster, ClusterNode, Failure, FailureKind, Http, HttpRequest, HttpResponse, Outcome,
    Pairs, PauseGate, WriteOutcome,
};
use parking_lot::Mutex;
use tokio::time::sleep;

pub const EXPOSED: &str = "an-exposed-secret";
pub const ECHOED: &str = "a-secret-in-a-response";

tokio::task_local! {
    /// Egress finds its write fence in the task that sends.
    pub static FENCE: u32;
}

#[derive(Default)]
pub struct FakeServices {
    pub requests: Mutex<Vec<(String, Access)>>,
    pub most_at_once: AtomicUsize,
    pub node_writes: AtomicUsize,
    pub pause: PauseGate,
    under_way: AtomicUsize,
}

fn deny<T>(code: &str) -> Outcome<T> {
    Err(Failure::new(FailureKind::Invalid, code, "add this grant"))
}

#[async_trait]
impl Http for FakeServices {
    /// The first part of the URL is a word, and the second its number: seconds, MiB or a place in line.
    async fn send(&self, request: HttpRequest, caller: &dyn Caller) -> Outcome<HttpResponse> {
        let mut parts = request.url.trim_start_matches("http://cloud/").split('/');
        let (how, number) = (parts.next().unwrap(), parts.next().map_or(0, |number| number.parse().unwrap()));
        if how == "denied" || (caller.access() == Access::Read && request.method != "GET") {
            return deny(Failure::EGRESS_DENIED);
        }
        if how == "no-key" {
            return Err(Failure::new(
                FailureKind::Unauthorized,
                Failure::CREDENTIAL_MISSING,
                "add the Secret",
            ));
        }
        let is_write = request.method != "GET";
        if is_write {
            self.pause.check()?;
            caller.write_began();
        }
        self.requests.lock().push((request.method, caller.access()));
        self.most_at_once.fetch_max(self.under_way.fetch_add(1, SeqCst) + 1, SeqCst);
        let mut body = request.url.clone().into_bytes();
        match how {
            "slow" => sleep(Duration::from_secs(number)).await,
            "paced" => {
                caller.paced(Duration::from_secs(number));
                sleep(Duration::from_secs(number)).await;
            }
            "paced-then-slow" => {
                caller.paced(Duration::from_secs(number));
                sleep(Duration::from_secs(number + 61)).await;
            }
            "reversed" => sleep(Duration::from_millis(1000 - number)).await,
            "big" => body.extend_from_slice(&vec![0; (number as usize) << 20]),
            "mirror" => body = format!("{:?} and {} bytes", request.headers, request.body.len()).into(),
            "task-local" => body = format!("{:?}", FENCE.try_get().ok()).into(),
            "echo" => body = ECHOED.into(),
            "then-paused" => self.pause.set_paused(true),
            _ => {}
        }
        if is_write {
            caller.write_ended(match how {
                "refused" => WriteOutcome::Refused,
                "unknown" => WriteOutcome::Unknown,
                _ => WriteOutcome::Accepted,
            });
        }
        self.under_way.fetch_sub(1, SeqCst);
        Ok(HttpResponse { status: 200, headers: Vec::new(), body })
    }

    fn exposed_secret(&self, key: &str) -> Option<String> {
        (key == "exposed").then(|| EXPOSED.into())
    }
}

#[async_trait]
impl Cluster for FakeServices {
    async fn list_nodes(&self, _: &str) -> Outcome<Vec<ClusterNode>> {
        Ok(vec![ClusterNode::default()])
    }

    async fn get_node(&self, _: &str) -> Outcome<String> {
        Ok("{}".into())
    }

    async fn config_map(&self, _: &str) -> Outcome<Pairs> {
        deny(Failure::CLUSTER_DENIED)
    }

    async fn create_nodes(&self, nodes: Vec<String>) -> Vec<Outcome<()>> {
        let write = |_| self.pause.check().map(|()| _ = self.node_writes.fetch_add(1, SeqCst));
        nodes.iter().map(write).collect()
    }

    async fn delete_nodes(&self, names: Vec<String>) -> Vec<Outcome<()>> {
        self.create_nodes(names).await
    }
}
