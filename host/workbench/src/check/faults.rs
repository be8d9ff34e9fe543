//! Runs a call again and again, each time with one of its requests spoiled.

use std::collections::BTreeSet;
use std::sync::Arc;

use cloudplug_model::{FailureKind, Outcome};
use serde_json::Value;

use super::context::{CheckContext, CheckResult, ended, is_crash, kind_of};
use super::pages::{Pages, Unfinished};
use super::rules::{
    FAILURE_KINDS, NO_CRASHES, NO_RETRIES, NO_SLEEPS, PARTIAL_WRITES, STABLE_IDS, TRUE_NOT_FOUND,
    WHOLE_LISTINGS, WRITES_IN_DOUBT,
};
use crate::call::PluginCall;
use crate::client::PluginClient;
use crate::http::{Exchange, FaultPlan, InjectedFault, Player, TrialRecord};

/// Of one call's requests, this many of the first are spoiled, with its last and two of its later pages.
const FIRST_REQUESTS: usize = 4;
const MAX_SUGGESTED: usize = 3;

/// The cloud is read once. Each trial gets the same answers, but for one.
pub(super) async fn try_read(context: &CheckContext<'_>, owner: &str, call: &PluginCall) -> CheckResult {
    let (whole, exchanges) = watch(context, owner, call).await?;
    let whole = identities(&whole);
    let again = async |spoil| {
        let client = context.client(owner)?;
        Ok(client
            .injector
            .under(FaultPlan::Again(Player::new(exchanges.clone()), spoil), call.run(&client))
            .await)
    };
    if !whole.is_empty() {
        let same = identities(&context.expect(call, again(None).await?.0)?);
        context.require(STABLE_IDS, same == whole, || {
            format!("given the same answers again, {call} lacked {}", missing(&whole, &same))
        })?;
    }

    let has_machines =
        matches!(call, PluginCall::ListGroups | PluginCall::ListMembers(_) | PluginCall::ListMachines);
    let is_listing =
        has_machines || matches!(call, PluginCall::ListInstanceTypes(_) | PluginCall::ListOfferings(_));
    let paging = Pages::of(&exchanges);
    let pages = &paging.later;
    let mut targets = BTreeSet::from_iter(0..exchanges.len().min(FIRST_REQUESTS));
    targets.extend(
        [pages.first().copied(), pages.last().copied(), exchanges.len().checked_sub(1)].into_iter().flatten(),
    );
    if has_machines && !exchanges.is_empty() {
        context.saw_listing(!pages.is_empty());
    }
    for Unfinished { exchange, is_the_listing } in
        paging.unfinished(&whole).into_iter().filter(|_| is_listing)
    {
        let request = context.workbench.transport.name(&exchange.request);
        let seen = format!("{call} did not read the next page that the answer to {request} names");
        if is_the_listing {
            context.violation(WHOLE_LISTINGS, seen);
        } else if has_machines {
            context.note(seen);
        }
    }
    for (at, fault) in trials(context, targets) {
        let (outcome, seen) = again(Some((at, fault))).await?;
        let Some(trial) = judge(context, call, fault, &outcome, &seen) else { continue };
        match &outcome {
            // What was spoiled may have been an extra, such as a price.
            Ok(answer) if is_listing => {
                let lacked = missing(&whole, &identities(answer));
                let lost_a_page = has_machines && pages.contains(&at);
                // An empty list loses nothing, but without its only answer the plugin cannot know that it is empty.
                let guessed = whole.is_empty() && exchanges.len() == 1;
                context.verify(
                    WHOLE_LISTINGS,
                    lacked.is_empty() && !lost_a_page && !guessed,
                    || match lacked.as_str() {
                        "" if guessed => format!("{trial}, though it had no other answer"),
                        "" => format!("{trial}, though that was a later page"),
                        lacked => format!("{trial}, without {lacked}"),
                    },
                );
            }
            Ok(_) => {}
            Err(failure) => {
                if is_listing {
                    context.verify(WHOLE_LISTINGS, true, String::new);
                }
                let fits = match fault {
                    InjectedFault::Throttled => failure.kind == FailureKind::Throttled,
                    InjectedFault::Unauthorized => failure.kind == FailureKind::Unauthorized,
                    InjectedFault::ProxyNotFound => true,
                    _ => matches!(failure.kind, FailureKind::Transient | FailureKind::Throttled),
                };
                context.verify(FAILURE_KINDS, fits, || trial);
            }
        }
    }
    Ok(())
}

