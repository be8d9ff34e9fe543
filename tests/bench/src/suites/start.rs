//! A host with one example plugin: how long it takes to serve, and the memory that it then holds.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use cloudplug_sim::{ControlPlane, Mini};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::repeat;
use crate::report::{Row, Samples, Target, Unit};
use crate::rig::cluster::{Cluster, PROVIDERS};
use crate::rig::host::Host;
use crate::rig::plugins::{self, NO_TOOLS};
use crate::rig::{block_on, cloud, until};
use crate::scale::Scale;

pub fn run(scale: Scale, examples: &TempDir) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (index, language) in scale.languages.iter().enumerate() {
        let (start, memory) = (
            format!("Start with a warm compile cache, {language}"),
            format!("Resident memory, {language} alone"),
        );
        let Some(plugin) = plugins::example(language, examples)? else {
            rows.extend([start, memory].map(|measure| Row::not_run(measure, NO_TOOLS)));
            continue;
        };
        let [cold, warm, resident] = measure(&plugin, scale.slow_repeats)?;
        let target = if index == 0 { Target::Ratio(0.1) } else { Target::None };
        rows.push(Row::new(start, Unit::Seconds, warm).beside("cold", cold).target(target));
        rows.push(Row::new(memory, Unit::Mebibytes, resident));
    }
    Ok(rows)
}

fn measure(plugin: &Path, repeats: usize) -> Result<[Samples; 3]> {
    let cluster = Cluster::new(block_on(ControlPlane::without_controllers())?)?;
    let mini = cloud::start(Mini, 0, 0)?;
    std::fs::copy(plugin, cluster.plane.dir().join("mini.wasm"))?;
    cluster.connect(&mini, json!({"file": "mini.wasm"}))?;
    let until_status_has = |field: &str| {
        until(&format!("the Provider has a {field}"), Duration::from_millis(100), || {
            let provider: Value =
                serde_json::from_str(&cluster.get(&format!("{PROVIDERS}/{}", mini.name()))?)?;
            Ok(!provider["status"][field].is_null())
        })
    };
    let start = |cache: &TempDir| {
        let began = Instant::now();
        let host = Host::start(&cluster, cache.path())?;
        let seconds = began.elapsed().as_secs_f64();
        // So every later start begins as a restart does: from the copy that is kept in the cluster.
        until_status_has("lastGood")?;
        let has_listed = || Ok(host.plugin_calls(&[r#"function="list-offerings""#, r#"outcome="Ok""#])? > 0);
        until("the catalog has been read", Duration::from_millis(100), has_listed)?;
        anyhow::Ok((seconds, host.resident()?))
    };
    repeat(repeats, || {
        let cache = TempDir::new()?;
        let ((cold, _), (warm, resident)) = (start(&cache)?, start(&cache)?);
        Ok([cold, warm, resident])
    })
}
