//! What TKE knows: the cluster's network, which scaling groups are the cluster's, and pod limits.

use std::collections::BTreeMap;
use std::time::Duration;

use cloudplug_sdk::FailureKind::{Throttled, Transient, Unauthorized};
use cloudplug_sdk::{Failure, Outcome, memo};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Api, BATCH, Listed, Paged, Service, TKE, filter, incomplete, nullable};

const NETWORK_TTL: Duration = Duration::from_secs(10 * 60);
const POOL_ID_TTL: Duration = Duration::from_secs(24 * 3600);

/// How the cluster gives addresses to pods.
#[derive(Hash, Serialize, Deserialize)]
pub struct Network {
    /// The size of each Node's share of the pod range.
    pub addresses_per_node: Option<u32>,
    /// Pods take their addresses from ENIs by default.
    pub eni_only: bool,
    /// Pods can ask for ENIs.
    pub has_eni: bool,
    vpc_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Cluster {
    cluster_network_settings: Option<NetworkSettings>,
    /// JSON inside a string.
    property: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkSettings {
    max_node_pod_num: Option<u32>,
    vpc_id: Option<String>,
}

impl Listed for Cluster {
    const SERVICE: Service = TKE;
    const ACTION: &'static str = "DescribeClusters";
}

impl Network {
    pub fn remembered(api: &Api) -> Outcome<Self> {
        memo::get(&api.key("network")).map_or_else(|| Self::read(api), Ok)
    }

    pub fn vpc(&self) -> Outcome<&str> {
        self.vpc_id.as_deref().ok_or_else(|| incomplete(Cluster::ACTION, "VpcId"))
    }

    /// Also proves that the cluster exists, where the cloud itself would only answer with an empty list.
    pub fn read(api: &Api) -> Outcome<Self> {
        let (id, region) = (&api.config.cluster_id, &api.config.region);
        let answer = api.list::<Cluster>(&json!({"ClusterIds": [id]}))?;
        let Some(cluster) = answer.items.into_iter().next() else {
            let message =
                format!("this account has no cluster {id} in {region}; check clusterId, region and the keys");
            return Err(Failure::invalid("ResourceNotFound.ClusterNotFound", message)
                .with_request_id(answer.request_id));
        };
        let property: Value =
            serde_json::from_slice(cluster.property.unwrap_or_default().as_bytes()).unwrap_or_default();
        let eni_only = property["NetworkType"] == "VPC-CNI";
        let network = Self {
            addresses_per_node: cluster.cluster_network_settings.as_ref().and_then(|it| it.max_node_pod_num),
            vpc_id: cluster.cluster_network_settings.and_then(|it| it.vpc_id),
            eni_only,
            has_eni: eni_only || property["VpcCniType"].as_str().is_some_and(|kind| !kind.is_empty()),
        };
        memo::put(&api.key("network"), &network, NETWORK_TTL);
        Ok(network)
    }
}

/// A node pool, or a scaling group that joined the cluster before there were pools.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Pool {
    pub node_pool_id: Option<String>,
    #[serde(rename = "AutoscalingGroupId", deserialize_with = "nullable")]
    pub group_id: String,
    #[serde(deserialize_with = "nullable")]
    life_state: String,
    #[serde(rename = "AutoscalingGroupStatus", deserialize_with = "nullable")]
    autoscaler: String,
    #[serde(deserialize_with = "nullable")]
    pub labels: Vec<Label>,
    #[serde(deserialize_with = "nullable")]
    pub taints: Vec<Taint>,
}

#[derive(Hash, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Label {
    pub name: Option<String>,
    pub value: Option<String>,
}

#[derive(Hash, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Taint {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<String>,
}

impl Listed for Pool {
    const SERVICE: Service = TKE;
    const ACTION: &'static str = "DescribeClusterNodePools";
}

impl Pool {
    /// The pools whose scaling groups the configuration selects, by group ID. `only` narrows them to one.
    pub fn selected(api: &Api, only: Option<&str>) -> Outcome<BTreeMap<String, Self>> {
        let configured = api.config.groups.as_ref();
        let wanted = |id: &str| {
            !id.is_empty()
                && only.is_none_or(|only| only == id)
                && configured.is_none_or(|ids| ids.contains(id))
        };
        let listed = match only.map(|id| Self::as_last_seen(api, id)).transpose()?.flatten() {
            Some(pool) => vec![pool],
            None => Self::all(api)?,
        };
        let mut pools: BTreeMap<_, _> = (listed.into_iter())
            .filter(|pool| wanted(&pool.group_id) && pool.life_state != "deleted")
            .map(|pool| (pool.group_id.clone(), pool))
            .collect();

        // Older groups do not show their taints, so they are managed only when they are named.
        let others: Vec<_> =
            configured.into_iter().flatten().filter(|id| wanted(id) && !pools.contains_key(*id)).collect();
        for batch in others.chunks(BATCH) {
            let body = json!({"ClusterId": api.config.cluster_id, OlderGroup::IDS: batch});
            for OlderGroup { auto_scaling_group_id: id, status, labels } in api.pages(body)? {
                if batch.contains(&&id) {
                    let pool = Self { group_id: id.clone(), autoscaler: status, labels, ..Self::default() };
                    pools.insert(id, pool);
                }
            }
        }
        Ok(pools)
    }

