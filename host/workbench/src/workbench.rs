//! One plugin under one Provider, for the length of one command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cloudplug_model::{Launch, Placement, UserData, fill_user_data};
use cloudplug_sandbox::{Plugin, Setup};
use parking_lot::Mutex;
use serde_json::Value;

use crate::client::PluginClient;
use crate::cluster::MemoryCluster;
use crate::http::{FaultInjector, Transport};
use crate::{Error, Manifest};

/// The owner mark for a Provider that has none. In a cluster the default is a hash, so this one never matches a serving Provider's
/// by accident.
const DEFAULT_OWNER: &str = "workbench";
/// A language's runtime may wait for less than this by itself, to let other tasks run.
const MIN_SLEEP: Duration = Duration::from_millis(10);
const REPLAYED_USER_DATA: &[u8] = b"#!/bin/bash\n";

/// Where the cloud's answers come from, and whether they are kept.
pub enum RecordMode {
    Off,
    Record(PathBuf),
    Replay(PathBuf),
}

pub struct Workbench {
    pub(crate) plugin: Plugin,
    pub(crate) manifest: Arc<Manifest>,
    /// The Provider's owner mark.
    pub(crate) owner: String,
    pub(crate) transport: Arc<Transport>,
    /// The first sleep of each function that has slept.
    pub(crate) sleeps: Arc<Mutex<BTreeMap<&'static str, Duration>>>,
    nodes: Arc<Mutex<BTreeMap<String, Value>>>,
}

impl Workbench {
    /// Checks the config and the grants. Nothing is sent yet.
    pub fn new(
        plugin: Plugin,
        manifest: Manifest,
        owner: Option<String>,
        record_mode: RecordMode,
    ) -> Result<Self, Error> {
        let owner = owner.or(manifest.spec.owner.clone()).unwrap_or(DEFAULT_OWNER.into());
        require_key("the owner", &owner)?;
        let manifest = Arc::new(manifest);
        let transport = Arc::new(Transport::open(&manifest, plugin.info(), record_mode)?);
        let nodes = Arc::new(Mutex::new(manifest.nodes.clone()));
        let sleeps = Arc::new(Mutex::new(BTreeMap::new()));
        let observed = sleeps.clone();
        let plugin = plugin.with_sleep_observer(move |function, time| {
            if time >= MIN_SLEEP {
                observed.lock().entry(function).or_insert(time);
            }
        });
        let workbench = Self { plugin, manifest, owner, transport, sleeps, nodes };
        workbench.client(&workbench.owner)?;
        Ok(workbench)
    }

    /// Saves the recording, or reports a request that the replayed one lacked.
    pub fn finish(self) -> Result<(), Error> {
        self.transport.finish()
    }

    /// The plugin as a host would have it just after a start: with nothing in its memo.
    pub(crate) fn client(&self, owner: &str) -> Result<PluginClient, Error> {
        let manifest = &self.manifest;
        let injector = Arc::new(FaultInjector::new(self.transport.clone()));
        let cluster =
            MemoryCluster { owner: owner.into(), manifest: manifest.clone(), nodes: self.nodes.clone() };
        let cloud = self.plugin.configure(Setup {
            provider: manifest.name.clone(),
            owner: owner.into(),
            config: manifest.spec.revision.config.clone().into(),
            limits: manifest.limits,
            http: injector.clone(),
            cluster: Arc::new(cluster),
            now: SystemTime::now,
        });
        let cloud = cloud.map_err(|error| manifest.error(error))?;
        Ok(PluginClient { cloud, injector, stop: None })
    }

    /// A key of ten letters and digits and then `suffix`. It is unique to this run, and the same in a replay.
    pub(crate) fn key(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.transport.seed())
    }

    pub(crate) fn parameters(&self) -> String {
        self.manifest.class.parameters_json()
    }

    pub(crate) fn launch(&self, key: String, placement: Placement) -> Launch {
        Launch {
            name: format!("workbench-{key}"),
            key,
            placement,
            parameters: self.parameters(),
            ..Launch::default()
        }
    }

    /// Adds the NodeClass's user data, with the launch's own values filled in.
    pub(crate) fn with_user_data(&self, launch: Launch) -> Result<Launch, Error> {
        let Some(source) = &self.manifest.class.user_data else { return Ok(launch) };
        let data = self.manifest.user_data().or(self.transport.is_replay().then_some(REPLAYED_USER_DATA));
        let data = data.ok_or_else(|| {
            Error::usage(format!(
                "the NodeClass needs the key {} of Secret {}; add it",
                source.key, source.secret
            ))
        })?;
        Ok(fill_user_data(Launch { user_data: Some(UserData(data.into())), ..launch }))
    }

    pub(crate) fn require_unpaused(&self) -> Result<(), Error> {
        let Manifest { name, spec, .. } = &*self.manifest;
        if spec.paused {
            return Err(Error::usage(format!("Provider {name} is paused; to write, remove its spec.paused")));
        }
        if spec.dry_run {
            return Err(Error::usage(format!(
                "Provider {name} is in a dry run; to write, remove its spec.dryRun"
            )));
        }
        Ok(())
    }
}

/// Checks the format that the interface promises for owners and keys.
pub(crate) fn require_key(what: &str, text: &str) -> Result<(), Error> {
    if (1..=16).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    {
        return Ok(());
    }
    Err(Error::usage(format!("{what} is {text:?}, but must be 1 to 16 of a-z and 0-9")))
}
