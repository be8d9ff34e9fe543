//! Tracks the plugin that a Provider asks for. Fetches run in the background, so no reconcile waits for one.

use std::sync::Arc;

use cloudplug_api::{INSTALLED_ANNOTATION, PluginSource, RevisionSpec};
use cloudplug_supply::Package;
use kube::ResourceExt;

use super::attempt::Attempt;
use super::origin::{Origin, VerifiedPackages};
use crate::context::Context;
use crate::references::secret_names;
use crate::runtime::{Rejection, RejectionReason};
use crate::watch::{NotSynced, Object, Referenced};

/// A plugin that has passed the host's checks of its origin, and the settings that go with it.
#[derive(Clone)]
pub(super) struct Bundle {
    pub package: Package,
    pub revision: RevisionSpec,
}

/// A new signature does not make a new revision.
impl PartialEq for Bundle {
    fn eq(&self, other: &Self) -> bool {
        self.package.sha256() == other.package.sha256() && self.revision == other.revision
    }
}

#[derive(Default)]
pub(super) struct Source(Option<TrackedOrigin>);

struct TrackedOrigin {
    origin: Origin,
    fetching: Attempt<Package>,
    latest: Option<Package>,
}

impl Source {
    /// None until the first fetch has ended. `finished` says when to ask again.
    pub fn poll(
        &mut self,
        wanted: &PluginSource,
        context: &Arc<Context>,
        serving: Option<Package>,
        finished: impl FnOnce() + Send + 'static,
    ) -> Result<Option<Package>, Rejection> {
        let Some(origin) = Origin::of(wanted, context).inspect_err(|_| self.0 = None)? else {
            return Ok(None);
        };
        self.0.take_if(|tracked| tracked.origin != origin);
        let TrackedOrigin { origin, fetching, latest } = self.0.get_or_insert_with(|| TrackedOrigin {
            fetching: origin.interval().map_or_else(Attempt::new, Attempt::every),
            origin,
            latest: None,
        });
        let work =
            || origin.clone().fetch(context.clone(), VerifiedPackages { previous: latest.clone(), serving });
        if let Some(package) = fetching.poll(work, finished) {
            *latest = Some(package);
        }
        match &fetching.rejection {
            // A new Secret or config must not have to wait for a registry whose plugin is here already.
            Some(why) if latest.is_none() || why.reason != RejectionReason::RegistryUnavailable => {
                Err(why.clone())
            }
            _ => Ok(latest.clone()),
        }
    }

    /// When `plugin install` wrote the ConfigMap that `poll` last looked at.
    pub fn install_stamp(&self) -> Option<String> {
        let Origin::ConfigMap(head) = &self.0.as_ref()?.origin else { return None };
        head.annotations().get(INSTALLED_ANNOTATION).cloned()
    }

    /// Why the plugin that `poll` gave may not be the latest.
    pub fn outage(&self) -> Option<Rejection> {
        self.0.as_ref()?.fetching.rejection.clone()
    }
}

/// Changes whenever a Secret or ConfigMap that the plugin uses does.
pub(super) fn inputs_version(
    revision: &RevisionSpec,
    context: &Context,
) -> Result<Vec<Option<String>>, NotSynced> {
    fn version<K: Object>(objects: &Referenced<K>, name: &str) -> Result<Option<String>, NotSynced> {
        Ok(objects.get(name)?.and_then(|object| object.resource_version()))
    }
    let secrets = secret_names(revision).map(|name| version(&context.secrets, name));
    secrets
        .chain(revision.cluster.config_maps.iter().map(|name| version(&context.config_maps, name)))
        .collect()
}
