//! From a compiled component to a configured plugin.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{Access, Capabilities, Cloud, Cluster, Http, Info, Limits};
use parking_lot::Mutex;
use serde_json::{Value, json};
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::imports::{self, SleepObserver, Ungranted};
use crate::interface::Linked;
use crate::limiter::CallLimiter;
use crate::log::ProviderLog;
use crate::revision::ConfiguredPlugin;
use crate::schema::Schema;
use crate::state::{Environment, Function, GuestState};
use crate::{SandboxError, call, engine, validate};

/// `describe` runs before any Provider's limits apply, and has room for a plugin that needs them raised.
const DESCRIBE_MEMORY: u64 = 512 << 20;

/// The engine and the host's functions. One serves the whole process.
pub struct Sandbox {
    linker: Linker<GuestState>,
    pool: Arc<CallLimiter>,
}

/// A component that fits the interface. Clones share it, and any number of Providers can configure it.
#[derive(Clone)]
pub struct Plugin {
    sha256: Option<String>,
    sleep_observer: Option<SleepObserver>,
    linked: Arc<Linked>,
    info: Info,
    config_schema: Arc<Schema>,
    class_schema: Arc<Schema>,
}

/// What one Provider gives its plugin.
pub struct Setup {
    /// For logs and metrics.
    pub provider: String,
    pub owner: String,
    /// Null stands for `{}`.
    pub config: Value,
    pub limits: Limits,
    pub http: Arc<dyn Http>,
    pub cluster: Arc<dyn Cluster>,
    /// The wall clock that the plugin reads.
    pub now: fn() -> SystemTime,
}

impl Sandbox {
    /// Starts a thread that lives as long as the engine does.
    pub fn new() -> Result<Self, SandboxError> {
        let engine = engine::pooled()?;
        engine::start_ticker(&engine)?;
        let linker = imports::linker(&engine).map_err(SandboxError::engine)?;
        Ok(Self { linker, pool: Arc::new(CallLimiter::new(engine::CALLS)) })
    }

    pub fn engine(&self) -> &Engine {
        self.linker.engine()
    }

    /// Checks the component's imports and exports, and asks it to describe itself.
    pub async fn link(&self, component: &Component) -> Result<Plugin, SandboxError> {
        let linked = Linked::new(&self.linker, component, self.pool.clone())?;
        let info = self.describe(&linked).await?;
        let schema = |field, text| {
            Schema::compile(text)
                .map(Arc::new)
                .map_err(|problem| SandboxError::InvalidSchema { field, problem })
        };
        Ok(Plugin {
            sha256: None,
            sleep_observer: None,
            linked: Arc::new(linked),
            config_schema: schema("config-schema", &info.config_schema)?,
            class_schema: schema("class-schema", info.class_schema.as_deref().unwrap_or(Schema::NO_KEYS))?,
            info,
        })
    }

    async fn describe(&self, linked: &Linked) -> Result<Info, SandboxError> {
        let setup = Setup {
            provider: String::new(),
            owner: String::new(),
            config: json!({}),
            limits: Limits { memory_bytes: DESCRIBE_MEMORY, ..Limits::default() },
            http: Arc::new(Ungranted),
            cluster: Arc::new(Ungranted),
            now: SystemTime::now,
        };
        let _permit = self.pool.take(Access::Read).await;
        let mut store =
            GuestState::store(self.engine(), setup.into_environment(None), Function::read("describe"));
        let supervisor = store.data_mut().supervisor();
        let work = async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            linked.check_types(&mut store, &instance)?.call_describe(&mut store).await
        };
        match supervisor.run(work).await {
            Ok(info) => validate::info(info).map_err(SandboxError::DescribeFailed),
            Err(error) => Err(error.downcast().unwrap_or_else(|error| {
                SandboxError::DescribeFailed(call::stopped(store.data(), &error).1.message)
            })),
        }
    }
}

impl Plugin {
    pub fn info(&self) -> &Info {
        &self.info
    }

    pub fn capabilities(&self) -> Capabilities {
        self.linked.capabilities()
    }

    /// Checks the config against the plugin's schema. None of the plugin's code runs.
    pub fn configure(&self, mut setup: Setup) -> Result<Arc<dyn Cloud>, SandboxError> {
        if setup.config.is_null() {
            setup.config = json!({});
        }
        self.config_schema
            .check(&setup.config)
            .map_err(|problem| SandboxError::InvalidConfig { plugin: self.info.name.clone(), problem })?;
        let (linked, class_schema) = (self.linked.clone(), self.class_schema.clone());
        Ok(Arc::new(ConfiguredPlugin::new(
            linked,
            class_schema,
            setup.into_environment(self.sleep_observer.clone()),
            self.sha256.clone(),
        )))
    }

    /// Gives its revisions the digest that the audit log and traces know them by.
    pub fn with_sha256(self, sha256: &str) -> Self {
        Self { sha256: Some(sha256.to_owned()), ..self }
    }

    /// Whenever a function of its revisions has slept, `observer` is given its name and the time.
    pub fn with_sleep_observer(
        self,
        observer: impl Fn(&'static str, Duration) + Send + Sync + 'static,
    ) -> Self {
        Self { sleep_observer: Some(Arc::new(observer)), ..self }
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({} {})", self.info.name, self.info.version)
    }
}

impl Environment {
    /// The same config and limits, with no way to reach anything.
    pub(crate) fn ungranted(&self) -> Arc<Self> {
        let setup = Setup {
            provider: self.provider.clone(),
            owner: self.owner.clone(),
            config: serde_json::from_str(&self.config).unwrap_or_default(),
            limits: self.limits,
            http: Arc::new(Ungranted),
            cluster: Arc::new(Ungranted),
            now: self.now,
        };
        setup.into_environment(None)
    }
}

impl Setup {
    fn into_environment(self, sleep_observer: Option<SleepObserver>) -> Arc<Environment> {
        let Self { provider, owner, config, limits, http, cluster, now } = self;
        let (config, log, memo) = (config.to_string(), ProviderLog::new(&provider), Mutex::default());
        Arc::new(Environment {
            provider,
            owner,
            config,
            limits,
            http,
            cluster,
            now,
            memo,
            log,
            last_denial: Mutex::default(),
            sleep_observer,
        })
    }
}