    fn all(api: &Api) -> Outcome<Vec<Self>> {
        let answer = api.list::<Self>(&json!({"ClusterId": api.config.cluster_id}))?;
        if answer.total_count.is_some_and(|total| total > answer.items.len()) {
            return Err(incomplete(Self::ACTION, "entry for some pools").with_request_id(answer.request_id));
        }
        if answer.items.is_empty() {
            Network::read(api)?;
        }
        for pool in &answer.items {
            memo::put(&api.key(&pool.group_id), &pool.node_pool_id, POOL_ID_TTL);
        }
        Ok(answer.items)
    }

    /// Asks for the one pool that had this scaling group, since no filter takes a group's ID. None proves nothing.
    fn as_last_seen(api: &Api, group_id: &str) -> Outcome<Option<Self>> {
        let Some(pool_id) = memo::get::<String>(&api.key(group_id)) else { return Ok(None) };
        let mut body = filter("NodePoolsId", &[&pool_id]);
        body["ClusterId"] = json!(api.config.cluster_id);
        let pools = match api.list::<Self>(&body) {
            Err(failure) if matches!(failure.kind, Throttled | Transient | Unauthorized) => {
                return Err(failure);
            }
            answer => answer.map(|answer| answer.items).unwrap_or_default(),
        };
        Ok(pools.into_iter().find(|pool| pool.group_id == group_id && pool.life_state != "deleted"))
    }

    pub fn is_changing(&self) -> bool {
        matches!(self.life_state.as_str(), "creating" | "updating" | "deleting")
    }

    pub fn frozen(&self) -> Option<&'static str> {
        match (self.life_state.as_str(), self.autoscaler.as_str()) {
            ("deleting", _) => Some("its node pool is being deleted"),
            (_, "enabled" | "enabling") => {
                Some("TKE's own autoscaler drives it; turn auto scaling off on the node pool")
            }
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct OlderGroup {
    auto_scaling_group_id: String,
    #[serde(default, deserialize_with = "nullable")]
    status: String,
    #[serde(default, deserialize_with = "nullable")]
    labels: Vec<Label>,
}

impl Listed for OlderGroup {
    const SERVICE: Service = TKE;
    const ACTION: &'static str = "DescribeClusterAsGroups";
}

impl Paged for OlderGroup {
    const IDS: &'static str = "AutoScalingGroupIds";

    fn id(&self) -> &str {
        &self.auto_scaling_group_id
    }
}

/// How many pods of one instance type can have an ENI address, and how many a whole ENI.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct EniLimits {
    #[serde(rename = "TKERouteENINonStaticIP", deserialize_with = "nullable")]
    pub addresses: u32,
    #[serde(rename = "TKEDirectENI", deserialize_with = "nullable")]
    pub interfaces: u32,
}

impl EniLimits {
    pub fn least(self, other: Self) -> Self {
        Self {
            addresses: self.addresses.min(other.addresses),
            interfaces: self.interfaces.min(other.interfaces),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct LimitsRow {
    #[serde(default, deserialize_with = "nullable")]
    instance_type: String,
    pod_limits: Option<EniLimits>,
}

impl Listed for LimitsRow {
    const SERVICE: Service = TKE;
    const ACTION: &'static str = "DescribeVpcCniPodLimits";
}

/// By instance type, the least over its zones. `None` where a row has no figures.
pub struct PodLimits(BTreeMap<String, Option<EniLimits>>);

impl PodLimits {
    /// For one type or for all. A cluster without VPC-CNI has none.
    pub fn read(api: &Api, network: &Network, instance_type: Option<&str>) -> Outcome<Self> {
        let mut limits = BTreeMap::new();
        if network.has_eni {
            let body = instance_type.map_or(json!({}), |name| json!({"InstanceType": name}));
            for row in api.list::<LimitsRow>(&body)?.items {
                let least = limits.entry(row.instance_type).or_insert(row.pod_limits);
                *least = least.zip(row.pod_limits).map(|(a, b)| a.least(b));
            }
        }
        Ok(Self(limits))
    }

    pub fn of(&self, instance_type: &str) -> Outcome<EniLimits> {
        self.0.get(instance_type).copied().unwrap_or(Some(EniLimits::default())).ok_or_else(|| {
            Failure::invalid("NoPodLimits", format!("TKE lists {instance_type} without its pod limits"))
        })
    }
}
