//! Starts the watches and the controllers.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cloudplug_api::{CATALOG_LABEL, NodeClaim, NodeClass, NodeGroup, Provider};
use cloudplug_fleet::{Drainer, Environment, Fleet, Replacer, Shrinker};
use cloudplug_supply::Keys;
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Secret};
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, ResourceExt};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::context::Context;
use crate::crd::CrdProbe;
use crate::drain::KubeDrainCluster;
use crate::error::{Error, explain};
use crate::journal::StatusJournal;
use crate::nodes::Nodes;
use crate::provider::Rollouts;
use crate::queue::{Queues, ReconcileQueue};
use crate::router::Router;
use crate::runtime::Runtime;
use crate::watch::{Cache, Object, Query, Referenced};
use crate::{
    inventory, meter, node_claim, node_class, node_group, provider, sha256, stray_marks, stray_nodes,
};

/// Gathers a burst of changes, such as many Nodes joining, into one status update.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// For Providers and claims, which see no bursts, and take several reconciles in a row.
const SHORT_DEBOUNCE: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct ControllerOptions {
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
    /// Returns once every watch is synced.
    pub async fn start(
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: ControllerOptions,
    ) -> Result<Self, StartError> {
        Self::start_as(Role::Leader, client, runtime, options).await
    }

    /// Only compiles plugins, and cancels `prepared` when it has those that a new leader starts with.
    /// To lead, drop it and [`Controller::start`] another, so that nothing older than the election is believed.
    pub async fn stand_by(
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: ControllerOptions,
        prepared: CancellationToken,
    ) -> Result<Self, StartError> {
        Self::start_as(Role::Standby { prepared }, client, runtime, options).await
    }

    async fn start_as(
        role: Role,
        client: Client,
        runtime: Arc<dyn Runtime>,
        options: ControllerOptions,
    ) -> Result<Self, StartError> {
        let ControllerOptions { namespace, plugin_dir, keys } = options;
        let (all, ours) = (None, Some(namespace.as_str()));
        readable::<Provider>(&client, all).await?;
        readable::<NodeGroup>(&client, all).await?;
        readable::<NodeClass>(&client, all).await?;
        readable::<NodeClaim>(&client, all).await?;
        readable::<ConfigMap>(&client, ours).await?;
        readable::<Secret>(&client, ours).await?;
        readable::<Node>(&client, all).await?;
        let kube_system =
            Api::<Namespace>::all(client.clone()).get("kube-system").await.map_err(|error| {
                StartError::Unreadable { what: "the namespace kube-system".into(), cause: explain(&error) }
            })?;

        let (providers, provider_writer) = Cache::new(Query::all(&client));
        let (groups, group_writer) = Cache::new(Query::all(&client));
        let (classes, class_writer) = Cache::new(Query::all(&client));
        let (claims, claim_writer) = Cache::new(Query::all(&client));
        let (catalogs, catalog_writer) = Cache::new(Query::new(&client, ours).labels(CATALOG_LABEL));
        let (reference_changed, reference_changes) = unbounded();
        let (provider_queue, provider_requests) = ReconcileQueue::new(Store::clone(&providers));
        let (status_queue, status_requests) = ReconcileQueue::new(Store::clone(&providers));
        let (inventory_queue, inventory_requests) = ReconcileQueue::new(Store::clone(&providers));
        let (group_queue, group_requests) = ReconcileQueue::new(Store::clone(&groups));
        let (class_queue, class_requests) = ReconcileQueue::new(Store::clone(&classes));
        let (claim_queue, claim_requests) = ReconcileQueue::new(Store::clone(&claims));

        let journal =
            StatusJournal::new(Api::all(client.clone()), Store::clone(&providers), Store::clone(&groups));
        let journal = Arc::new(journal);
        let cluster_id = kube_system.uid().unwrap_or_default();
        let environment = Environment::of_cluster(&format!("{:.8}", sha256(&cluster_id)));
        let fleet = Arc::new(Fleet::new(journal.clone(), environment));
        let recorder = Recorder::new(client.clone(), "cloudplug".into());
        let nodes = Arc::new(Nodes::new(Api::all(client.clone()), fleet.clone(), claim_queue.clone()));
        let drained =
            KubeDrainCluster { client: client.clone(), recorder: recorder.clone(), nodes: nodes.clone() };
        let drainer = Arc::new(Drainer::new(&fleet, Arc::new(drained)));
        let context = Arc::new(Context {
            shrinker: Shrinker::new(drainer.clone()),
            replacer: Replacer::new(drainer.clone()),
            drainer,
            recorder,
            cluster_id,
            config_maps: Referenced::new(&client, &namespace, reference_changed.clone()),
            secrets: Referenced::new(&client, &namespace, reference_changed),
            nodes,
            queues: Queues {
                rollouts: provider_queue,
                provider_statuses: status_queue,
                inventories: inventory_queue,
                groups: group_queue,
                classes: class_queue,
                claims: claim_queue,
            },
            fleet: fleet.clone(),
            claim_crd: CrdProbe::new::<NodeClaim>(),
            group_crd: CrdProbe::new::<NodeGroup>(),
            client,
            namespace,
            plugin_dir,
            keys,
            runtime,
            journal,
            providers,
            groups,
            classes,
            claims,
            catalogs,
        });
        let rollouts = Arc::new(Rollouts::new(context.clone()));
        let router =
            Router { context: context.clone(), rollouts: rollouts.clone(), references: Arc::default() };

        let mut tasks = JoinSet::new();
        tasks.spawn(provider_writer.run(router.to(Router::provider)));
        tasks.spawn(group_writer.run(router.to(Router::group)));
        tasks.spawn(class_writer.run(router.to(Router::class)));
        tasks.spawn(claim_writer.run(router.to(Router::claim)));
        tasks.spawn(catalog_writer.run(|_| ()));
        tasks.spawn(context.nodes.clone().watch());
        tasks.spawn(router.clone().follow_references(reference_changes));
        tasks.spawn(router.follow(fleet.changes()));

        let Context { providers, groups, classes, claims, catalogs, nodes, .. } = &*context;
        for sync in [&providers.sync, &groups.sync, &classes.sync, &claims.sync, &catalogs.sync, &nodes.sync]
        {
            sync.wait().await;
        }
        context.note_sync();
        if let Role::Standby { prepared } = role {
            tasks.spawn(provider::stand_by(provider_requests, context, prepared));
            return Ok(Self { fleet, tasks });
        }
        context.journal.index(None);
        provider::announce_all(&context);
        provider::remember_machines(&context);
        node_group::remember_all(&context);
        context.drainer.resume();
        tasks.spawn(stray_marks::remove(context.clone()));
        tasks.spawn(stray_nodes::run(context.clone()));
        tasks.spawn(meter::measure_objects(context.clone(), node_claim::provider_of));
        // A debounce restarts with each request, so a stream of new claims would hold up those that have none.
        let (none, short) = (Duration::ZERO, SHORT_DEBOUNCE);
        tasks.spawn(reconcile_each(
            provider_requests,
            providers,
            &rollouts,
            short,
            provider::rollouts::reconcile,
        ));
        tasks.spawn(reconcile_each(status_requests, providers, &rollouts, none, provider::status::reconcile));
        tasks.spawn(reconcile_each(inventory_requests, providers, &context, none, inventory::reconcile));
        tasks.spawn(reconcile_each(class_requests, classes, &context, none, node_class::reconcile));
        tasks.spawn(reconcile_each(claim_requests, claims, &context, short, node_claim::reconcile));
        tasks.spawn(reconcile_each(group_requests, groups, &context, DEBOUNCE, node_group::reconcile));
        Ok(Self { fleet, tasks })
    }

    pub fn fleet(&self) -> Arc<Fleet> {
        self.fleet.clone()
    }

    /// Returns if a watch or a controller ends, which none should. The host must then stop, since its caches
    /// would go stale.
    pub async fn broken(&mut self) {
        self.tasks.join_next().await;
    }
}

