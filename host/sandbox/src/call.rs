//! Turns a finished call into its outcome, and records its metrics.

use std::sync::Arc;
use std::time::SystemTime;

use cloudplug_model::text::{MESSAGE_BYTES, printable};
use cloudplug_model::trace::{Span, SpanKind};
use cloudplug_model::{Access, Failure, FailureKind, Incident, Outcome, Progress, WriteOutcome};
use tokio::time::Instant;
use wasmtime::{Store, WasmBacktrace};

use crate::bindings as wit;
use crate::budget::Exceeded;
use crate::crash;
use crate::state::{CallRecord, GuestState};
use crate::validate::{self, Checked};

const TRAPPED: &str = "PluginTrapped";
const INVALID_ANSWER: &str = "InvalidAnswer";
/// Leaves room for what callers put before the message.
const CRASH_BYTES: usize = MESSAGE_BYTES - 300;

/// One instance, from before it is made until its answer is judged.
pub(crate) struct Call {
    pub(crate) store: Store<GuestState>,
    pub(crate) span: Arc<Span>,
    started: Instant,
    /// A metric label, so never the plugin's own words.
    outcome: &'static str,
}

impl Call {
    pub(crate) fn new(store: Store<GuestState>, sha256: Option<&str>) -> Self {
        let state = store.data();
        let span = Span::start(format!("plugin {}", state.function.name), SpanKind::Internal);
        span.set("cloudplug.provider", state.environment.provider.clone());
        if let Some(sha256) = sha256 {
            span.set("cloudplug.plugin.sha256", sha256.to_owned());
        }
        Self { store, span: Arc::new(span), started: Instant::now(), outcome: "Cancelled" }
    }

    pub(crate) fn finish<A, T>(
        mut self,
        answer: wasmtime::Result<Result<A, wit::Failure>>,
        check: impl FnOnce(A, &GuestState) -> Checked<T>,
    ) -> Outcome<T> {
        let state = self.store.data();
        let CallRecord { denial, pause, .. } = state.record.lock().clone();
        let (outcome, failure) = match answer {
            Ok(Ok(answer)) => match check(answer, state) {
                // A plugin may take a stopped write for a failed operation, or even for a success.
                Ok(_) if let Some(pause) = &pause => (pause.kind.as_str(), pause.clone()),
                Ok(answer) => {
                    if let Some(denial) = &denial {
                        state.log.host_warning(&format!("the plugin carried on after a denial: {denial}"));
                    }
                    self.outcome = "Ok";
                    return Ok(answer);
                }
                Err(problem) => (INVALID_ANSWER, invalid_answer(state, &problem)),
            },
            Ok(Err(failure)) => {
                let failure = validate::failure(failure, &state.log);
                (failure.kind.as_str(), failure)
            }
            Err(error) => stopped(state, &error),
        };
        self.outcome = if denial.is_some() { "Denied" } else { outcome };
        Err(judge(state, failure))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let state = self.store.data();
        let (provider, function) = (&state.environment.provider, state.function.name);
        if let Some(denial) = &state.record.lock().denial {
            let failure = Failure { message: state.log.clean(&denial.message, usize::MAX), ..denial.clone() };
            let incident = Incident { at: SystemTime::now(), during: function.to_owned(), failure };
            *state.environment.last_denial.lock() = Some(incident);
        }
        self.span.conclude(self.outcome);
        metrics::counter!(
            "cloudplug_plugin_calls_total",
            "provider" => provider.clone(), "function" => function, "outcome" => self.outcome
        )
        .increment(1);
        metrics::histogram!("cloudplug_plugin_call_seconds", "provider" => provider.clone(), "function" => function)
            .record(self.started.elapsed().as_secs_f64());
    }
}

/// A failed operation is a failure too, and is judged like any other.
pub(crate) fn progress(progress: wit::Progress, state: &GuestState) -> Checked<Progress> {
    Ok(match validate::progress(progress, &state.log)? {
        Progress::Failed(failure) if state.function.access == Access::Write => {
            Progress::Failed(judge(state, failure))
        }
        other => other,
    })
}

/// Corrects the plugin's account of a failure with what the host saw of the call.
fn judge(state: &GuestState, failure: Failure) -> Failure {
    let failure = prefer_host_failure(state, failure);
    let after_write = match state.writes.outcome() {
        WriteOutcome::Refused => false,
        // That a deleted object is gone is what the write was for.
        WriteOutcome::Accepted => !(state.function.deletes && failure.kind == FailureKind::NotFound),
        WriteOutcome::Unknown => true,
    };
    Failure { after_write, ..failure }
}

/// A denial says which grant is missing, and the plugin's account of it may not. Nor can a plugin know why a
/// `wasi:http` request failed: it can only call that transient, or trap.
fn prefer_host_failure(state: &GuestState, failure: Failure) -> Failure {
    let CallRecord { denial, pause, unanswered, attempts } = state.record.lock().clone();
    if let Some(pause) = pause {
        return pause;
    }
    let is_transient = failure.kind == FailureKind::Transient;
    let Some(cause) = denial.or(unanswered.filter(|_| is_transient)) else { return failure };
    let may_have_written = state.function.access == Access::Write && attempts > 0 && is_transient;
    if may_have_written { Failure { kind: FailureKind::Transient, ..cause } } else { cause }
}

fn invalid_answer(state: &GuestState, problem: &str) -> Failure {
    let kind = match state.function.access {
        Access::Read => FailureKind::Invalid,
        Access::Write => FailureKind::Transient,
    };
    let message = format!("the plugin's answer to {} is refused: {problem}", state.function.name);
    Failure::new(kind, INVALID_ANSWER, state.log.clean(&message, usize::MAX))
}

/// Explains a trap or a limit. It is transient, since a write may already have been sent.
pub(crate) fn stopped(state: &GuestState, error: &wasmtime::Error) -> (&'static str, Failure) {
    let function = state.function.name;
    let (code, mut message) = match error.downcast_ref::<Exceeded>() {
        Some(limit) => (limit.code(), format!("the plugin's {function} {limit}")),
        None => {
            let cause = printable(&error.root_cause().to_string(), 300);
            (TRAPPED, format!("the plugin's {function} crashed: {cause}"))
        }
    };
    if let Some(line) = state.log.last_error() {
        message += &format!("; its last error: {}", printable(line, 600));
    }
    let backtrace = error.downcast_ref::<WasmBacktrace>();
    let room = CRASH_BYTES.saturating_sub(message.len());
    message += &crash::account(&state.stderr.tail(), backtrace, &state.log, room);
    if let Some(backtrace) = backtrace {
        let backtrace = printable(&backtrace.to_string(), 4096);
        tracing::debug!(provider = state.environment.provider, function, backtrace, "a plugin was stopped");
    }
    (code, Failure::new(FailureKind::Transient, code, message))
}
