//! What a sandbox for each call costs: a new instance, and a `poll` that has nothing to do.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cloudplug_sandbox::Ungranted;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{medians, repeat};
use crate::report::{Row, Target, Unit};
use crate::rig::client::{Client, Read};
use crate::rig::constant::Constant;
use crate::rig::plugins::{self, NO_TOOLS, Sandboxed};
use crate::rig::site::Site;
use crate::rig::{block_on, timed};

pub fn run(site: &Site, examples: &TempDir) -> Result<Vec<Row>> {
    let (scale, sandboxed) = (site.scale, Sandboxed::new()?);
    let constant = Constant::start(site.host.grpc_port, site.cluster.plane.dir())?;
    let mut client = Client::new(constant.port)?;
    let subject = client.subjects()?.pop().context("the host has no machines")?;
    let mut measure = |name: String, wasm: &[u8], config: Value, calls: usize| {
        let plugin = sandboxed.load(wasm, config, Arc::new(Ungranted))?;
        let call = || {
            let answer = block_on(plugin.poll(""));
            let is_refused = answer.as_ref().is_err_and(|it| it.code == "NoOperations");
            ensure!(is_refused, "poll answered {answer:?}");
            Ok(())
        };
        let [ours, theirs] = repeat(scale.repeats, || {
            let [ours] = medians(calls, || Ok([timed(call)?]))?;
            let [theirs] = medians(scale.calls, || Ok([client.time(Read::Refresh, &subject)?]))?;
            Ok([ours, theirs])
        })?;
        anyhow::Ok(Row::new(name, Unit::Seconds, ours).beside("gRPC round trip", theirs))
    };

    let name = |language| format!("New instance and empty call, {language}");
    let rust = measure(name("rust"), &plugins::shipped("kwok")?, json!({}), scale.calls)?;
    let mut rows = vec![rust.target(Target::Ratio(0.5))];
    for language in scale.languages {
        let config = json!({"endpoint": "http://127.0.0.1"});
        rows.push(match plugins::example(language, examples)? {
            Some(file) => measure(name(language), &std::fs::read(file)?, config, scale.calls / 10)?,
            None => Row::not_run(name(language), NO_TOOLS),
        });
    }
    Ok(rows)
}
