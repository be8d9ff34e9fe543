//! Checks the lifecycle of two single machines: one launched normally, and one whose first response is lost.

use std::time::Duration;

use cloudplug_model::{
    EarlierCreate, FailureKind, Launch, Machine, MachineState, Outcome, OwnedMachine, Placement, Progress,
};
use tracing::info;

use super::cleanup::ResourceKind;
use super::context::{CheckResult, ended, kind_of};
use super::rules::{
    EXACT_CHANGES, LISTED_AS_MADE, NO_RETRIES, OWNERSHIP, REFUSALS, REPEATABLE_WRITES, STABLE_IDS, WORKS,
    WRITES_IN_DOUBT,
};
use super::settle::Creation;
use super::writes::WriteCheck;
use super::{faults, reads};
use crate::call::PluginCall;
use crate::client::PluginClient;
use crate::http::FaultPlan;

/// Four pebibytes.
const IMPOSSIBLE_DISK_GIB: u32 = 4 << 20;

pub(super) async fn lifecycle(
    check: &WriteCheck<'_>,
    placement: &Placement,
    settle: Duration,
) -> CheckResult {
    let (context, workbench) = (check.context, check.context.workbench);
    let launch = |suffix| {
        context.set_up(workbench.with_user_data(workbench.launch(workbench.key(suffix), placement.clone())))
    };
    let (first, second) = (launch("a")?, launch("b")?);

    // In case a write goes unrecognised, the trials' key is on record before they begin.
    check.tracker.expect(ResourceKind::Machine, &first.key, &first.name);
    faults::try_write(context, &check.owner, &PluginCall::CreateMachine(first.clone()), None).await?;
    let creation = |key| Creation { check, kind: ResourceKind::Machine, key, settle };
    let made = buy(&creation(&first.key), first.clone()).await?;
    lose_answer(check, &second).await;
    creation(&second.key).wait_until_listed(None).await?;
    let other =
        buy(&creation(&second.key), Launch { earlier: EarlierCreate::InDoubt, ..second.clone() }).await?;

    info!("waiting for two machines to run");
    running(check, &first, &made).await?;
    running(check, &second, &other).await?;
    repeat(check, &first, &made).await?;
    refuse_disk(check, Launch { disk_gib: Some(IMPOSSIBLE_DISK_GIB), ..launch("c")? }).await;
    is_no_group(check, &first, &made).await?;
    let _ = reads::machines(context, &check.client, &check.owner).await;
    check_other_owner(check, &made).await?;

    info!("deleting one");
    faults::try_write(context, &check.owner, &PluginCall::DeleteMachine(made.id.clone()), None).await?;
    let (client, id) = (&check.client, &*made.id);
    let get = async || client.get_machine(id).await.map(drop);
    let delete = async || check.watch(PluginCall::DeleteMachine(id.into()), client.delete_machine(id)).await;
    check.delete((ResourceKind::Machine, id), delete, get).await?;
    let is_left = is_unharmed(check, &other).await?;
    context.require(EXACT_CHANGES, is_left, || format!("delete-machine {id} also took {}", other.id))
}

async fn create(
    check: &WriteCheck<'_>,
    client: &PluginClient,
    launch: &Launch,
) -> Outcome<(Machine, Progress)> {
    let outcome = check
        .tracker
        .track_create(ResourceKind::Machine, &launch.key, &launch.name, client.create_machine(launch))
        .await;
    outcome.inspect(|(machine, _)| {
        check.tracker.claim(ResourceKind::Machine, &launch.key, &machine.id, false);
    })
}

/// Calls again after each operation, once the machine is listed, as the host does.
async fn buy(creation: &Creation<'_>, mut launch: Launch) -> CheckResult<Machine> {
    let check = creation.check;
    let (context, mut budget) = (check.context, check.context.retry_budget());
    let mut earlier: Option<Machine> = None;
    loop {
        let attempt = async |is_in_doubt| {
            let mut launch = launch.clone();
            if is_in_doubt && launch.earlier == EarlierCreate::None {
                launch.earlier = EarlierCreate::InDoubt;
            }
            check
                .watch(PluginCall::CreateMachine(launch.clone()), create(check, &check.client, &launch))
                .await
        };
        let outcome = creation.retry(attempt).await?;
        let (machine, progress) = context.expect("create-machine", outcome)?;
        let is_new = check.tracker.claim(ResourceKind::Machine, &launch.key, &machine.id, false);
        context.require(OWNERSHIP, is_new, || {
            format!("create-machine answered with {}, which was there before", machine.id)
        })?;
        if let Some(earlier) = &earlier {
            is_the_same(check, earlier, &machine)?;
        }
        if progress == Progress::Done {
            return Ok(machine);
        }
        check.follow(&check.client, "create-machine", progress).await?;
        context.require(WORKS, budget.wait().await, || "create-machine never answered done".into())?;
        creation.wait_until_listed(Some(&machine.id)).await?;
        launch.earlier = EarlierCreate::Made(machine.id.clone());
        earlier = Some(machine);
    }
}

fn is_the_same(check: &WriteCheck<'_>, first: &Machine, again: &Machine) -> CheckResult {
    check.context.require(REPEATABLE_WRITES, again.id == first.id, || {
        format!("create-machine answered with {}, and for the same key with {}", first.id, again.id)
    })
}

