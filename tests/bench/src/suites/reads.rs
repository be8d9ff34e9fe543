//! Each of Cluster Autoscaler's reads, from the host and from the constant server by turns.

use std::thread;

use anyhow::{Context, Result, anyhow};

use super::repeat;
use crate::report::{Row, Samples, Target, Unit};
use crate::rig::client::{Client, Read, Subject};
use crate::rig::constant::Constant;
use crate::rig::site::Site;

const BASELINE: &str = "constant server";

pub fn run(site: &Site) -> Result<Vec<Row>> {
    let scale = site.scale;
    let mut pair = Pair::new(site)?;
    let (mut medians, mut tails) = (Vec::new(), Vec::new());
    for read in Read::all() {
        let [median, their_median, p99, their_p99] = repeat(scale.repeats, || {
            let [ours, theirs] = repeat(scale.calls, || pair.time(read))?;
            Ok([ours.median(), theirs.median(), ours.quantile(0.99), theirs.quantile(0.99)])
        })?;
        medians.push(row(&format!("{read:?}"), median, their_median));
        tails.push(row(&format!("{read:?}"), p99, their_p99));
    }
    let [swap, their_swap, refresh, their_refresh] = repeat(scale.repeats, || {
        let (refresh, [swap, their_swap]) = pair.p99_during(|| site.swap())?;
        let ((), [refresh, their_refresh]) = pair.p99_during(|| refresh.finish())?;
        Ok([swap, their_swap, refresh, their_refresh])
    })?;
    let mut rows = vec![
        worst("median", &medians)?.target(Target::Ratio(1.1)),
        worst("p99", &tails)?.target(Target::Ratio(2.0)),
        row("Reads during a refresh, p99", refresh, their_refresh).target(Target::Ratio(2.0)),
        row("Reads during a swap, p99", swap, their_swap).target(Target::Ratio(2.0)),
    ];
    rows.extend(medians.into_iter().map(|row| Row { measure: format!("`{}`, median", row.measure), ..row }));
    Ok(rows)
}

fn row(measure: &str, ours: Samples, theirs: Samples) -> Row {
    Row::new(measure, Unit::Seconds, ours).beside(BASELINE, theirs)
}

fn worst(figure: &str, rows: &[Row]) -> Result<Row> {
    let ratio = |row: &Row| row.ratios().unwrap_or_default().median();
    let row = rows.iter().max_by(|a, b| ratio(a).total_cmp(&ratio(b))).context("nothing was read")?;
    Ok(Row { measure: format!("Worst read, {figure} ({})", row.measure), ..row.clone() })
}

/// The host and the constant server, each with a client.
struct Pair {
    clients: [Client; 2],
    subjects: Vec<Subject>,
    turn: usize,
    _constant: Constant,
}

impl Pair {
    fn new(site: &Site) -> Result<Self> {
        let constant = Constant::start(site.host.grpc_port, site.cluster.plane.dir())?;
        let mut clients = [Client::new(site.host.grpc_port)?, Client::new(constant.port)?];
        let subjects = clients[0].subjects()?;
        // The constant server learns every reply before any is timed.
        for read in Read::all() {
            subjects.iter().try_for_each(|subject| clients[1].time(read, subject).map(drop))?;
        }
        Ok(Self { clients, subjects, turn: 0, _constant: constant })
    }

    fn time(&mut self, read: Read) -> Result<[f64; 2]> {
        self.turn += 1;
        let subject = &self.subjects[self.turn % self.subjects.len()];
        let [ours, theirs] = &mut self.clients;
        Ok([ours.time(read, subject)?, theirs.time(read, subject)?])
    }

    /// Makes every kind of read, over and over, until `work` is done.
    fn p99_during<T: Send>(&mut self, work: impl FnOnce() -> Result<T> + Send) -> Result<(T, [f64; 2])> {
        thread::scope(|scope| {
            let (work, mut samples) = (scope.spawn(work), [Samples::default(), Samples::default()]);
            while samples[0].0.is_empty() || !work.is_finished() {
                for read in Read::all() {
                    samples.iter_mut().zip(self.time(read)?).for_each(|(samples, time)| samples.0.push(time));
                }
            }
            let done = work.join().map_err(|_| anyhow!("the work panicked"))??;
            Ok((done, samples.map(|samples| samples.quantile(0.99))))
        })
    }
}
