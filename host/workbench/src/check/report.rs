//! What a check found.

use std::collections::HashMap;
use std::fmt;

use serde_json::{Value, json};

use super::rules::{self, CheckRule};
use crate::error::clean;

const MAX_SHOWN: usize = 4;

#[derive(Default)]
pub struct CheckReport {
    results: HashMap<&'static str, RuleResult>,
    pub(super) notes: Vec<String>,
    /// They concern the account or the grants, and so break no rule.
    pub(super) write_blockers: Vec<String>,
    pub(super) left_behind: Vec<String>,
    pub(super) wrote: bool,
    pub(super) interrupted: bool,
}

#[derive(Default)]
struct RuleResult {
    trials: u32,
    violations: Vec<String>,
    /// Why a part of the rule has not been tried. The trials of its other parts do not make up for that.
    untried: Option<&'static str>,
}

impl CheckReport {
    pub(super) fn record(&mut self, rule: &CheckRule, violation: Option<String>) {
        let result = self.results.entry(rule.name).or_default();
        result.trials += 1;
        if let Some(violation) =
            violation.map(clean).filter(|violation| !result.violations.contains(violation))
        {
            result.violations.push(violation);
        }
    }

    pub(super) fn set_untried(&mut self, rule: &CheckRule, reason: Option<&'static str>) {
        self.results.entry(rule.name).or_default().untried = reason;
    }

    fn violations(&self, rule: &CheckRule) -> &[String] {
        self.results.get(rule.name).map_or(&[], |result| &result.violations)
    }

    fn verdict(&self, rule: &CheckRule) -> &'static str {
        match self.results.get(rule.name) {
            Some(result) if !result.violations.is_empty() => "failed",
            Some(RuleResult { trials: 1.., untried: None, .. }) => "passed",
            _ => "skipped",
        }
    }

    fn why_skipped(&self, rule: &CheckRule) -> &'static str {
        match self.results.get(rule.name).and_then(|result| result.untried) {
            Some(reason) => reason,
            None if rule.needs_write && !self.wrote => "it needs --write",
            None if self.failure().is_some() => "it was not reached",
            None => "there was nothing to try it on",
        }
    }

    fn named(&self, verdict: &str) -> Vec<&'static str> {
        rules::ALL.iter().filter(|rule| self.verdict(rule) == verdict).map(|rule| rule.name).collect()
    }

    /// Why the check did not pass, in one line.
    pub fn failure(&self) -> Option<String> {
        let failed = self.named("failed");
        let reasons = [
            self.interrupted.then(|| "the check was interrupted".to_owned()),
            (!failed.is_empty()).then(|| format!("the plugin breaks {}", failed.join(", "))),
            (!self.left_behind.is_empty())
                .then(|| format!("delete by hand: {}", self.left_behind.join("; "))),
        ];
        Some(Vec::from_iter(reasons.into_iter().flatten()).join("; ")).filter(|reasons| !reasons.is_empty())
    }

    pub fn to_json(&self) -> Value {
        let rule = |rule: &&CheckRule| {
            json!({
                "name": rule.name, "verdict": self.verdict(rule), "rule": rule.promise, "harm": rule.harm,
                "trials": self.results.get(rule.name).map_or(0, |result| result.trials),
                "breaches": self.violations(rule),
                "skippedBecause": (self.verdict(rule) == "skipped").then(|| self.why_skipped(rule)),
            })
        };
        json!({
            "passed": self.failure().is_none(), "interrupted": self.interrupted, "notes": self.notes,
            "rules": Value::from_iter(rules::ALL.iter().map(rule)), "leftBehind": self.left_behind,
            "writeBlockers": self.write_blockers,
        })
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for rule in rules::ALL {
            let (name, violations) = (rule.name, self.violations(rule));
            match self.verdict(rule) {
                "skipped" => writeln!(f, "skipped  {name}: {}", self.why_skipped(rule))?,
                "passed" => writeln!(f, "passed   {name}")?,
                _ => {
                    writeln!(f, "FAILED   {name}\n  Rule:  {}\n  Harm:  {}", rule.promise, rule.harm)?;
                    violations
                        .iter()
                        .take(MAX_SHOWN)
                        .try_for_each(|violation| writeln!(f, "  Seen:  {violation}"))?;
                    if violations.len() > MAX_SHOWN {
                        writeln!(
                            f,
                            "         and {} more, which -o json lists",
                            violations.len() - MAX_SHOWN
                        )?;
                    }
                }
            }
        }
        writeln!(f)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))?;
        self.write_blockers.iter().try_for_each(|blocker| writeln!(f, "WRITES BLOCKED: {blocker}"))?;
        self.left_behind.iter().try_for_each(|left| writeln!(f, "LEFT BEHIND: {left}"))?;
        let [passed, failed, skipped] =
            ["passed", "failed", "skipped"].map(|verdict| self.named(verdict).len());
        writeln!(f, "{passed} passed, {failed} failed, {skipped} skipped")
    }
}