/// A read with an empty memo, and all that it sent.
pub(super) async fn watch(
    context: &CheckContext<'_>,
    owner: &str,
    call: &PluginCall,
) -> CheckResult<(Value, Vec<Exchange>)> {
    let client = context.client(owner)?;
    let watched = async || {
        let (outcome, seen) = client.injector.under(FaultPlan::Watch, call.run(&client)).await;
        outcome.map(|answer| (answer, seen.exchanges))
    };
    context.read(call, watched).await
}

/// The reads reach the cloud once, or with `only` those of that sort. No write does.
pub(super) async fn try_write(
    context: &CheckContext<'_>,
    owner: &str,
    call: &PluginCall,
    only: Option<Arc<Player>>,
) -> CheckResult {
    // With no HTTP to spoil, the write would simply happen.
    if context.workbench.manifest.spec.revision.egress.is_empty() {
        return Ok(());
    }
    let run = async |plan| {
        let client = context.client(owner)?;
        Ok(client.injector.under(plan, call.run(&client)).await)
    };
    let (outcome, seen) = run(FaultPlan::SpoilAll(InjectedFault::ProxyNotFound)).await?;
    judge(context, call, InjectedFault::ProxyNotFound, &outcome, &seen);

    let (mut known, mut budget) = (Vec::new(), context.retry_budget().for_a_read());
    for (_, fault) in trials(context, [0]) {
        let (outcome, seen) = loop {
            let plan =
                FaultPlan::SpoilWrites { fault, known: Player::new(known.clone()), only: only.clone() };
            let (outcome, seen) = run(plan).await?;
            let met_a_real_fault = seen.spoiled.is_empty() && !seen.inconclusive;
            match &outcome {
                Err(failure) if met_a_real_fault && budget.wait_if_retryable(failure).await => {}
                _ => break (outcome, seen),
            }
        };
        known.clone_from(&seen.exchanges);
        if seen.spoiled.is_empty() {
            context.note(format!("{call} sent no write to spoil: it {}", ended(&outcome)));
            context.untried(WRITES_IN_DOUBT, "a function sent no write to spoil");
            break;
        }
        let Some(trial) = judge(context, call, fault, &outcome, &seen) else { continue };
        let kind = kind_of(&outcome);
        // To be in doubt is always safe.
        let is_in_doubt = kind == Some(FailureKind::Transient);
        let (rule, fits) = match fault {
            InjectedFault::NoAnswer | InjectedFault::ServerError => (WRITES_IN_DOUBT, is_in_doubt),
            InjectedFault::CutShort => {
                (WRITES_IN_DOUBT, is_in_doubt || outcome.as_ref().is_ok_and(|it| it.get("failure").is_none()))
            }
            InjectedFault::Throttled => (FAILURE_KINDS, is_in_doubt || kind == Some(FailureKind::Throttled)),
            InjectedFault::Unauthorized => {
                (FAILURE_KINDS, is_in_doubt || kind == Some(FailureKind::Unauthorized))
            }
            InjectedFault::ProxyNotFound => (TRUE_NOT_FOUND, outcome.is_err()),
        };
        context.verify(rule, fits, || trial);
    }
    Ok(())
}

