//! The host's memory, and how its costs grow with the cluster.

use anyhow::Result;

use super::{medians, repeat};
use crate::report::{Row, Target, Unit};
use crate::rig::client::{Client, Read};
use crate::rig::site::Site;
use crate::rig::timed;

/// The first sample is from a host that has just started, and the others each follow a swap and a refresh.
pub fn memory(site: &Site) -> Result<Vec<Row>> {
    let [resident] = repeat(site.scale.repeats, || {
        let resident = site.host.resident()?;
        site.swap()?.finish().map(|()| [resident])
    })?;
    Ok(vec![
        Row::new("Resident memory, five plugins", Unit::Mebibytes, resident).target(Target::AtMost(80.0)),
    ])
}

pub fn run(usual: &Site) -> Result<Vec<Row>> {
    let (scale, large) = (usual.scale, Site::start(usual.scale.grown())?);
    let reader = |site: &Site| {
        let mut client = Client::new(site.host.grpc_port)?;
        let mut subjects = client.subjects()?.into_iter().cycle();
        let mut reads = Read::OF_A_GROUP.into_iter().cycle();
        anyhow::Ok(move || match reads.next().zip(subjects.next()) {
            Some((read, subject)) => client.time(read, &subject),
            None => anyhow::bail!("the host has no machines"),
        })
    };
    let (mut read_large, mut read_usual) = (reader(&large)?, reader(usual)?);
    let reads = repeat(scale.repeats, || medians(5 * scale.calls, || Ok([read_large()?, read_usual()?])))?;

    let refresh = |site: &Site| site.swap().and_then(|refresh| timed(|| refresh.finish()));
    let [large_refresh, usual_refresh, large_memory, usual_memory] = repeat(scale.slow_repeats, || {
        Ok([refresh(&large)?, refresh(usual)?, large.host.resident()?, usual.host.resident()?])
    })?;

    let row = |what, unit, [ours, theirs]: [_; 2], most| {
        Row::new(format!("{} machines: {what}", large.scale.machines()), unit, ours)
            .beside(format!("{} machines", scale.machines()), theirs)
            .target(Target::Ratio(most))
    };
    Ok(vec![
        row("reads of a group, median", Unit::Seconds, reads, 1.1),
        row("whole refresh", Unit::Seconds, [large_refresh, usual_refresh], 11.0),
        row("resident memory", Unit::Mebibytes, [large_memory, usual_memory], 11.0),
    ])
}
