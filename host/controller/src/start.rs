//! Starts the watches and the controllers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_fleet::Fleet;
use cloudplug_supply::Keys;
use futures::channel::mpsc::UnboundedReceiver;
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::api::ListParams;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::api::{KEPT_LABEL, NodeClaim, NodeClass, NodeGroup, PART_LABEL, Provider};
use crate::context::Context;
use crate::error::{Error, explain, status_code};
use crate::journal::StatusJournal;
use crate::nodes::Nodes;
use crate::provider::Deployments;
use crate::queue::Queue;
use crate::router::Router;
use crate::watch::{Namespaced, Object, mirror};
use crate::{Runtime, node_claim, node_class, node_group, provider};

/// Gathers a burst of changes, such as many Nodes joining, into one status update.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// A swap waits for this twice, and Providers see no bursts.
const PROVIDER_DEBOUNCE: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Options {
    /// The only namespace whose ConfigMaps and Secrets are read.
    pub namespace: String,
    /// Where a Provider's `plugin.file` is looked up.
    pub plugin_dir: Option<PathBuf>,
    /// If there are any, no plugin runs unless one of them has signed it.
    pub keys: Keys,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the {0} CRD is not installed; run: cloudplug crds | kubectl apply --server-side -f -")]
    MissingCrd(String),
    #[error("cannot read {what}: {cause}; check the kubeconfig and the host's RBAC")]
    Unreadable { what: String, cause: String },
}

/// The running controllers. Dropping it stops them.
pub struct Controller {
    fleet: Arc<Fleet>,
    tasks: JoinSet<()>,
}

enum Role {
    Leader,
    Standby { prepared: CancellationToken },
}

impl Controller {
    /// Returns once every watch has its first listing.
    pub async fn start(
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: Options,
    ) -> Result<Self, StartError> {
        Self::start_as(Role::Leader, client, runtime, options).await
    }

    /// Only compiles plugins, and cancels `prepared` when it has those that a new leader starts with.
    /// To lead, drop it and [`Controller::start`] another, so that nothing older than the election is believed.
    pub async fn stand_by(
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: Options,
        prepared: CancellationToken,
    ) -> Result<Self, StartError> {
        Self::start_as(Role::Standby { prepared }, client, runtime, options).await
    }

