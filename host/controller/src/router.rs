//! Connects each change with the objects that it concerns. None stands for "anything may have changed".

use std::sync::Arc;

use cloudplug_api::{IN_USE_FINALIZER, NodeClaim, NodeClass, NodeGroup, Provider};
use cloudplug_fleet::Change;
use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::context::Context;
use crate::provider::{self, Rollouts};
use crate::queue::Queues;
use crate::references::{self, References};
use crate::watch::Object;
use crate::{metadata, node_claim, node_group};

#[derive(Clone)]
pub(crate) struct Router {
    pub context: Arc<Context>,
    pub rollouts: Arc<Rollouts>,
    pub references: Arc<Mutex<References>>,
}

impl Router {
    pub fn to<K: Object>(&self, route: fn(&Self, Option<&K>)) -> impl Fn(Option<&K>) + use<K> {
        let router = self.clone();
        move |object| {
            if object.is_none() {
                router.context.note_sync();
                router.queues().inventories.add_where(|_| true);
                router.queues().claims.add_where(|_| true);
            }
            route(&router, object)
        }
    }

    fn queues(&self) -> &Queues {
        &self.context.queues
    }

    /// The claims that a change of a Provider, a class or a catalog may move on.
    fn add_unsettled_claims(&self) {
        self.queues().claims.add_where(|claim| !claim.is("Launched") || metadata::is_deleted(claim));
    }

    pub fn provider(&self, provider: Option<&Provider>) {
        let concerned = |name: &str| provider.is_none_or(|provider| provider.name_any() == name);
        self.rollouts.prune();
        provider::announce_all(&self.context);
        self.update_references();
        node_group::forget_if_gone(&self.context, None);
        self.queues().rollouts.add_where(|provider| concerned(&provider.name_any()));
        self.queues().inventories.add_where(|provider| concerned(&provider.name_any()));
        self.add_unsettled_claims();
        self.queues().groups.add_where(|group| concerned(&group.spec.provider));
        self.queues().classes.add_where(|class| concerned(&class.spec.provider));
    }

    pub fn class(&self, class: Option<&NodeClass>) {
        self.update_references();
        self.queues()
            .inventories
            .add_where(|provider| class.is_none_or(|class| class.spec.provider == provider.name_any()));
        self.queues()
            .classes
            .add_where(|other| class.is_none_or(|class| class.name_any() == other.name_any()));
        self.queues().groups.add_where(|group| group.spec.template.is_some());
        // Its timeouts and its drift apply to claims that are Ready too.
        self.queues().claims.add_where(|claim| {
            class.is_none_or(|class| {
                !class.spec.serves.is_empty() || claim.spec.node_class_ref.name == class.name_any()
            }) || node_claim::is_foreign(claim)
        });
    }

    pub fn claim(&self, claim: Option<&NodeClaim>) {
        let Some(claim) = claim else { return self.queues().classes.add_where(|_| true) };
        self.queues().claims.add(&claim.name_any());
        // Its class and its Provider may have to gain or lose their finalizers.
        let is_gone = self.context.claims.get(&ObjectRef::from_obj(claim)).is_none();
        let class = node_claim::class_of(&self.context, claim).and_then(Result::ok);
        if is_gone || claim.status.is_none() {
            node_claim::provider_of(&self.context, claim)
                .iter()
                .for_each(|name| self.queues().inventories.add(name));
        }
        if let Some(class) =
            class.filter(|class| is_gone || !metadata::has_finalizer(&**class, IN_USE_FINALIZER))
        {
            self.queues().classes.add(&class.name_any());
        }
    }

    pub fn group(&self, group: Option<&NodeGroup>) {
        self.context.journal.index(group);
        node_group::forget_if_gone(&self.context, group.map(|group| group.spec.key()));
        let Some(key) = group.map(|group| group.spec.key()) else {
            self.queues().rollouts.add_where(|_| true);
            return self.queues().groups.add_where(|_| true);
        };
        let names = self.context.journal.names(&key);
        self.queues().inventories.add(&key.provider);
        if names.is_empty() {
            self.queues().provider_statuses.add(&key.provider);
        }
        names.iter().for_each(|name| self.queues().groups.add(name));
    }

    /// Follows the Secrets and ConfigMaps that are in use, by name.
    pub async fn follow_references(self, mut changes: UnboundedReceiver<String>) {
        while let Some(name) = changes.next().await {
            self.reference(&name);
        }
    }

    /// The new references exist before the old ones go, so what is still in use is not listed again.
    fn update_references(&self) {
        let mut references = self.references.lock();
        *references = References::of_cluster(&self.context);
    }

    fn reference(&self, name: &str) {
        self.queues().rollouts.add_where(|provider| references::mentions(provider, name));
        let is_user_data =
            |class: &NodeClass| class.spec.user_data.as_ref().is_some_and(|it| it.secret == name);
        if !self.context.classes.state_filter(is_user_data).is_empty() {
            self.queues().groups.add_where(|group| group.spec.template.is_some());
            self.queues().classes.add_where(is_user_data);
            self.queues().claims.add_where(|_| true);
        }
    }

    pub async fn follow(self, mut changes: broadcast::Receiver<Change>) {
        loop {
            match changes.recv().await {
                Ok(Change::Provider(name)) => {
                    self.queues().rollouts.add(&name);
                    self.queues().inventories.add(&name);
                    self.queues().groups.add_where(|group| group.spec.provider == name);
                    self.queues().claims.add_where(|_| true);
                }
                Ok(Change::Catalog(name)) => {
                    self.queues().provider_statuses.add(&name);
                    self.queues().classes.add_where(|class| class.spec.provider == name);
                    self.queues().groups.add_where(|group| group.spec.provider == name);
                    self.queues().claims.add_where(|claim| claim.hourly_cost().is_none());
                    self.add_unsettled_claims();
                }
                Ok(Change::Notices(name)) => self.queues().provider_statuses.add(&name),
                Ok(Change::Machines(name)) => self.queues().inventories.add(&name),
                Ok(Change::Group(key)) => {
                    self.context.journal.names(&key).iter().for_each(|name| self.queues().groups.add(name))
                }
                Err(broadcast::error::RecvError::Lagged(_)) => self.to(Self::group)(None),
                Err(broadcast::error::RecvError::Closed) => return,
            }
        }
    }
}
