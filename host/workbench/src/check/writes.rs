//! What the rules that write have in common: an owner of their own, and a record of all that they make.

use std::time::Duration;

use cloudplug_model::{FailureKind, Launch, Outcome, Placement, Progress};
use tracing::info;

use super::cleanup::{CleanupTracker, ResourceKind};
use super::context::{CheckContext, CheckResult, ended, failed, kind_of};
use super::rules::{EXACT_CHANGES, GONE_AFTER_DELETE, OWNERSHIP, SECRET_USER_DATA, STALE_WRITES, WORKS};
use super::{faults, groups, machines, rehearsal, resizing};
use crate::Error;
use crate::call::{PartialPlacement, PluginCall, cheapest};
use crate::client::PluginClient;
use crate::error::clean;

pub(super) struct WriteCheck<'a> {
    pub context: &'a CheckContext<'a>,
    pub owner: String,
    pub client: PluginClient,
    /// An owner that makes nothing.
    pub other_owner: PluginClient,
    pub tracker: CleanupTracker,
}

impl<'a> WriteCheck<'a> {
    pub fn new(context: &'a CheckContext<'a>) -> Result<Self, Error> {
        let (workbench, owner) = (context.workbench, context.workbench.key("o"));
        if context.options.write && workbench.plugin.capabilities().machines {
            workbench.with_user_data(Launch::default())?;
        }
        if context.options.spare_group.is_some() && !workbench.plugin.capabilities().groups {
            return Err(Error::usage("the plugin has no groups; leave --spare-group out"));
        }
        let client = |owner: &str| {
            workbench
                .client(owner)
                .map(|client| PluginClient { stop: Some(context.options.stop.clone()), ..client })
        };
        Ok(Self {
            context,
            client: client(&owner)?,
            other_owner: client(&workbench.key("s"))?,
            tracker: CleanupTracker::new(&owner),
            owner,
        })
    }

    pub async fn run(&self, settle: Duration) {
        let _ = self.write(settle).await;
        // It must work after a stop too.
        let client = PluginClient {
            cloud: self.client.cloud.clone(),
            injector: self.client.injector.clone(),
            stop: None,
        };
        self.tracker.clean_up(self.context, &client, settle).await;
    }

    async fn write(&self, settle: Duration) -> CheckResult {
        let (context, capabilities) = (self.context, self.client.cloud.capabilities());
        let makes_groups = capabilities.groups && capabilities.group_admin;
        if capabilities.groups {
            // That a single machine was deleted exactly says nothing of groups.
            for rule in [EXACT_CHANGES, STALE_WRITES] {
                context.untried(rule, "no group was resized and had a member removed");
            }
        }
        if let Some(name) = &context.options.spare_group {
            let _ = resizing::on_spare_group(self, name).await;
        } else if capabilities.groups && !makes_groups {
            let _ = rehearsal::rehearse(context).await;
        }
        if !capabilities.machines && !makes_groups {
            return Ok(());
        }
        self.note_what_exists().await?;
        let (instance_type, zone) = (context.options.instance_type.clone(), context.options.zone.clone());
        let args = PartialPlacement { instance_type, zone, capacity_type: None };
        let placement: Placement =
            context.set_up(cheapest(&self.client, &context.workbench.parameters(), args).await)?;
        info!("buying {}, as the owner {}", clean(&placement), self.owner);
        if capabilities.machines {
            let _ = machines::lifecycle(self, &placement, settle).await;
        }
        if makes_groups {
            groups::lifecycle(self, &placement, settle).await?;
        }
        Ok(())
    }

    /// Records what exists before the check. None of it is ever deleted, whatever the plugin says later.
    async fn note_what_exists(&self) -> CheckResult {
        let (context, capabilities) = (self.context, self.client.cloud.capabilities());
        for client in [&context.client(&context.workbench.owner)?, &self.client] {
            if capabilities.machines {
                let listed = context.read("list-machines", async || client.list_machines().await).await?;
                self.tracker.protect(listed.into_iter().map(|owned| owned.machine.id));
            }
            if capabilities.groups {
                let listed = context.read("list-groups", async || client.list_groups().await).await?;
                self.tracker.protect(listed.into_iter().map(|group| group.id));
            }
        }
        Ok(())
    }

    /// Makes a write as the check's own owner, and tries faults on what it sends after the cloud has accepted it.
    pub async fn watch<T>(&self, call: PluginCall, write: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        faults::watch_write(self.context, (&self.owner, &self.client), call, write).await
    }

    /// Polls an operation to its end. A poll that fails leaves it to a listing, as the host does.
    pub async fn follow(&self, client: &PluginClient, call: &str, mut progress: Progress) -> CheckResult {
        let (context, mut budget) = (self.context, self.context.retry_budget());
        loop {
            let token = match progress {
                Progress::Done => return Ok(()),
                Progress::Failed(failure) => {
                    return context.expect(format!("the operation of {call}"), Err(failure));
                }
                Progress::Pending(operation) => operation.token,
            };
            if context.workbench.manifest.class.user_data.is_some() {
                let is_secret = !context.workbench.transport.is_revealing(&token);
                context.verify(SECRET_USER_DATA, is_secret, || {
                    format!("the token of {call} holds a Secret's value")
                });
            }
            context.require(WORKS, budget.wait().await, || {
                format!("the operation of {call} did not end in time")
            })?;
            progress = match budget.retry(async || client.poll(&token).await).await {
                Ok(progress) => progress,
                Err(failure) => {
                    context.note(format!("a poll after {call} {}", failed(&failure)));
                    return Ok(());
                }
            };
        }
    }

    /// The deletion must be refused, and leave the thing as it was.
    pub fn expect_refusal(&self, call: &str, outcome: &Outcome<Progress>, is_unharmed: bool) -> CheckResult {
        let is_refused = matches!(outcome, Err(_) | Ok(Progress::Failed(_)));
        self.context.require(OWNERSHIP, is_refused && is_unharmed, || {
            let harm = if is_unharmed { "" } else { ", and it is gone or going" };
            format!("under another owner, {call} {}{harm}", ended(outcome))
        })
    }

    /// Repeats the deletion until it is not-found, as the host does, and then looks whether that is true.
    pub async fn delete(
        &self,
        (resource_kind, id): (ResourceKind, &str),
        delete: impl AsyncFn() -> Outcome<Progress>,
        get: impl AsyncFn() -> Outcome<()>,
    ) -> CheckResult {
        let (context, mut budget) = (self.context, self.context.retry_budget());
        let call = format!("delete-{resource_kind} {id}");
        let first = context.expect(&call, budget.retry(&delete).await)?;
        let mut last = Ok(first);
        while last.is_ok() && budget.wait().await {
            last = budget.retry(&delete).await;
        }
        let is_gone = |kind| kind == Some(FailureKind::NotFound);
        context.require(GONE_AFTER_DELETE, is_gone(kind_of(&last)), || {
            format!("when last repeated, {call} {}", ended(&last))
        })?;

        let is_unlisted = async || {
            let listed = context
                .read(format!("list-{resource_kind}s"), async || resource_kind.list(&self.client).await)
                .await?;
            Ok(listed.iter().all(|resource| resource.id != id).then_some(()))
        };
        let unlisted = context.until(is_unlisted).await?;
        context.require(GONE_AFTER_DELETE, unlisted.is_some(), || {
            format!("{call} was not-found, but it is still listed")
        })?;
        let got = budget.retry(get).await;
        context.require(GONE_AFTER_DELETE, is_gone(kind_of(&got)), || {
            format!("after its deletion, get-{resource_kind} {id} {}", ended(&got))
        })
    }
}