    async fn start_as(
        role: Role,
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: Options,
    ) -> Result<Self, StartError> {
        let Options { namespace, plugin_dir, keys } = options;
        let provider_api = readable(Api::<Provider>::all(client.clone())).await?;
        let group_api = readable(Api::<NodeGroup>::all(client.clone())).await?;
        let class_api = readable(Api::<NodeClass>::all(client.clone())).await?;
        let claim_api = Api::<NodeClaim>::all(client.clone());
        if let Err(error @ StartError::Unreadable { .. }) = readable(claim_api.clone()).await {
            return Err(error);
        }
        let config_map_api = readable(Api::<ConfigMap>::namespaced(client.clone(), &namespace)).await?;
        let secret_api = readable(Api::<Secret>::namespaced(client.clone(), &namespace)).await?;
        let node_api = readable(Api::all(client.clone())).await?;
        let kube_system =
            Api::<Namespace>::all(client.clone()).get("kube-system").await.map_err(|error| {
                StartError::Unreadable { what: "the namespace kube-system".into(), cause: explain(&error) }
            })?;

        let (providers, provider_writer) = reflector::store();
        let (groups, group_writer) = reflector::store();
        let (classes, class_writer) = reflector::store();
        let (claims, claim_writer) = reflector::store();
        let (config_maps, config_map_writer) = reflector::store();
        let (secrets, secret_writer) = reflector::store();
        let (provider_queue, provider_requests) = Queue::new(providers.clone());
        let (group_queue, group_requests) = Queue::new(groups.clone());
        let (class_queue, class_requests) = Queue::new(classes.clone());
        let (claim_queue, claim_requests) = Queue::new(claims.clone());

        let journal = Arc::new(StatusJournal::new(group_api.clone(), providers.clone(), groups.clone()));
        let fleet = Arc::new(Fleet::new(journal.clone()));
        let context = Arc::new(Context {
            recorder: Recorder::new(client.clone(), "cloudplug".into()),
            cluster_id: kube_system.uid().unwrap_or_default(),
            config_maps: Namespaced { store: config_maps, namespace: namespace.clone() },
            secrets: Namespaced { store: secrets, namespace: namespace.clone() },
            nodes: Arc::new(Nodes::new(node_api, fleet.clone(), claim_queue.clone())),
            deployments: Deployments::new(provider_queue.clone()),
            fleet: fleet.clone(),
            client,
            namespace,
            plugin_dir,
            keys,
            runtime,
            journal,
            providers,
            groups: groups.clone(),
            classes: classes.clone(),
            claims: claims.clone(),
        });
        let router = Router {
            context: context.clone(),
            providers: provider_queue,
            groups: group_queue,
            classes: class_queue,
            claims: claim_queue,
        };

        let mut tasks = JoinSet::new();
        let (all, no_parts) =
            (Config::default, Config::default().labels(&format!("!{KEPT_LABEL},!{PART_LABEL}")));
        tasks.spawn(mirror(provider_api, all(), provider_writer, router.to(Router::provider)));
        tasks.spawn(mirror(group_api, all(), group_writer, router.to(Router::group)));
        tasks.spawn(mirror(class_api, all(), class_writer, router.to(Router::class)));
        tasks.spawn(mirror(claim_api, all(), claim_writer, router.to(Router::claim)));
        tasks.spawn(mirror(config_map_api, no_parts, config_map_writer, router.to(Router::dependency)));
        tasks.spawn(mirror(secret_api, all(), secret_writer, router.to(Router::dependency)));
        tasks.spawn(context.nodes.clone().watch());
        tasks.spawn(router.follow(fleet.changes()));

        let _ = tokio::join!(
            context.providers.wait_until_ready(),
            context.config_maps.store.wait_until_ready(),
            context.secrets.store.wait_until_ready(),
            context.nodes.until_listed(),
            groups.wait_until_ready(),
            classes.wait_until_ready(),
            claims.wait_until_ready(),
        );
        if let Role::Standby { prepared } = role {
            tasks.spawn(provider::stand_by(provider_requests, context, prepared));
            return Ok(Self { fleet, tasks });
        }
        context.journal.index(None);
        tasks.spawn(reconcile_each(
            provider_requests,
            context.providers.clone(),
            context.clone(),
            PROVIDER_DEBOUNCE,
            provider::reconcile,
        ));
        tasks.spawn(reconcile_each(
            class_requests,
            classes,
            context.clone(),
            DEBOUNCE,
            node_class::reconcile,
        ));
        tasks.spawn(reconcile_each(claim_requests, claims, context.clone(), DEBOUNCE, node_claim::reconcile));
        tasks.spawn(reconcile_each(group_requests, groups, context, DEBOUNCE, node_group::reconcile));
        Ok(Self { fleet, tasks })
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        self.fleet.clone()
    }

    /// Returns if a watch or a controller ends, which none should. Its picture would go stale unnoticed.
    pub async fn broken(&mut self) {
        self.tasks.join_next().await;
    }
}

/// Fails now on what would otherwise be a watch that retries for ever.
async fn readable<K: Object>(api: Api<K>) -> Result<Api<K>, StartError> {
    match api.list_metadata(&ListParams::default().limit(1)).await {
        Ok(_) => Ok(api),
        Err(error) if status_code(&error) == Some(404) => Err(StartError::MissingCrd(K::kind(&()).into())),
        Err(error) => Err(StartError::Unreadable { what: K::plural(&()).into(), cause: explain(&error) }),
    }
}

async fn reconcile_each<K: Object, F>(
    requests: UnboundedReceiver<ObjectRef<K>>,
    store: Store<K>,
    context: Arc<Context>,
    debounce: Duration,
    reconcile: impl FnMut(Arc<K>, Arc<Context>) -> F + Send + 'static,
) where
    F: Future<Output = Result<Action, Error>> + Send + 'static,
{
    let retry = |object: Arc<K>, error: &Error, _| {
        warn!(kind = %K::kind(&()), name = object.name_any(), %error, "will try again");
        Action::requeue(RETRY)
    };
    controller::Controller::for_stream(stream::pending(), store)
        .with_config(controller::Config::default().debounce(debounce).concurrency(32))
        .reconcile_on(requests)
        .run(reconcile, retry, context)
        .count()
        .map(drop)
        .await;
}
