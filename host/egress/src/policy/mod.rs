//! Decides whether a request may go, and under which grant. Nothing here does I/O.

mod action;
mod address;
mod advice;
mod missing;
mod request;
mod rule;
mod target;

use cloudplug_model::{
    Access, Caller, Failure, FailureKind, Grant, HttpRequest, HttpResponse, Outcome, Scheme, WriteOutcome,
    text,
};
use http::Method;

use self::action::{Place, Refusal};
pub(crate) use self::address::{AddressDenial, AllowedAddresses, is_loopback};
pub use self::missing::{MissingGrant, missing_grants};
pub(crate) use self::request::Request;
pub(crate) use self::rule::{Rate, Rule, RuleKey};
pub(crate) use self::target::{Target, without_query};
use crate::schemes;

const MAX_GRANTS: usize = 256;

/// A grant that cannot be used as it is written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.egress[{index}] ({url}): {problem}")]
pub struct GrantError {
    pub index: usize,
    /// The grant's URL, without any user name, password or query.
    pub url: String,
    /// The cause and the fix.
    pub problem: String,
}

impl GrantError {
    fn new(index: usize, grant: &Grant, problem: &str) -> Self {
        Self { index, url: target::displayable(&grant.url), problem: text::printable(problem, 512) }
    }
}

pub(crate) struct EgressPolicy {
    rules: Vec<Rule>,
}

/// One revision's grants, for those who answer a request without sending it.
pub struct Grants(EgressPolicy);

impl Grants {
    pub fn new(grants: &[Grant]) -> Result<Self, GrantError> {
        EgressPolicy::new(grants).map(Self)
    }

    /// Whether the request may go from a function with this `access`, and if so whether it writes.
    pub fn judge(&self, request: &HttpRequest, access: Access) -> Outcome<Access> {
        let permit = self.0.permit(&Request::parse(request.clone())?, access)?;
        Ok(if permit.only_reads { Access::Read } else { Access::Write })
    }

    /// Tells the caller what became of a request that was answered without being sent, as sending it would have.
    pub fn report(&self, request: &HttpRequest, outcome: &Outcome<HttpResponse>, caller: &dyn Caller) {
        let permit = Request::parse(request.clone()).and_then(|it| self.0.permit(&it, caller.access()));
        let Some(permit) = permit.ok().filter(|permit| permit.is_write) else { return };
        caller.write_began();
        caller.write_ended(match outcome {
            Ok(answer) => schemes::write_outcome(permit.rule.scheme(), answer.status, &answer.body),
            Err(failure) if failure.is_in_doubt() => WriteOutcome::Unknown,
            Err(_) => WriteOutcome::Refused,
        });
    }
}

/// Permission to send one request.
pub(crate) struct Permit<'a> {
    pub rule: &'a Rule,
    pub rate: Rate,
    pub reach: AllowedAddresses,
    /// The request changes nothing, so it is safe to repeat.
    pub only_reads: bool,
    /// Its method or action says that it changes something. A POST of a read action below the grant's own path
    /// is neither this nor `only_reads`.
    pub is_write: bool,
}

impl Permit<'_> {
    /// What this and `other` both allow.
    pub fn within(self, other: &Permit<'_>) -> Outcome<Self> {
        if self.rule.scheme().is_some() && other.rule.scheme().is_none() {
            let cause = format!("the grant for {} no longer has a credential", other.rule.target);
            return Err(denied(format!("{cause}, and the serving revision signs with one; put it back")));
        }
        Ok(Self {
            rule: self.rule,
            rate: self.rate.within(other.rate),
            reach: self.reach.within(&other.reach),
            only_reads: self.only_reads && other.only_reads,
            is_write: self.is_write || other.is_write,
        })
    }
}

impl EgressPolicy {
    pub fn new(grants: &[Grant]) -> Result<Self, GrantError> {
        if let Some(grant) = grants.get(MAX_GRANTS) {
            let problem =
                format!("a Provider has at most {MAX_GRANTS} grants; merge some under a shorter path");
            return Err(GrantError::new(MAX_GRANTS, grant, &problem));
        }
        let rules = grants.iter().enumerate().map(|(index, grant)| {
            Rule::new(grant).map_err(|problem| GrantError::new(index, grant, &problem))
        });
        Ok(Self::of(rules.collect::<Result<_, _>>()?))
    }

    pub fn of_the_valid(grants: &[Grant]) -> Self {
        Self::of(grants.iter().take(MAX_GRANTS).filter_map(|grant| Rule::new(grant).ok()).collect())
    }

    fn of(mut rules: Vec<Rule>) -> Self {
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.specificity()));
        Self { rules }
    }

    /// Finds a grant that allows the request, among those with the longest path that covers the URL.
    pub fn permit(&self, request: &Request, access: Access) -> Outcome<Permit<'_>> {
        let mut covering = self.rules.iter().filter(|rule| rule.covers(&request.target));
        let Some(first) = covering.next() else {
            return Err(advice::uncovered(&self.rules, request, access));
        };
        judge(first, request, access).or_else(|refusal| {
            let mut peers = covering.take_while(|rule| rule.target.depth() == first.target.depth());
            let permit = peers.find_map(|rule| judge(rule, request, access).ok());
            permit.ok_or_else(|| advice::refused(first, refusal, request, access))
        })
    }

    /// The names of the Secrets that the plugin may read.
    pub fn exposed_secrets(&self) -> impl Iterator<Item = &str> {
        let credentials = self.rules.iter().filter_map(|rule| rule.grant.credential.as_ref());
        credentials
            .filter(|credential| credential.scheme == Scheme::Expose)
            .filter_map(|c| c.secret.as_deref())
    }
}

/// Whether a rule that covers the request's URL allows it.
fn judge<'a>(rule: &'a Rule, request: &Request, access: Access) -> Result<Permit<'a>, Refusal> {
    let Request { method, target, .. } = request;
    let action = rule.place.as_ref().map(|place| place.action(request)).transpose()?.flatten();
    let action = action.as_deref();
    let refused = |why: &str| Err(Refusal::NotGranted(why.to_owned()));

    // Below the grant's own path, the path may be what picks the operation, whatever action the request claims.
    let action_decides = match rule.place {
        Some(Place::Path) => true,
        Some(Place::Aws) if action.is_some() && !is_rpc(request) => {
            return refused("it names an action, but its method, path or query may pick another");
        }
        _ => target.depth() == rule.target.depth(),
    };
    let names_a_read = action.is_some_and(|action| rule.read_actions.allow(action));
    let (only_reads, is_write) = match *method {
        Method::GET | Method::HEAD if action.is_none() || names_a_read => (true, false),
        Method::POST if names_a_read => (action_decides, false),
        _ => (false, true),
    };

    if !rule.allows(method, action) {
        let what = action.map(|action| format!("the action {action} by {method}"));
        return refused(&format!(
            "the grant for {} does not allow {}",
            rule.target,
            what.as_deref().unwrap_or("it")
        ));
    }
    if access == Access::Read && !only_reads {
        let what = action.unwrap_or(method.as_str());
        return refused(&format!(
            "a read function sent it, and the grant does not say that {what} only reads here"
        ));
    }
    Ok(Permit { rule, rate: rule.rate, reach: rule.reach.clone(), only_reads, is_write })
}

/// Whether a request has the shape of AWS's query and JSON APIs. Its REST APIs would ignore the action.
fn is_rpc(Request { method, target, .. }: &Request) -> bool {
    target.depth() == 0 && (method == Method::GET || (method == Method::POST && target.url.query().is_none()))
}

pub(crate) fn denied(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Invalid, Failure::EGRESS_DENIED, message)
}
