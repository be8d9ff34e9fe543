//! A grant that has been validated. Each problem is worded as its cause and its fix.

use std::sync::Arc;

use cloudplug_model::{Credential, Grant, RateLimit, Scheme};
use http::{HeaderName, HeaderValue, Method};
use ipnet::IpNet;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::action::{Patterns, Place};
use super::address::AllowedAddresses;
use super::request::{self, METHODS};
use super::target::Target;
use crate::schemes::SchemeTraits;

const DEFAULT_RATE: Rate = Rate { per_minute: 1200, burst: 100 };
const DEFAULT_READ_ACTIONS: [&str; 2] = ["Describe*", "List*"];

pub(crate) struct Rule {
    pub grant: Grant,
    pub target: Target,
    pub key: RuleKey,
    pub(super) place: Option<Place>,
    pub read_actions: Patterns,
    pub rate: Rate,
    pub reach: AllowedAddresses,
    /// The grant's `privateNetworks`, which hold for its token service too.
    pub networks: Vec<IpNet>,
    pub ca_bundle: Option<Arc<str>>,
}

/// What a rule allows. Rules of different revisions that are equal in this share one budget.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RuleKey {
    url: String,
    methods: Option<Vec<Method>>,
    actions: Option<Patterns>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub per_minute: u32,
    pub burst: u32,
}

impl Rate {
    pub fn within(self, other: Self) -> Self {
        Self { per_minute: self.per_minute.min(other.per_minute), burst: self.burst.min(other.burst) }
    }
}

impl Rule {
    pub fn new(grant: &Grant) -> Result<Self, String> {
        let target = Target::parse(&grant.url).map_err(|problem| format!("the url is refused: {problem}"))?;
        if target.url.query().is_some() {
            return Err("the url has a query; a grant covers every query, so remove it".into());
        }
        if grant.url.contains('*') {
            return Err(
                "the url has a `*`; name one host, and end the path where any segment may follow".into()
            );
        }
        let networks =
            grant.private_networks.iter().map(|range| network(range)).collect::<Result<Vec<_>, _>>()?;
        let reach = AllowedAddresses::named_by(&target.url, networks.clone())
            .map_err(|refusal| refusal.to_string())?;

        if let Some(credential) = &grant.credential {
            check_source(credential)?;
            check_options(credential)?;
        }
        let place = Place::of(grant)?;
        if place.is_none() && (grant.actions.is_some() || grant.read_actions.is_some()) {
            return Err("actions and readActions need to know where a request names its action; \
                        add actionIn, or use methods and a longer path instead"
                .into());
        }
        let key = RuleKey {
            url: target.url.as_str().trim_end_matches('/').to_owned(),
            methods: grant.methods.as_deref().map(methods).transpose()?,
            actions: grant.actions.as_deref().map(|actions| Patterns::new("actions", actions)).transpose()?,
        };
        let read_actions = match &grant.read_actions {
            Some(actions) => Patterns::new("readActions", actions)?,
            // A path can end in a name that the plugin chose.
            None if place == Some(Place::Path) => Patterns::default(),
            None => Patterns::new("readActions", &DEFAULT_READ_ACTIONS)?,
        };
        let rate = grant.rate_limit.map_or(Ok(DEFAULT_RATE), rate)?;
        let ca_bundle = grant.ca_bundle.as_deref().map(ca_bundle).transpose()?;
        Ok(Self { grant: grant.clone(), target, key, place, read_actions, rate, reach, networks, ca_bundle })
    }

    pub fn scheme(&self) -> Option<Scheme> {
        self.grant.credential.as_ref().map(|credential| credential.scheme)
    }

    pub(super) fn specificity(&self) -> (usize, bool, bool) {
        (self.target.depth(), self.key.actions.is_some(), self.key.methods.is_some())
    }

    pub(super) fn covers(&self, target: &Target) -> bool {
        target.is_at_or_below(&self.target, self.grant.ignore_case)
    }

    pub(super) fn methods(&self) -> Option<&[Method]> {
        self.key.methods.as_deref()
    }

    pub(super) fn allows_method(&self, method: &Method) -> bool {
        self.methods().is_none_or(|methods| methods.contains(method))
    }