/// Checks that the kind can be listed, so that a missing CRD or permission fails the start instead of
/// retrying for ever.
async fn readable<K: Object>(client: &Client, namespace: Option<&str>) -> Result<(), StartError> {
    match Query::<K>::new(client, namespace).probe().await {
        Ok(false) if !K::IS_OPTIONAL => Err(StartError::MissingCrd(K::kind(&()).into())),
        Ok(_) => Ok(()),
        Err(error) => Err(StartError::Unreadable { what: K::plural(&()).into(), cause: explain(&error) }),
    }
}

fn reconcile_each<K: Object, C: Send + Sync + 'static, F, R>(
    requests: UnboundedReceiver<ObjectRef<K>>,
    store: &Store<K>,
    context: &Arc<C>,
    debounce: Duration,
    reconcile: R,
) -> impl Future<Output = ()> + use<K, C, F, R>
where
    R: FnMut(Arc<K>, Arc<C>) -> F + Send + 'static,
    F: Future<Output = Result<Action, Error>> + Send + 'static,
{
    let retry = |object: Arc<K>, error: &Error, _| {
        warn!(kind = %K::kind(&()), name = object.name_any(), %error, "will try again");
        Action::requeue(RETRY)
    };
    controller::Controller::for_stream(stream::pending(), store.clone())
        .with_config(controller::Config::default().debounce(debounce).concurrency(32))
        .reconcile_on(requests)
        .run(reconcile, retry, context.clone())
        .count()
        .map(drop)
}
