//! Tencent's plugin at work on answers that are already in memory.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use cloudplug_model::{Caller, Http, HttpRequest, HttpResponse, Outcome};
use cloudplug_plugin_tencent::Tencent;
use cloudplug_sdk::{Catalog, Groups};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{medians, repeat};
use crate::report::{Row, Target, Unit};
use crate::rig::plugins::{self, Sandboxed, native};
use crate::rig::{block_on, cloud, timed};
use crate::scale::Scale;

const ZONES: usize = 6;
/// On demand and spot.
const CHARGE_TYPES: usize = 2;

pub fn run(scale: Scale) -> Result<Vec<Row>> {
    let size = scale.batch;
    let cloud = cloud::start(cloudplug_sim::Tencent, 1, size)?;
    let http = Arc::new(Canned { live: cloud::egress(&cloud)?, types: size, answers: Mutex::default() });
    let config = cloud::provider_spec(&cloud)["config"].take();
    let plugin = Sandboxed::new()?.load(&plugins::shipped("tencent")?, config.clone(), http.clone())?;
    let host = plugins::host_natively(config, http);

    let compare = |measure, records, ours: &dyn Fn() -> Result<usize>, theirs: &dyn Fn() -> Result<usize>| {
        let counts = [ours()?, theirs()?];
        ensure!(counts == [records; 2], "{measure}: {counts:?} records instead of {records}");
        let turn = || {
            host.take_requests();
            Ok([timed(ours)?, timed(theirs)?])
        };
        let [ours, theirs] = repeat(scale.repeats, || medians(scale.calls.div_ceil(100), turn))?;
        Ok(Row::new(measure, Unit::Seconds, ours).beside("native", theirs).target(Target::Ratio(1.5)))
    };
    let group = block_on(plugin.list_groups())?.pop().context("no group is listed")?;
    let native_group = native(Tencent::list_groups())?.pop().context("no group is listed")?;
    let members = compare(
        format!("Members of {size} machines"),
        size,
        &|| Ok(block_on(plugin.list_members(&group))?.len()),
        &|| Ok(native(Tencent::list_members(&native_group))?.len()),
    )?;
    let catalog = compare(
        format!("Catalog of {size} types in {ZONES} zones"),
        size * (1 + ZONES * CHARGE_TYPES),
        &|| {
            Ok(block_on(plugin.list_instance_types("{}"))?.len()
                + block_on(plugin.list_offerings("{}"))?.len())
        },
        &|| {
            Ok(native(Tencent::list_instance_types("{}"))?.len()
                + native(Tencent::list_offerings("{}"))?.len())
        },
    )?;
    Ok(vec![members, catalog])
}

/// Asks the simulator once for each request, and widens its small catalog.
struct Canned {
    live: Arc<dyn Http>,
    types: usize,
    answers: Mutex<HashMap<(Headers, Vec<u8>), HttpResponse>>,
}

type Headers = Vec<(String, String)>;

#[async_trait]
impl Http for Canned {
    async fn send(&self, request: HttpRequest, caller: &dyn Caller) -> Outcome<HttpResponse> {
        let key = (request.headers.clone(), request.body.clone());
        if let Some(known) = self.answers.lock().get(&key) {
            return Ok(known.clone());
        }
        let mut answer = self.live.send(request, caller).await?;
        if let Ok(mut body) = serde_json::from_slice(&answer.body) {
            self.widen(&mut body);
            answer.body = body.to_string().into();
        }
        self.answers.lock().insert(key, answer.clone());
        Ok(answer)
    }

    fn exposed_secret(&self, _: &str) -> Option<String> {
        None
    }
}

impl Canned {
    /// Copies the first zone's rows into more zones, and the first type's into more types.
    fn widen(&self, body: &mut Value) {
        let lists =
            [("ZoneSet", 1), ("InstanceTypeConfigSet", self.types), ("InstanceTypeQuotaSet", self.types)];
        for (list, types) in lists {
            let Some(Value::Array(rows)) = body["Response"].get_mut(list) else { continue };
            let first = rows.first().cloned().unwrap_or_default();
            rows.retain(|row| ["Zone", "InstanceType"].iter().all(|key| row[key] == first[key]));
            let places = (1..=ZONES).flat_map(|zone| (0..types).map(move |serial| (zone, serial)));
            let copies = places.flat_map(|(zone, serial)| {
                rows.iter().cloned().map(move |mut row| {
                    row["Zone"] = json!(format!("ap-guangzhou-{zone}"));
                    row["InstanceType"] = json!(format!("S{}.LARGE{}", serial / 20, serial % 20));
                    row
                })
            });
            *rows = copies.collect();
        }
    }
}
