//! What a Provider lets its plugin reach over HTTP. The comments here are the CRD's documentation.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ClusterGrant;

/// Lets the plugin send requests to one origin, below one path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// An origin and a path prefix of whole segments, such as `https://api.example.com/v1/clusters/c1/`.
    #[schemars(length(max = 2048), regex(pattern = r"^https?://[^\s?#@/]+(/[^\s?#]*)?$"))]
    pub url: String,
    /// What the host adds to each request. The plugin never sees it, unless the scheme is `expose`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<Credential>,
    /// The HTTP methods allowed. By default, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<String>>,
    /// Where a request names its action. The action then decides whether it is a read, and the method does not.
    /// The schemes `alibaba`, `aws` and `tencent` know their cloud's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_in: Option<ActionIn>,
    /// The actions allowed, where a final `*` matches the rest. By default, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<String>>,
    /// The actions that only read. By default, `Describe*` and `List*`, or none if the action is in the path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_actions: Option<Vec<String>>,
    /// Compare the path without regard to letter case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_case: bool,
    /// How fast requests under this grant are sent. By default, 1,200 a minute with a burst of 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    /// PEM certificates to trust for this origin, in place of the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// Private ranges, such as `10.0.0.0/8`, that the host name may resolve to. By default, none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_networks: Vec<String>,
}

/// Exactly one of `header`, `parameter` and `path`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ActionIn {
    /// The name of a header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// The name of a parameter, in the query or in a form body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// The last segment of the path, or what follows a `:` in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub path: bool,
}

/// A scheme, and exactly one of `secret`, `workloadIdentity` and `machineRole`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub scheme: Scheme,
    /// A Secret in the host's namespace, with the keys that the scheme needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// Exchange the token that the cloud projects into the host's pod for temporary credentials.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub workload_identity: bool,
    /// Take temporary credentials from the metadata service of the machine that runs the host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub machine_role: bool,
    /// For `header`: the header's name. By default, `Authorization`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// For `header`: what goes before the Secret's `value`, such as `Bearer `.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// Where the host asks for tokens or temporary keys. `oauth2` and `openstack` need it; the others have a default.
    /// This address receives the Secret's values or the pod's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
    /// For schemes that ask for an OAuth2 token: the scopes to ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
}

/// How a request is authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    Header,
    Basic,
    Oauth2,
    Ovh,
    Azure,
    Alibaba,
    Tencent,
    Aws,
    Google,
    Openstack,
    Expose,
}

impl Scheme {
    /// As a Provider spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::Basic => "basic",
            Self::Oauth2 => "oauth2",
            Self::Ovh => "ovh",
            Self::Azure => "azure",
            Self::Alibaba => "alibaba",
            Self::Tencent => "tencent",
            Self::Aws => "aws",
            Self::Google => "google",
            Self::Openstack => "openstack",
            Self::Expose => "expose",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// Requests a minute, sustained.
    #[schemars(range(min = 1, max = 600_000))]
    pub per_minute: u32,
    /// Requests that may go at once after a quiet time. By default, a second's worth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000))]
    pub burst: Option<u32>,
}

/// What a plugin asks for, given its config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct RequiredGrants {
    pub egress: Vec<Grant>,
    pub cluster: ClusterGrant,
    pub optional: Vec<OptionalGrants>,
}

/// Grants that one feature needs. The plugin works without them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct OptionalGrants {
    /// The feature, such as `prices`.
    #[serde(rename = "for")]
    pub purpose: String,
    #[serde(default)]
    pub egress: Vec<Grant>,
    #[serde(default)]
    pub cluster: ClusterGrant,
}

/// The Secrets of the host's namespace, as they are now.
pub trait Secrets: Send + Sync {
    fn get(&self, name: &str) -> Option<BTreeMap<String, Vec<u8>>>;

    /// None if they are not in a cluster.
    fn namespace(&self) -> Option<&str> {
        None
    }
}

/// One Secret's keys and values, whatever name is asked for.
impl Secrets for BTreeMap<String, String> {
    fn get(&self, _: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        Some(self.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect())
    }
}
