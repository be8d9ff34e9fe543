//! All that a standby does for Providers: it compiles their plugins, so that it can take over quickly.

use std::collections::HashMap;
use std::sync::Arc;

use cloudplug_api::Provider;
use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::source::Source;
use super::{POLL, bare_digest, last_good};
use crate::context::Context;

/// `prepared` is cancelled once every last good revision has been compiled, or has failed to.
pub(crate) async fn stand_by(
    requests: UnboundedReceiver<ObjectRef<Provider>>,
    context: Arc<Context>,
    prepared: CancellationToken,
) {
    let (mut requests, mut standbys) = (requests.ready_chunks(1024), HashMap::<_, StandbyProvider>::new());
    loop {
        let (mut before, mut waiting) = (std::mem::take(&mut standbys), false);
        for provider in context.providers.state() {
            let mut standby = before.remove(&provider.uid()).unwrap_or_default();
            standby.advance(&provider, &context);
            waiting |= standby.kept.as_ref().is_some_and(|kept| !kept.has_ended);
            standbys.insert(provider.uid(), standby);
        }
        drop(before);
        if !waiting {
            prepared.cancel();
        }
        let _ = timeout(POLL, requests.next()).await;
    }
}

#[derive(Default)]
struct StandbyProvider {
    kept: Option<Compilation>,
    source: Source,
    wanted: Option<Compilation>,
}

struct Compilation {
    /// The digest of its source, and the one that the component must have.
    digests: (String, Option<String>),
    attempt: Attempt<()>,
    has_ended: bool,
}

impl StandbyProvider {
    /// Failures are left for the leader to report, which meets the same ones.
    fn advance(&mut self, provider: &Provider, context: &Arc<Context>) {
        let wake = || {
            let (queue, name) = (context.queues.rollouts.clone(), provider.name_any());
            move || queue.add(&name)
        };
        match provider.status.as_ref().and_then(|status| status.last_good.as_ref()) {
            None => self.kept = None,
            Some(last_good) => {
                let work = || {
                    let (context, last_good) = (context.clone(), last_good.clone());
                    async move {
                        let bundle = last_good::fetch(context.clone(), last_good).await?;
                        context.runtime.compile(bundle.package.bytes().clone(), None).await
                    }
                };
                Compilation::of(&mut self.kept, (last_good.kept.source_sha256.clone(), None))
                    .poll(work, wake());
            }
        }
        if let Ok(Some(package)) = self.source.poll(&provider.spec.plugin, context, None, wake()) {
            let pin = provider.spec.plugin.sha256.as_deref().map(bare_digest);
            let (runtime, digests) = (context.runtime.clone(), (package.sha256().to_owned(), pin.clone()));
            let work = || async move { runtime.compile(package.bytes().clone(), pin).await };
            Compilation::of(&mut self.wanted, digests).poll(work, wake());
        }
    }
}

impl Compilation {
    fn of(slot: &mut Option<Self>, digests: (String, Option<String>)) -> &mut Self {
        slot.take_if(|other| other.digests != digests);
        slot.get_or_insert_with(|| Self { digests, attempt: Attempt::new(), has_ended: false })
    }

    fn poll<F>(&mut self, work: impl FnOnce() -> F, finished: impl FnOnce() + Send + 'static)
    where
        F: Future<Output = Result<(), crate::runtime::Rejection>> + Send + 'static,
    {
        self.has_ended |= self.attempt.poll(work, finished).is_some() || self.attempt.rejection.is_some();
    }
}
