//! What all parts of one check share, and how they record results.

use std::fmt::Display;

use cloudplug_model::{Failure, FailureKind, Outcome};
use parking_lot::Mutex;

use super::budget::RetryBudget;
use super::rules::{CheckRule, NO_CRASHES, NO_SLEEPS, VALID_SHAPES, WORKS};
use super::{CheckOptions, CheckReport};
use crate::client::PluginClient;
use crate::error::clean;
use crate::http::kind_name;
use crate::{Error, Workbench};

/// This part of the check cannot go on. The reason is in the report.
pub(super) struct Aborted;

pub(super) type CheckResult<T = ()> = Result<T, Aborted>;

pub(super) struct CheckContext<'a> {
    pub workbench: &'a Workbench,
    pub options: &'a CheckOptions,
    report: Mutex<CheckReport>,
    /// Whether any listing had a second page. None until one has been read over HTTP.
    paged: Mutex<Option<bool>>,
}

impl<'a> CheckContext<'a> {
    pub fn new(workbench: &'a Workbench, options: &'a CheckOptions) -> Self {
        Self { workbench, options, report: Mutex::default(), paged: Mutex::default() }
    }

    pub fn conclude(&self, left_behind: Vec<String>) -> CheckReport {
        if *self.paged.lock() == Some(false) {
            self.note("no list of groups or machines had a second page, so no fault was tried on one");
        }
        for (function, time) in &*self.workbench.sleeps.lock() {
            self.violation(NO_SLEEPS, format!("{function} slept for {} ms", time.as_millis()));
        }
        let mut report = std::mem::take(&mut *self.report.lock());
        (report.left_behind, report.wrote) = (left_behind, self.options.write);
        report.interrupted = self.options.stop.is_cancelled();
        report
    }

    /// A new client of the plugin, with an empty memo.
    pub fn client(&self, owner: &str) -> CheckResult<PluginClient> {
        Ok(PluginClient {
            stop: Some(self.options.stop.clone()),
            ..self.set_up(self.workbench.client(owner))?
        })
    }

    pub fn retry_budget(&self) -> RetryBudget {
        RetryBudget::new(
            self.options.timeout,
            self.workbench.transport.is_replay(),
            self.options.stop.clone(),
        )
    }

    pub fn saw_listing(&self, is_paged: bool) {
        *self.paged.lock().get_or_insert_default() |= is_paged;
    }

    pub fn saw_write_blockers(&self, blockers: &[Failure]) {
        let blockers =
            blockers.iter().map(|failure| clean(self.workbench.transport.conceal(failure.clone())));
        self.report.lock().write_blockers = blockers.collect();
    }

    pub fn note(&self, note: impl Display) {
        let (notes, note) = (&mut self.report.lock().notes, clean(note));
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Counts one trial of the rule. What happens after a stop is not the plugin's doing.
    pub fn verify(&self, rule: &CheckRule, passed: bool, seen: impl FnOnce() -> String) -> bool {
        if !self.options.stop.is_cancelled() {
            self.report.lock().record(rule, (!passed).then(seen));
        }
        passed
    }

    /// The rule cannot pass until it is `tried`, whatever its other trials show.
    pub fn untried(&self, rule: &CheckRule, reason: &'static str) {
        self.report.lock().set_untried(rule, Some(reason));
    }

    pub fn tried(&self, rule: &CheckRule) {
        self.report.lock().set_untried(rule, None);
    }

    pub fn require(&self, rule: &CheckRule, passed: bool, seen: impl FnOnce() -> String) -> CheckResult {
        if self.verify(rule, passed, seen) { Ok(()) } else { Err(Aborted) }
    }

    pub fn violation(&self, rule: &CheckRule, seen: String) -> Aborted {
        self.verify(rule, false, || seen);
        Aborted
    }

    pub fn set_up<T>(&self, made: Result<T, Error>) -> CheckResult<T> {
        made.map_err(|error| self.violation(WORKS, error.to_string()))
    }

    /// Records a violation unless the call succeeded.
    pub fn expect<T>(&self, call: impl Display, outcome: Outcome<T>) -> CheckResult<T> {
        let failure = match outcome {
            Ok(answer) => return self.require(WORKS, true, String::new).map(|()| answer),
            Err(failure) => failure,
        };
        let rule = match failure.code.as_str() {
            "InvalidAnswer" => VALID_SHAPES,
            _ if is_crash(&failure) => NO_CRASHES,
            _ => WORKS,
        };
        Err(self.violation(rule, format!("{call} {}", failed(&failure))))
    }

    pub async fn read<T>(&self, call: impl Display, read: impl AsyncFn() -> Outcome<T>) -> CheckResult<T> {
        self.expect(call, self.retry_budget().for_a_read().retry(read).await)
    }

    /// Polls until `look` returns something, or the timeout passes.
    pub async fn until<T>(&self, look: impl AsyncFn() -> CheckResult<Option<T>>) -> CheckResult<Option<T>> {
        let mut budget = self.retry_budget();
        loop {
            match look().await? {
                None if budget.wait().await => {}
                seen => return Ok(seen),
            }
        }
    }
}

pub(super) fn is_crash(failure: &Failure) -> bool {
    failure.code == "PluginTrapped"
}

pub(super) fn kind_of<T>(outcome: &Outcome<T>) -> Option<FailureKind> {
    outcome.as_ref().err().map(|failure| failure.kind)
}

/// These two continue a sentence that begins with the call.
pub(super) fn failed(failure: &Failure) -> String {
    format!("failed as {} ({failure})", kind_name(failure.kind))
}

pub(super) fn ended<T>(outcome: &Outcome<T>) -> String {
    outcome.as_ref().map_or_else(failed, |_| "succeeded".to_owned())
}
