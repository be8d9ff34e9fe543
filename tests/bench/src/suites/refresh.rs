//! A listing of the groups and of each one's members, through the host's egress to a cloud that is far away.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use cloudplug_fleet::BACKGROUND_READS;
use cloudplug_plugin_tencent::Tencent;
use cloudplug_sdk::Groups;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::repeat;
use crate::report::{Row, Target, Unit};
use crate::rig::plugins::{self, Sandboxed, native};
use crate::rig::{block_on, cloud, timed};
use crate::scale::Scale;

const LATENCY: Duration = Duration::from_millis(50);

pub fn run(scale: Scale) -> Result<Vec<Row>> {
    let cloud = cloud::start(cloudplug_sim::Tencent, scale.groups, scale.group_size)?;
    cloud.freeze();
    let (config, http) = (cloud::provider_spec(&cloud)["config"].take(), cloud::egress(&cloud)?);
    let plugin = Sandboxed::new()?.load(&plugins::shipped("tencent")?, config.clone(), http.clone())?;
    let is_whole = |counts: Vec<usize>| {
        ensure!(counts.iter().sum::<usize>() == scale.machines(), "machines are missing: {counts:?}");
        Ok(())
    };

    let sandboxed = || {
        let groups = block_on(plugin.list_groups())?;
        let reads =
            stream::iter(&groups).map(|group| plugin.list_members(group)).buffer_unordered(BACKGROUND_READS);
        is_whole(block_on(reads.map_ok(|members| members.len()).try_collect())?)
    };
    // A native plugin's memo belongs to its thread, so the threads must outlast a refresh as the sandbox's memo does.
    let hosted = || plugins::host_natively(config.clone(), http.clone());
    let _host = hosted();
    let (jobs, queue) = std::sync::mpsc::channel();
    let (report, counts) = std::sync::mpsc::channel();
    let queue = Mutex::new(queue);
    thread::scope(|scope| {
        for _ in 0..BACKGROUND_READS {
            scope.spawn(|| {
                let _host = hosted();
                for group in std::iter::from_fn(|| queue.lock().recv().ok()) {
                    let _ = report.send(native(Tencent::list_members(&group)).map(|members| members.len()));
                }
            });
        }
        let natively = move || {
            let groups = native(Tencent::list_groups())?;
            let asked = groups.len();
            for group in groups {
                ensure!(jobs.send(group).is_ok(), "the readers have gone");
            }
            is_whole(counts.iter().take(asked).collect::<Result<_>>()?)
        };
        cloud.set_latency(LATENCY);
        sandboxed().and_then(|()| natively())?;
        let [ours, theirs] = repeat(scale.repeats, || Ok([timed(sandboxed)?, timed(&natively)?]))?;
        let row =
            Row::new(format!("Whole refresh at {} ms latency", LATENCY.as_millis()), Unit::Seconds, ours);
        Ok(vec![row.beside("native", theirs).target(Target::Ratio(1.05))])
    })
}
