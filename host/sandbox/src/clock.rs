//! A call's two clocks: CPU time, and wall time less pacing.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use cloudplug_model::Limits;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{Instant, sleep};

use crate::budget::Exceeded;
use crate::engine::TICK;

/// The most rate-limit waiting that one call is excused. Otherwise a plugin could hold its permit for hours
/// by queueing requests.
const MAX_PACING: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Clock {
    limits: Limits,
    pacing: Mutex<Pacing>,
    /// When the plugin last got the thread. This is real time, even if tokio's is paused.
    resumed: Mutex<std::time::Instant>,
}

struct Pacing {
    total: Duration,
    until: Instant,
}

impl Clock {
    pub(crate) fn new(limits: Limits) -> Self {
        let pacing = Mutex::new(Pacing { total: Duration::ZERO, until: Instant::now() });
        Self { limits, pacing, resumed: Mutex::new(std::time::Instant::now()) }
    }

    /// Whether the plugin has held the thread for a whole tick, with no check of its limits.
    pub(crate) fn is_due_to_yield(&self) -> bool {
        self.resumed.lock().elapsed() >= TICK
    }

    /// Drops `work` when either clock runs out. A running plugin yields once a tick, in its own code or
    /// at a host call, which is what gives this the chance.
    pub(crate) async fn watch<T>(
        &self,
        work: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let started = Instant::now();
        tokio::select! {
            biased;
            result = self.meter(work) => result,
            () = self.deadline(started) => Err(Exceeded::Time(self.limits.call_timeout).into()),
        }
    }

    /// Reads the thread's own clock. Counting ticks would blame the plugin for a busy machine.
    async fn meter<T>(&self, work: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
        let mut work = pin!(work);
        let mut used = Duration::ZERO;
        poll_fn(|context| {
            *self.resumed.lock() = std::time::Instant::now();
            let before = thread_time();
            let poll = work.as_mut().poll(context);
            used += thread_time().saturating_sub(before);
            if poll.is_pending() && used > self.limits.cpu_time {
                return Poll::Ready(Err(Exceeded::Cpu(self.limits.cpu_time).into()));
            }
            poll
        })
        .await
    }

    async fn deadline(&self, started: Instant) {
        loop {
            let allowed = self.limits.call_timeout.saturating_add(self.pacing.lock().total);
            match allowed.saturating_sub(started.elapsed()) {
                Duration::ZERO => return,
                left => sleep(left).await,
            }
        }
    }

    /// Leaves a wait for a rate limit out of the wall time. Requests that wait side by side are excused once.
    pub(crate) fn excuse(&self, wait: Duration) {
        let now = Instant::now();
        let end = now + wait.min(MAX_PACING);
        let mut pacing = self.pacing.lock();
        pacing.total = (pacing.total + end.saturating_duration_since(pacing.until.max(now))).min(MAX_PACING);
        pacing.until = pacing.until.max(end);
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
