//! What a swap takes beyond the work that it cannot do without.

use anyhow::Result;
use cloudplug_fleet::BACKGROUND_READS;
use cloudplug_model::{Cloud, Outcome};
use futures::{StreamExt, TryStreamExt, stream};

use super::repeat;
use crate::report::{Row, Target, Unit};
use crate::rig::plugins::Sandboxed;
use crate::rig::site::{self, Site};
use crate::rig::{block_on, cloud, timed};

pub fn run(site: &Site) -> Result<Vec<Row>> {
    let sandboxed = Sandboxed::new()?;
    let (config, http) = (cloud::provider_spec(&site.cloud)["config"].take(), cloud::egress(&site.cloud)?);
    let [ours, theirs] = repeat(site.scale.repeats, || {
        let refresh = site.swap()?;
        refresh.finish()?;
        let wasm = site::new_plugin()?;
        let alone = timed(|| {
            let plugin = sandboxed.load(&wasm, config.clone(), http.clone())?;
            Ok(block_on(trial_reads(&*plugin))?)
        });
        Ok([refresh.swap_seconds, alone?])
    })?;
    let row = Row::new("ConfigMap written to new plugin serving", Unit::Seconds, ours);
    Ok(vec![row.beside("compile and trial alone", theirs).target(Target::Ratio(1.25))])
}

async fn trial_reads(plugin: &dyn Cloud) -> Outcome<()> {
    plugin.probe().await?;
    let read = async |group| {
        plugin.list_members(&group).await?;
        plugin.template(&group).await.map(drop)
    };
    stream::iter(plugin.list_groups().await?).map(read).buffer_unordered(BACKGROUND_READS).try_collect().await
}