    pub(super) fn allows(&self, method: &Method, action: Option<&str>) -> bool {
        self.allows_method(method)
            && self
                .key
                .actions
                .as_ref()
                .is_none_or(|actions| action.is_some_and(|action| actions.allow(action)))
    }
}

fn methods(names: &[String]) -> Result<Vec<Method>, String> {
    let unknown = |name| format!("`{name}` in methods is unknown; choose among {METHODS:?}");
    names.iter().map(|name| request::method(name).ok_or_else(|| unknown(name))).collect()
}

fn network(range: &str) -> Result<IpNet, String> {
    range.parse().map_err(|_| format!("`{range}` in privateNetworks is no range; write it like 10.0.0.0/8"))
}

fn rate(limit: RateLimit) -> Result<Rate, String> {
    let burst = limit.burst.unwrap_or(limit.per_minute.div_ceil(60));
    if limit.per_minute == 0 || burst == 0 {
        return Err("rateLimit would let nothing through; make perMinute and burst at least 1".into());
    }
    Ok(Rate { per_minute: limit.per_minute, burst })
}

fn ca_bundle(pem: &str) -> Result<Arc<str>, String> {
    // A bundle is often several files joined, each with its own mark.
    let pem = pem.replace('\u{feff}', "");
    let mut roots = rustls::RootCertStore::empty();
    let all_valid = CertificateDer::pem_slice_iter(pem.as_bytes())
        .all(|certificate| certificate.is_ok_and(|certificate| roots.add(certificate).is_ok()));
    if !all_valid || roots.is_empty() {
        return Err(
            "caBundle is not a list of certificates; give the PEM text itself, not base64 of it".into()
        );
    }
    Ok(pem.into())
}

fn check_source(credential: &Credential) -> Result<(), String> {
    let Credential { scheme, secret, workload_identity, machine_role, .. } = credential;
    if (*workload_identity || *machine_role) && !SchemeTraits::of(*scheme).has_host_identity {
        let scheme = scheme.as_str();
        return Err(format!("the scheme `{scheme}` has no workloadIdentity or machineRole; name a secret"));
    }
    if [secret.is_some(), *workload_identity, *machine_role].into_iter().filter(|set| *set).count() != 1 {
        return Err("a credential needs exactly one of secret, workloadIdentity and machineRole".into());
    }
    let is_name = |name: &str| {
        (1..=253).contains(&name.len())
            && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    match secret {
        Some(name) if !is_name(name) => {
            Err(format!("`{name}` is not the name of a Secret; name one in the host's namespace"))
        }
        _ => Ok(()),
    }
}

fn check_options(credential: &Credential) -> Result<(), String> {
    let Credential { scheme, header, prefix, token_url, scopes, .. } = credential;
    let traits = SchemeTraits::of(*scheme);
    let unused = [
        ("header", header.is_some() && *scheme != Scheme::Header),
        ("prefix", prefix.is_some() && *scheme != Scheme::Header),
        ("tokenUrl", token_url.is_some() && !traits.asks_for_tokens),
        ("scopes", !scopes.is_empty() && !traits.has_scopes),
    ];
    if let Some((field, _)) = unused.into_iter().find(|(_, is_unused)| *is_unused) {
        return Err(format!("the scheme `{}` does not use {field}; remove it", scheme.as_str()));
    }
    if let Some(name) = header
        && !HeaderName::try_from(name).is_ok_and(|name| !request::is_reserved(&name))
    {
        return Err(format!("the header `{name}` cannot carry a credential; give a name such as X-Api-Key"));
    }
    if prefix.as_ref().is_some_and(|prefix| HeaderValue::try_from(prefix).is_err()) {
        return Err("the prefix has a line break or another control character; remove it".into());
    }
    match token_url {
        Some(url) => {
            let target = Target::parse(url).map_err(|problem| format!("tokenUrl is refused: {problem}"))?;
            match AllowedAddresses::named_by(&target.url, Vec::new()) {
                Err(refusal) if !credential.machine_role => Err(format!("tokenUrl is refused: {refusal}")),
                _ => Ok(()),
            }
        }
        None if *scheme == Scheme::Oauth2 => Err("the scheme `oauth2` needs a tokenUrl; add one".into()),
        None if *scheme == Scheme::Openstack => {
            Err("the scheme `openstack` needs a tokenUrl; give Keystone's, which is OS_AUTH_URL".into())
        }
        None => Ok(()),
    }
}
