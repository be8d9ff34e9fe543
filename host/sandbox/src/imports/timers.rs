//! WASI's monotonic clock, with timers that report when a plugin has slept on one.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::state::GuestState;

/// Is given the name of a function, and how long it has just slept.
pub(crate) type SleepObserver = Arc<dyn Fn(&'static str, Duration) + Send + Sync>;

struct Timer {
    set_at: Instant,
    duration: Duration,
    function: &'static str,
    observer: SleepObserver,
}

#[async_trait]
impl Pollable for Timer {
    /// A timeout that does not expire is no sleep: this is dropped before it reports.
    async fn ready(&mut self) {
        let left = self.duration.saturating_sub(self.set_at.elapsed());
        if !left.is_zero() {
            sleep(left).await;
            (self.observer)(self.function, left);
        }
    }
}

impl Host for GuestState {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let Some(observer) = self.environment.sleep_observer.clone().filter(|_| nanoseconds > 0) else {
            return self.clocks().subscribe_duration(nanoseconds);
        };
        let (duration, function) = (Duration::from_nanos(nanoseconds), self.function.name);
        let table = self.clocks().table;
        let timer = table.push(Timer { set_at: Instant::now(), duration, function, observer })?;
        subscribe(table, timer)
    }
}