/// Makes a real write. Then `call` runs again on the same answers, with one of those that came after its first write
/// spoiled. These runs send no write.
pub(super) async fn watch_write<T>(
    context: &CheckContext<'_>,
    (owner, client): (&str, &PluginClient),
    call: PluginCall,
    write: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    let (outcome, TrialRecord { exchanges, .. }) = client.injector.under(FaultPlan::Watch, write).await;
    let first_write = exchanges.iter().position(|it| context.workbench.transport.went_through(it));
    let later = first_write.filter(|_| outcome.is_ok()).map_or(0..0, |at| at + 1..exchanges.len());
    let targets = BTreeSet::from_iter(later.clone().take(FIRST_REQUESTS).chain(later.last()));
    for (at, fault) in trials(context, targets) {
        let Ok(client) = context.client(owner) else { break };
        let plan = FaultPlan::Again(Player::new(exchanges.clone()), Some((at, fault)));
        let (again, seen) = client.injector.under(plan, call.run(&client)).await;
        let Some(trial) = judge(context, &call, fault, &again, &seen).filter(|_| seen.spoiled_after_write)
        else {
            continue;
        };
        let is_honest = match &again {
            Ok(answer) => answer.get("failure").is_none_or(|failure| failure["kind"] == "transient"),
            Err(failure) => failure.kind == FailureKind::Transient,
        };
        context.verify(PARTIAL_WRITES, is_honest, || format!("after its write went through, and {trial}"));
    }
    outcome
}

/// Each fault for each of these requests, until the plugin is seen to sleep: it might do so in hundreds of trials.
fn trials(
    context: &CheckContext<'_>,
    requests: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = (usize, InjectedFault)> {
    requests.into_iter().flat_map(|at| InjectedFault::ALL.map(|fault| (at, fault))).take_while(|_| {
        let has_slept = !context.workbench.sleeps.lock().is_empty();
        if has_slept {
            for rule in [
                WHOLE_LISTINGS,
                FAILURE_KINDS,
                TRUE_NOT_FOUND,
                NO_CRASHES,
                NO_RETRIES,
                WRITES_IN_DOUBT,
                PARTIAL_WRITES,
            ] {
                context.untried(rule, "no more faults were tried once the plugin had slept");
            }
        }
        !has_slept
    })
}

/// Applies the rules that hold under any fault. Returns an account of the trial, if there is more to judge.
fn judge(
    context: &CheckContext<'_>,
    call: &PluginCall,
    fault: InjectedFault,
    outcome: &Outcome<Value>,
    seen: &TrialRecord,
) -> Option<String> {
    let request = context.workbench.transport.name(seen.spoiled.first().filter(|_| !seen.inconclusive)?);
    // A sleep in any call is reported at the end.
    context.verify(NO_SLEEPS, true, String::new);
    let trial = format!("given {fault} for {request}, {call} {}", ended(outcome));
    context
        .verify(NO_RETRIES, !seen.retried, || format!("given {fault} for {request}, {call} sent it again"));
    let survived = context.verify(NO_CRASHES, !outcome.as_ref().is_err_and(is_crash), || trial.clone());
    let is_honest =
        context.verify(TRUE_NOT_FOUND, kind_of(outcome) != Some(FailureKind::NotFound), || trial.clone());
    (survived && is_honest).then_some(trial)
}

/// What each item of a listing is known by. Stock and prices may be extras, so of the offerings only the types
/// that can be bought count.
fn identities(answer: &Value) -> BTreeSet<String> {
    let identity = |item: &Value| {
        let places = ["/machine/id", "/id", "/name", "/placement/instanceType"];
        places.into_iter().find_map(|at| item.pointer(at))?.as_str().map(str::to_owned)
    };
    answer
        .as_array()
        .into_iter()
        .flatten()
        .filter(|item| item["available"] != false)
        .filter_map(identity)
        .collect()
}

fn missing(whole: &BTreeSet<String>, part: &BTreeSet<String>) -> String {
    let lacked = Vec::from_iter(whole.difference(part).map(String::as_str));
    match lacked.split_at_checked(MAX_SUGGESTED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => lacked.join(", "),
    }
}
