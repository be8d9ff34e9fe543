//! Compares a Provider's grants with those that its plugin asks for.

use cloudplug_model::{Grant, RequiredGrants};
use http::Method;

use super::advice::differing_word;
use super::{EgressPolicy, Rule};

/// How many slips of the finger still make one action a misspelling of another.
const MAX_SLIPS: usize = 2;

/// A grant that the plugin asks for, and that the Provider lacks in whole or in part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingGrant {
    /// The feature that needs it. None if the plugin cannot do without it.
    pub purpose: Option<String>,
    /// What to add, with only the actions that are lacking and with the Provider's own credential.
    pub grant: Grant,
    /// The Provider's word and the plugin's, if they look like the same one.
    pub misspelling: Option<(String, String)>,
}

/// A grant that is invalid, on either side, counts as absent.
pub fn missing_grants(granted: &[Grant], required: &RequiredGrants) -> Vec<MissingGrant> {
    let optional =
        required.optional.iter().flat_map(|it| it.egress.iter().map(|grant| (Some(&it.purpose), grant)));
    let wanted: Vec<_> = required.egress.iter().map(|grant| (None, grant)).chain(optional).collect();
    let known_actions: Vec<_> = wanted.iter().flat_map(|(_, grant)| grant.actions.iter().flatten()).collect();
    let unknown_actions = granted.iter().flat_map(|grant| grant.actions.iter().flatten());
    let unknown_actions: Vec<_> = unknown_actions.filter(|action| !known_actions.contains(action)).collect();
    let policy = EgressPolicy::of_the_valid(granted);

    let missing = |(purpose, grant): &(Option<&String>, &Grant)| {
        let wanted = Rule::new(grant).ok()?;
        let mut grant = policy.lacking(&wanted)?;
        let own =
            policy.rules.iter().find(|rule| rule.scheme().is_some() && rule.scheme() == wanted.scheme());
        grant.credential = own.map_or(grant.credential, |rule| rule.grant.credential.clone());
        let in_action = grant.actions.iter().flatten().find_map(|action| {
            let is_close =
                |it: &&&String| strsim::osa_distance(&it.to_lowercase(), &action.to_lowercase()) <= MAX_SLIPS;
            Some(((*unknown_actions.iter().find(is_close)?).clone(), action.clone()))
        });
        let is_covered = policy.rules.iter().any(|rule| rule.covers(&wanted.target));
        let in_url =
            || differing_word(&policy.rules, &wanted.target).filter(|_| !is_covered && purpose.is_none());
        Some(MissingGrant { purpose: purpose.cloned(), misspelling: in_action.or_else(in_url), grant })
    };
    wanted.iter().filter_map(missing).collect()
}

impl EgressPolicy {
    /// The part of `wanted` that no rule allows. As for a request, only the rules with the longest path count.
    fn lacking(&self, wanted: &Rule) -> Option<Grant> {
        let covering: Vec<_> = self.rules.iter().filter(|rule| rule.covers(&wanted.target)).collect();
        let depth = covering.first().map(|rule| rule.target.depth());
        let peers = covering.iter().filter(|rule| Some(rule.target.depth()) == depth);
        let peers: Vec<_> =
            peers.filter(|rule| rule.scheme().is_some() || wanted.scheme().is_none()).collect();
        // Where the plugin names several methods and actions, it does not say which go together.
        let allows = |methods: &[Method], action: Option<&str>| {
            peers.iter().any(|rule| methods.iter().any(|method| rule.allows(method, action)))
        };
        let (mut grant, any) = (wanted.grant.clone(), [Method::GET, Method::POST]);
        let methods = wanted.methods().unwrap_or(&any);
        let is_lacking = match &mut grant.actions {
            Some(actions) => {
                actions.retain(|action| !allows(methods, Some(action)));
                !actions.is_empty()
            }
            None if wanted.methods().is_none() => peers.is_empty(),
            None => methods.iter().any(|method| !peers.iter().any(|rule| rule.allows_method(method))),
        };
        is_lacking.then_some(grant)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn missing(granted: Value) -> Vec<MissingGrant> {
        let keys = json!({"scheme": "tencent", "secret": "any"});
        let required = json!({
            "egress": [
                {"url": "https://api.example/clusters/production", "methods": ["GET", "PUT"]},
                {"url": "https://rpc.example/", "credential": keys, "actions": ["DescribeGroups", "ModifyGroup"]},
            ],
            "optional": [{"for": "prices", "egress": [{"url": "https://prices.example/list", "methods": ["GET"]}]}],
        });
        let granted: Vec<Grant> = serde_json::from_value(granted).unwrap();
        missing_grants(&granted, &serde_json::from_value(required).unwrap())
    }

    fn rpc(actions: Value) -> Value {
        json!({"url": "https://rpc.example/", "credential": {"scheme": "tencent", "secret": "mine"}, "actions": actions})
    }

    #[test]
    fn wider_or_split_grants_lack_only_what_is_optional() {
        let granted =
            json!([{"url": "https://api.example/"}, rpc(json!(["Describe*"])), rpc(json!(["ModifyGroup"]))]);
        let purposes = Vec::from_iter(missing(granted).into_iter().map(|it| it.purpose));
        assert_eq!(purposes, [Some("prices".to_owned())]);
    }

    #[test]
    fn a_misspelt_action_or_name_is_pointed_out() {
        let granted = json!([{"url": "https://api.example/clusters/prodution"}, rpc(json!(["Describe*", "ModifyGroups"]))]);
        let [url, action, _] = &missing(granted)[..] else { panic!() };
        assert_eq!(url.misspelling, Some(("prodution".into(), "production".into())));
        assert_eq!(action.misspelling, Some(("ModifyGroups".into(), "ModifyGroup".into())));
        assert_eq!(json!(action.grant), rpc(json!(["ModifyGroup"])));
    }

    #[test]
    fn a_method_a_credential_or_a_longer_path_can_be_what_is_lacking() {
        let narrow = json!({"url": "https://api.example/clusters", "methods": ["GET"]});
        let unsigned = json!({"url": "https://rpc.example/"});
        assert_eq!(missing(json!([{"url": "https://api.example/"}, narrow, unsigned])).len(), 3);
    }
}
