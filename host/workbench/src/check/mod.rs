//! The conformance suite: holds a plugin to what the comments of `provider.wit` promise.

mod budget;
mod cleanup;
mod context;
mod faults;
mod groups;
mod machines;
mod pages;
mod reads;
mod rehearsal;
mod report;
mod resizing;
mod rules;
mod settle;
mod writes;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::context::CheckContext;
pub use self::report::CheckReport;
use self::writes::WriteCheck;
use crate::{Error, Workbench};

pub struct CheckOptions {
    pub write: bool,
    /// What to buy. By default, what the host would choose.
    pub instance_type: Option<String>,
    pub zone: Option<String>,
    /// The name or id of one of the Provider's groups, which the check may grow and shrink.
    pub spare_group: Option<String>,
    /// How long the cloud has for one change.
    pub timeout: Duration,
    /// Ends the check after the call that is running, and cleans up.
    pub stop: CancellationToken,
    /// Ends that call and the cleaning too.
    pub abandon: CancellationToken,
}

pub async fn check(workbench: &Workbench, options: &CheckOptions) -> Result<CheckReport, Error> {
    if options.write {
        workbench.require_unpaused()?;
    }
    let context = CheckContext::new(workbench, options);
    let write_check = WriteCheck::new(&context)?;
    let work = async {
        if let Some(settle) = reads::all(&context).await
            && options.write
        {
            write_check.run(settle).await;
        }
    };
    options.abandon.run_until_cancelled(work).await;
    let left_behind = write_check.tracker.remains();
    Ok(context.conclude(left_behind))
}
