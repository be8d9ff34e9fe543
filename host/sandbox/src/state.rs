//! What the host holds for one instance.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use cloudplug_model::{Access, Cluster, Failure, Http, Incident, Limits, Outcome};
use parking_lot::Mutex;
use wasmtime::component::ResourceTable;
use wasmtime::{CallHook, CallHookHandler, Engine, Store, StoreContextMut, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use crate::budget::{self, Exceeded, MemoryLimiter, Traffic};
use crate::clock::Clock;
use crate::http_call::HttpCall;
use crate::imports::{SleepObserver, WasiHttp};
use crate::log::{Log, ProviderLog};
use crate::memo::Memo;
use crate::stderr::Stderr;
use crate::writes::Writes;

/// What the calls of one revision share.
pub(crate) struct Environment {
    pub(crate) provider: String,
    pub(crate) owner: String,
    pub(crate) config: String,
    pub(crate) limits: Limits,
    pub(crate) http: Arc<dyn Http>,
    pub(crate) cluster: Arc<dyn Cluster>,
    pub(crate) now: fn() -> SystemTime,
    pub(crate) memo: Mutex<Memo>,
    pub(crate) log: Arc<ProviderLog>,
    pub(crate) last_denial: Mutex<Option<Incident>>,
    pub(crate) sleep_observer: Option<SleepObserver>,
}

/// A function that plugins export.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) access: Access,
    /// It is repeated until it answers `not-found`.
    pub(crate) deletes: bool,
}

impl Function {
    pub(crate) fn read(name: &'static str) -> Self {
        Self { name, access: Access::Read, deletes: false }
    }

    pub(crate) fn write(name: &'static str) -> Self {
        Self { name, access: Access::Write, deletes: false }
    }

    pub(crate) fn delete(name: &'static str) -> Self {
        Self { deletes: true, ..Self::write(name) }
    }
}

/// What the host saw of a call, whatever the plugin says of it afterwards.
#[derive(Clone, Default)]
pub(crate) struct CallRecord {
    /// The first request that the host refused.
    pub(crate) denial: Option<Failure>,
    /// The first write that a pause stopped.
    pub(crate) pause: Option<Failure>,
    /// Why the latest `wasi:http` request got no answer. That interface cannot tell the plugin the kind.
    pub(crate) unanswered: Option<Failure>,
    /// Requests that were begun and not denied. Reads count too, since on some clouds a GET can write.
    pub(crate) attempts: usize,
}

impl CallRecord {
    pub(crate) fn see<T>(&mut self, outcome: &Outcome<T>) {
        let Err(failure) = outcome else { return };
        if failure.is_denial() {
            self.denial.get_or_insert_with(|| failure.clone());
        } else if failure.code == Failure::PAUSED {
            self.pause.get_or_insert_with(|| failure.clone());
        }
    }

    /// Takes the outcome of a request that was counted in `attempts`.
    pub(crate) fn see_attempt<T>(&mut self, outcome: &Outcome<T>) {
        self.see(outcome);
        if outcome.as_ref().is_err_and(Failure::is_denial) {
            self.attempts = self.attempts.saturating_sub(1);
        }
    }

    /// Follows `see_attempt`, for a request that came through `wasi:http`.
    pub(crate) fn see_over_wasi<T>(&mut self, outcome: &Outcome<T>) {
        self.unanswered = outcome.as_ref().err().filter(|failure| !failure.is_denial()).cloned();
        if self.unanswered.as_ref().is_some_and(|failure| !failure.is_in_doubt()) {
            self.attempts = self.attempts.saturating_sub(1);
        }
    }
}

pub(crate) struct GuestState {
    pub(crate) environment: Arc<Environment>,
    pub(crate) function: Function,
    pub(crate) clock: Arc<Clock>,
    pub(crate) memory: MemoryLimiter,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) record: Arc<Mutex<CallRecord>>,
    pub(crate) writes: Arc<Writes>,
    pub(crate) log: Log,
    pub(crate) stderr: Stderr,
    pub(crate) wasi_http: WasiHttp,
    wasi: WasiCtx,
    resources: ResourceTable,
}

impl GuestState {
    pub(crate) fn store(engine: &Engine, environment: Arc<Environment>, function: Function) -> Store<Self> {
        let stderr = Stderr::default();
        // A new context has no folders, variables, arguments or input.
        let wasi = WasiCtx::builder()
            .stderr(stderr.clone())
            // Nobody reads this one. Unlike the default, it limits the size of a write.
            .stdout(Stderr::default())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(budget::RANDOM_BYTES.into())
            .build();
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(budget::HANDLES);
        let state = Self {
            function,
            clock: Arc::new(Clock::new(environment.limits)),
            memory: MemoryLimiter::new(environment.limits.memory_bytes),
            traffic: Arc::default(),
            record: Arc::default(),
            writes: Arc::default(),
            log: Log::new(environment.log.clone(), function.name),
            stderr,
            wasi_http: WasiHttp::default(),
            wasi,
            resources,
            environment,
        };

        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(budget::TRANSFER_BYTES);
        store.set_epoch_deadline(1);
        // Unlike a plain yield, tokio's lets timers and sockets be served first.
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store.call_hook_async(YieldAtHostCalls);
        store
    }

    pub(crate) fn supervisor(&mut self) -> Supervisor<impl Future<Output = Result<(), Exceeded>> + use<>> {
        let http = HttpCall::new(self);
        Supervisor { clock: self.clock.clone(), wasi_http: self.wasi_http.serve(http) }
    }
}

/// What runs beside the plugin, while that has the store.
pub(crate) struct Supervisor<F> {
    clock: Arc<Clock>,
    wasi_http: F,
}

impl<F: Future<Output = Result<(), Exceeded>>> Supervisor<F> {
    pub(crate) async fn run<T>(self, work: impl Future<Output = wasmtime::Result<T>>) -> wasmtime::Result<T> {
        let work = async {
            tokio::select! {
                biased;
                result = work => result,
                Err(exceeded) = self.wasi_http => Err(exceeded.into()),
            }
        };
        self.clock.watch(work).await
    }
}

/// Epochs interrupt a plugin only at loops and function entries, and a row of host calls has neither.
struct YieldAtHostCalls;

#[async_trait]
impl CallHookHandler<GuestState> for YieldAtHostCalls {
    async fn handle_call_event(
        &self,
        store: StoreContextMut<'_, GuestState>,
        event: CallHook,
    ) -> wasmtime::Result<()> {
        if matches!(event, CallHook::CallingHost) && store.data().clock.is_due_to_yield() {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

impl WasiView for GuestState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

impl WasiHttpView for GuestState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        self.wasi_http.view(&mut self.resources)
    }
}