async fn lose_answer(check: &WriteCheck<'_>, launch: &Launch) {
    let (context, client) = (check.context, &check.client);
    // Whatever the plugin makes of it, the write is sent.
    let (outcome, seen) = client.injector.under(FaultPlan::LoseAnswer, create(check, client, launch)).await;
    if !seen.spoiled.is_empty() {
        if outcome.is_err() {
            check.tracker.doubt(&launch.key);
        }
        let is_honest = matches!(kind_of(&outcome), None | Some(FailureKind::Transient));
        context.verify(WRITES_IN_DOUBT, is_honest, || {
            format!("when its write's answer was lost, create-machine {}", ended(&outcome))
        });
        context.verify(NO_RETRIES, !seen.retried, || {
            "when its write's answer was lost, create-machine sent it again".into()
        });
    }
}

async fn list(check: &WriteCheck<'_>, client: &PluginClient) -> CheckResult<Vec<OwnedMachine>> {
    let listed = check.context.read("list-machines", async || client.list_machines().await).await?;
    for OwnedMachine { key, machine, .. } in &listed {
        check.tracker.claim(ResourceKind::Machine, key.as_deref().unwrap_or_default(), &machine.id, true);
    }
    Ok(listed)
}

/// The one machine that is listed for the launch, if there is one yet.
async fn find(check: &WriteCheck<'_>, launch: &Launch, made: &Machine) -> CheckResult<Option<OwnedMachine>> {
    let mut listed = list(check, &check.client).await?;
    listed.retain(|owned| owned.key.as_ref() == Some(&launch.key) || owned.machine.id == made.id);
    check.context.require(REPEATABLE_WRITES, listed.len() <= 1, || {
        format!("one key has made {}", Vec::from_iter(listed.iter().map(|it| &*it.machine.id)).join(" and "))
    })?;
    Ok(listed.pop())
}

async fn running(check: &WriteCheck<'_>, launch: &Launch, made: &Machine) -> CheckResult {
    let (context, id) = (check.context, &made.id);
    let listed = context.until(async || find(check, launch, made).await).await?;
    let OwnedMachine { machine, key, placement, .. } = listed
        .ok_or_else(|| context.violation(LISTED_AS_MADE, format!("list-machines never showed {id}")))?;
    context.require(STABLE_IDS, machine.id == *id, || {
        format!("create-machine called it {id}, and the listing {}", machine.id)
    })?;
    context.require(LISTED_AS_MADE, key.as_ref() == Some(&launch.key), || {
        format!(
            "{id} was made with the key {}, and is listed with {}",
            launch.key,
            key.as_deref().unwrap_or("none")
        )
    })?;
    let wanted = &launch.placement;
    let zone = wanted.zone.as_ref().and(placement.zone.clone());
    context.verify(LISTED_AS_MADE, Placement { zone, ..placement.clone() } == *wanted, || {
        format!("{id} was made as {wanted}, and is listed as {placement}")
    });

    let is_up = async || match find(check, launch, made).await?.map(|owned| owned.machine) {
        Some(Machine { state: MachineState::Failed(failure), .. }) => {
            context.expect(format!("the machine {id}"), Err(failure))
        }
        found => Ok(found.filter(|it| it.state == MachineState::Running && it.provider_id.is_some())),
    };
    let up = context.until(is_up).await?;
    let up =
        up.ok_or_else(|| context.violation(WORKS, format!("{id} was never running with a provider ID")))?;
    reads::same_machines(context, std::slice::from_ref(made), &[up])
}

/// As after a restart of the host, which empties the memo.
async fn repeat(check: &WriteCheck<'_>, launch: &Launch, made: &Machine) -> CheckResult {
    let (context, restarted) = (check.context, check.context.client(&check.owner)?);
    let outcome = context.retry_budget().retry(async || create(check, &restarted, launch).await).await;
    context.verify(REPEATABLE_WRITES, outcome.is_ok(), || {
        format!("repeated, create-machine {}", ended(&outcome))
    });
    if let Ok((again, _)) = outcome {
        is_the_same(check, made, &again)?;
    }
    find(check, launch, made).await.map(drop)
}

async fn refuse_disk(check: &WriteCheck<'_>, launch: Launch) {
    let context = check.context;
    let outcome =
        context.retry_budget().for_a_read().retry(async || create(check, &check.client, &launch).await).await;
    context.verify(REFUSALS, kind_of(&outcome) == Some(FailureKind::Invalid), || {
        format!("asked for a disk of {IMPOSSIBLE_DISK_GIB} GiB, create-machine {}", ended(&outcome))
    });
}

async fn is_no_group(check: &WriteCheck<'_>, launch: &Launch, made: &Machine) -> CheckResult {
    if check.client.cloud.capabilities().groups {
        let groups = check.context.read("list-groups", async || check.client.list_groups().await).await?;
        let is_it = |name: &str| name.contains(&launch.key) || made.id.split('/').any(|part| part == name);
        for group in groups.iter().filter(|group| !check.tracker.is_protected(&group.id)) {
            check.context.verify(LISTED_AS_MADE, !is_it(&group.name) && !is_it(&group.id), || {
                format!("the machine {} is also listed as the group {}", made.id, group.name)
            });
        }
    }
    Ok(())
}

async fn check_other_owner(check: &WriteCheck<'_>, made: &Machine) -> CheckResult {
    let (context, id) = (check.context, &made.id);
    let is_hidden = list(check, &check.other_owner).await?.iter().all(|owned| owned.machine.id != *id);
    context.verify(OWNERSHIP, is_hidden, || format!("under another owner, list-machines shows {id}"));
    let outcome = check.other_owner.delete_machine(id).await;
    check.expect_refusal(&format!("delete-machine {id}"), &outcome, is_unharmed(check, made).await?)
}

async fn is_unharmed(check: &WriteCheck<'_>, made: &Machine) -> CheckResult<bool> {
    let listed = list(check, &check.client).await?;
    Ok(listed.iter().any(|it| it.machine.id == made.id && it.machine.state != MachineState::Deleting))
}
