//! A simulated cloud, and the host's own egress to it.

use std::sync::Arc;

use anyhow::Result;
use cloudplug_egress::Gateway;
use cloudplug_model::{Grant, Http};
use cloudplug_sim::{GroupSpec, InstanceTypes, RateLimits, SimulatedCloud, Vendor};
use serde_json::{Value, json};

use super::block_on;

/// Its machines run, but register no Nodes.
pub fn start(vendor: impl Vendor, groups: usize, size: usize) -> Result<SimulatedCloud> {
    let cloud = block_on(SimulatedCloud::start(vendor, None))?;
    cloud.set_rate_limits(RateLimits::Off);
    let InstanceTypes { small, large, gpu } = cloud.instance_types();
    for (index, instance_type) in (0..groups).zip([small, large, gpu].into_iter().cycle()) {
        let spec = GroupSpec::new(&format!("pool{index}"), instance_type);
        cloud.add_group(spec.size(size as u32).bounds(0, 2 * size as u32 + 1))?;
    }
    Ok(cloud)
}

/// Its Secret has the cloud's name. Requests are not paced, since a wait would hide every other cost.
pub fn provider_spec(cloud: &SimulatedCloud) -> Value {
    let mut spec = cloud.provider_spec(cloud.name());
    for grant in spec["egress"].as_array_mut().into_iter().flatten() {
        grant["rateLimit"] = json!({"perMinute": 600_000});
    }
    spec
}

pub fn egress(cloud: &SimulatedCloud) -> Result<Arc<dyn Http>> {
    let grants: Vec<Grant> = serde_json::from_value(provider_spec(cloud)["egress"].take())?;
    Ok(Gateway::new(cloud.name(), Arc::new(cloud.secret_data())).open(&grants)?)
}
