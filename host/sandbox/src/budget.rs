//! What one call may use up. Going past any of it ends the call.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wasmtime::ResourceLimiter;

/// What a plugin may pass to the host at once, as arguments or as its answer.
pub(crate) const TRANSFER_BYTES: usize = 32 << 20;
pub(crate) const RANDOM_BYTES: u32 = 64 << 10;
/// Streams, pollables and other WASI resources that are open at once.
pub(crate) const HANDLES: usize = 1024;
/// Python makes one for each native library.
pub(crate) const INSTANCES: u32 = 128;
pub(crate) const TABLES: u32 = 32;
/// Even an empty one reserves gigabytes of address space.
pub(crate) const MEMORIES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Exceeded {
    #[error("needed more than {} MiB of memory; raise spec.limits.memory if it should", .0 >> 20)]
    Memory(u64),
    #[error("used more than {0:?} of CPU time; it may be stuck in a loop")]
    Cpu(Duration),
    #[error("did not finish within {0:?}; raise spec.limits.callTimeout if the cloud is that slow")]
    Time(Duration),
    #[error("went past the limit of {limit} {unit} in one call")]
    Quota { limit: u64, unit: &'static str },
}

impl Exceeded {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Memory(_) => "MemoryLimit",
            Self::Cpu(_) => "CpuLimit",
            Self::Time(_) => "CallTimeout",
            Self::Quota { .. } => "HostCallLimit",
        }
    }
}

pub(crate) struct Quota {
    used: AtomicU64,
    limit: u64,
    unit: &'static str,
}

impl Quota {
    pub(crate) fn new(limit: u64, unit: &'static str) -> Self {
        Self { used: AtomicU64::new(0), limit, unit }
    }

    pub(crate) fn spend(&self, amount: usize) -> Result<(), Exceeded> {
        let amount = amount as u64;
        if self.used.fetch_add(amount, Ordering::Relaxed).saturating_add(amount) > self.limit {
            Err(Exceeded::Quota { limit: self.limit, unit: self.unit })
        } else {
            Ok(())
        }
    }
}

/// What passes between one call and the host.
pub(crate) struct Traffic {
    pub(crate) requests: Quota,
    pub(crate) cluster_operations: Quota,
    pub(crate) sent: Quota,
    pub(crate) received: Quota,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            requests: Quota::new(2_000, "HTTP requests"),
            cluster_operations: Quota::new(20_000, "cluster operations"),
            sent: Quota::new(64 << 20, "bytes sent"),
            received: Quota::new(512 << 20, "bytes received"),
        }
    }
}

/// Sums all the memories and tables of a component.
pub(crate) struct MemoryLimiter {
    used: u64,
    pub(crate) limit: u64,
}

impl MemoryLimiter {
    pub(crate) fn new(limit: u64) -> Self {
        Self { used: 0, limit }
    }

    /// Traps instead of refusing, so that the cause is reported and not whatever the plugin makes of it.
    fn grow(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| to > maximum) {
            return Ok(false);
        }
        self.used = self.used.saturating_add(to.saturating_sub(from).saturating_mul(unit) as u64);
        if self.used > self.limit { Err(Exceeded::Memory(self.limit).into()) } else { Ok(true) }
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, 1)
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        INSTANCES as usize
    }

    fn tables(&self) -> usize {
        TABLES as usize
    }

    fn memories(&self) -> usize {
        MEMORIES as usize
    }
}
