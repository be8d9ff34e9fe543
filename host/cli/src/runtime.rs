//! Joins the loader, the sandbox and egress into what the controller runs plugins with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use async_trait::async_trait;
use bytes::Bytes;
use cloudplug_controller::{Loaded, ProviderRuntime, Rejection, RejectionReason, RevisionSetup, Runtime};
use cloudplug_egress::{Gateway, fenced};
use cloudplug_loader::{Compiler, LoadError, Loader, Wasm};
use cloudplug_model::{Grant, PauseGate, Secrets, WriteFence};
use cloudplug_sandbox::{Sandbox, SandboxError};

use crate::grants;

#[derive(Clone)]
pub struct WasmRuntime {
    sandbox: Arc<Sandbox>,
    loader: Arc<Loader>,
    fence: WriteFence,
}

impl WasmRuntime {
    pub fn new(cache_dir: PathBuf, fence: WriteFence) -> anyhow::Result<Self> {
        let sandbox = Sandbox::new()?;
        let program = std::env::current_exe().context("cannot find this program, which compiles plugins")?;
        let compiler = Compiler { program, args: vec!["compile".into()] };
        let loader = Loader::new(sandbox.engine().clone(), cache_dir, compiler)?;
        Ok(Self { sandbox: Arc::new(sandbox), loader: Arc::new(loader), fence })
    }
}

#[async_trait]
impl Runtime for WasmRuntime {
    fn provider_runtime(&self, provider: &str, secrets: Arc<dyn Secrets>) -> Arc<dyn ProviderRuntime> {
        let gateway = Gateway::new(provider, secrets);
        Arc::new(WasmProviderRuntime { provider: provider.to_owned(), runtime: self.clone(), gateway })
    }

    async fn compile(&self, plugin: Bytes, sha256: Option<String>) -> Result<(), Rejection> {
        self.loader.compile(&unpack(plugin, sha256).await?).await.map(drop).map_err(unloadable)
    }
}

struct WasmProviderRuntime {
    provider: String,
    runtime: WasmRuntime,
    gateway: Gateway,
}

#[async_trait]
impl ProviderRuntime for WasmProviderRuntime {
    fn limit_egress(&self, grants: &[Grant]) {
        self.gateway.limit_to(grants);
    }

    fn pause_gate(&self) -> &PauseGate {
        self.gateway.pause_gate()
    }

    async fn load(&self, plugin: Bytes, setup: RevisionSetup) -> Result<Loaded, Rejection> {
        let RevisionSetup { sha256: pinned, owner, config, egress, cluster_grant, cluster, limits } = setup;
        let unusable = |error: SandboxError| Rejection::new(RejectionReason::Other(error.reason()), error);

        let http = self
            .gateway
            .open(&egress)
            .map_err(|error| Rejection::new(RejectionReason::InvalidGrant, error))?;
        let http = fenced(http, self.runtime.fence.clone());
        let wasm = unpack(plugin, pinned).await?;
        let sha256 = wasm.sha256().to_owned();
        let component = self.runtime.loader.compile(&wasm).await.map_err(unloadable)?;
        let plugin = self.runtime.sandbox.link(&component).await.map_err(unusable)?.with_sha256(&sha256);
        let provider = self.provider.clone();
        let setup =
            cloudplug_sandbox::Setup { provider, owner, config, limits, http, cluster, now: SystemTime::now };
        let cloud = plugin.configure(setup).map_err(unusable)?;
        let grants = match cloud.capabilities().grants {
            true => Some(
                cloud.required_grants().await.map(|asked| grants::compare(&egress, &cluster_grant, &asked)),
            ),
            false => None,
        };
        Ok(Loaded { sha256, cloud, grants, info: plugin.info().clone() })
    }
}

async fn unpack(plugin: Bytes, pinned: Option<String>) -> Result<Wasm, Rejection> {
    let wasm = tokio::task::spawn_blocking(move || Wasm::unpack(&plugin)).await;
    let wasm =
        wasm.map_err(|error| Rejection::new(RejectionReason::HostError, error))?.map_err(unloadable)?;
    let sha256 = wasm.sha256();
    if let Some(pinned) = pinned.filter(|pinned| pinned != sha256) {
        let message =
            format!("the plugin's digest is {sha256}, but spec.plugin.sha256 is {pinned}; change one");
        return Err(Rejection::new(RejectionReason::DigestMismatch, message));
    }
    Ok(wasm)
}

fn unloadable(error: LoadError) -> Rejection {
    Rejection::new(RejectionReason::Other(error.reason()), error)
}
