//! The results, as a table, as JSON and as a chart.

mod chart;
mod row;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

pub use self::row::{Row, Samples, Target, Unit};
use crate::scale::Scale;

#[derive(Serialize)]
pub struct Report {
    hardware: String,
    scale: Scale,
    pub rows: Vec<Row>,
}

impl Report {
    pub fn new(scale: Scale) -> Result<Self> {
        let field = |file, name| crate::rig::proc_field(Path::new(file), name);
        let hardware = format!(
            "{} cores of {}, {} of memory, Linux {}",
            std::thread::available_parallelism()?,
            field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into()),
            field("/proc/meminfo", "MemTotal")?,
            fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        );
        Ok(Self { hardware, scale, rows: Vec::new() })
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let write = || {
            fs::create_dir_all(dir)?;
            fs::write(dir.join("results.md"), self.table())?;
            fs::write(dir.join("results.json"), serde_json::to_vec_pretty(self)?)?;
            fs::write(dir.join("results.svg"), chart::draw(&self.rows))
        };
        write().with_context(|| format!("cannot write the results into {}", dir.display()))
    }

    pub fn table(&self) -> String {
        let head = "| Measure | cloudplug | Beside | Ratio | Target |\n|---|---|---|---|---|\n";
        let lines: String = self.rows.iter().map(line).collect();
        format!("{head}{lines}\nMedians, with the least and the most of the repeats. On {}.\n", self.hardware)
    }
}

fn line(row: &Row) -> String {
    let beside =
        row.baseline.as_ref().map(|(name, theirs)| format!("{}, {name}", row.unit.show(theirs.median())));
    let (ours, ratio) = match row.ratios() {
        _ if row.ours.0.is_empty() => (String::new(), String::new()),
        Some(ratios) => (row.unit.show(row.ours.median()), ratios.spread(|ratio| format!("{ratio:.2}"))),
        None => (row.ours.spread(|value| row.unit.show(value)), String::new()),
    };
    let target = match row.target {
        Target::None => String::new(),
        Target::Ratio(most) => format!("{most}"),
        Target::Equal => "equal".into(),
        Target::AtMost(most) => row.unit.show(most),
        Target::NotRun(why) => format!("not run: {why}"),
    };
    let verdict = row.is_met().map_or("", |met| if met { ": met" } else { ": **missed**" });
    format!("| {} | {ours} | {} | {ratio} | {target}{verdict} |\n", row.measure, beside.unwrap_or_default())
}
