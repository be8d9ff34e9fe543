//! Words a denial, with a grant that would allow the request.

use cloudplug_model::{Access, Failure, Grant};
use http::Method;

use super::action::{Place, Refusal};
use super::{AllowedAddresses, Request, Rule, Target, denied, judge};
use crate::schemes::SchemeTraits;

const MIN_NAME_LENGTH: usize = 4;

/// For a request whose URL no rule covers.
pub(super) fn uncovered(rules: &[Rule], request: &Request, access: Access) -> Failure {
    let Request { method, target, .. } = request;
    if let Err(refusal) = AllowedAddresses::named_by(&target.url, Vec::new()) {
        return denied(format!("{method} {target} is refused: {refusal}"));
    }
    let model = nearest(rules, request).map(|rule| rule.grant.clone()).unwrap_or_default();
    let model = Grant { url: url_of(request), rate_limit: None, ..model };
    let hint = differing_word(rules, target).map_or(String::new(), |(granted, asked)| {
        format!(". It has `{asked}` where a grant has `{granted}`, so check spec.config for a misspelling")
    });
    advise(&format!("no grant covers {method} {target}{hint}"), &model, request, access)
}

/// The word of a grant's URL and that of `target`, if only this one word keeps the grant from covering it.
pub(super) fn differing_word(rules: &[Rule], target: &Target) -> Option<(String, String)> {
    let words = |target: &Target| {
        let host = target.url.domain().unwrap_or_default().split('.');
        let path = target.url.path().split('/').filter(|segment| !segment.is_empty());
        Vec::from_iter(host.chain(path).map(str::to_owned))
    };
    let asked = words(target);
    let pairs = rules.iter().filter_map(|rule| {
        let granted = words(&rule.target);
        let is_same =
            |a: &str, b: &str| if rule.grant.ignore_case { a.eq_ignore_ascii_case(b) } else { a == b };
        let mut differing = granted.iter().zip(&asked).filter(|(a, b)| !is_same(a, b));
        let (first, second) = (differing.next()?, differing.next());
        (second.is_none() && granted.len() <= asked.len()).then(|| (first.0.clone(), first.1.clone()))
    });
    // Shorter words are mostly the names of a cloud's services.
    let pairs = pairs.filter(|(granted, asked)| granted.len().min(asked.len()) >= MIN_NAME_LENGTH);
    pairs.min_by_key(|(granted, asked)| strsim::osa_distance(granted, asked))
}

pub(super) fn refused(rule: &Rule, refusal: Refusal, request: &Request, access: Access) -> Failure {
    let cause = |why| format!("{} {} is refused: {why}", request.method, request.target);
    match refusal {
        Refusal::Ambiguous(why) => denied(cause(why)),
        Refusal::NotGranted(why) => advise(&cause(why), &rule.grant, request, access),
    }
}

/// JSON is YAML that fits on one line, so the grant can be pasted from a log or a condition.
fn advise(cause: &str, model: &Grant, request: &Request, access: Access) -> Failure {
    let method = &request.method;
    let Some(grant) = least_grant(model, request, access) else {
        let fix = match access {
            Access::Read if ![Method::GET, Method::HEAD].contains(method) => "do so in a write",
            _ => "name one action, where its cloud expects it",
        };
        return denied(format!("{cause}. No grant allows that: the plugin must {fix}"));
    };
    let lead = if grant.read_actions.is_some() { "If it changes nothing" } else { "To allow it" };
    let too_long_to_print = if model.ca_bundle.is_some() { ", with the same caBundle" } else { "" };
    let grant = serde_json::to_string(&grant).unwrap_or_default();
    denied(format!("{cause}. {lead}, add to the Provider's spec.egress{too_long_to_print}: {grant}"))
}

/// The first variant of `model` that allows this one request.
fn least_grant(model: &Grant, request: &Request, access: Access) -> Option<Grant> {
    // Its own URL comes first, since a grant with a longer one overrides it.
    let mut variants =
        vec![(model.url.clone(), model.action_in.clone()), (url_of(request), model.action_in.clone())];
    // A path always has a last segment, so that is a guess only for a POST that has to count as a read.
    let may_guess_path = access == Access::Read && request.method == Method::POST;
    let guesses = Place::usual().filter(|place| may_guess_path || !place.path);
    variants.extend(guesses.map(|place| (url_of(request), Some(place))));
    // At the model's own URL, a grant that ignores actions would let every one of them through.
    if Target::parse(&model.url).is_ok_and(|granted| granted.depth() < request.target.depth()) {
        variants.push((url_of(request), None));
    }
    variants.into_iter().find_map(|(url, action_in)| {
        let methods = Some(vec![request.method.to_string()]);
        let mut grant = Grant {
            url,
            action_in,
            methods,
            actions: None,
            read_actions: None,
            ca_bundle: None,
            ..model.clone()
        };
        if let Some(place) = Place::of(&grant).ok()? {
            grant.actions = place.action(request).ok()?.map(|action| vec![action]);
            grant.read_actions = grant.actions.clone().filter(|_| access == Access::Read);
        }
        judge(&Rule::new(&grant).ok()?, request, access).is_ok().then_some(grant)
    })
}

fn url_of(request: &Request) -> String {
    request.target.to_string().replace('*', "%2A")
}

/// The rule to model a missing grant on: one for the same origin, or for another service of the
/// same cloud. Never one for a stranger's domain, which would advise sending it credentials.
fn nearest<'a>(rules: &'a [Rule], request: &Request) -> Option<&'a Rule> {
    let url = &request.target.url;
    let same_origin = |rule: &&Rule| rule.target.url.origin() == url.origin();
    let same_cloud = |rule: &&Rule| {
        let domain = rule.scheme().and_then(|scheme| SchemeTraits::of(scheme).domain);
        rule.target.url.scheme() == url.scheme()
            && [url, &rule.target.url]
                .iter()
                .all(|url| url.domain().zip(domain).is_some_and(|(name, domain)| name.ends_with(domain)))
    };
    rules.iter().find(same_origin).or_else(|| rules.iter().find(same_cloud))
}
