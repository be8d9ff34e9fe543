//! A plugin in the real sandbox, with the real egress and a Mini of its own. No cluster is needed.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use async_trait::async_trait;
use cloudplug_egress::Gateway;
use cloudplug_loader::{Compiler, Loader, Wasm};
use cloudplug_model::{
    Caller, Cloud, Grant, Http, HttpRequest, HttpResponse, Launch, Limits, Outcome, Placement,
};
use cloudplug_sandbox::{Plugin, Sandbox, Setup, Ungranted};
use cloudplug_sim::{Mini, RateLimits, SimulatedCloud};
use serde_json::{Value, json};

use crate::harness::projects::{self, LANGUAGES};
use crate::harness::{block_on, target_dir};

pub const OWNER: &str = "owner1";

/// It shares the hosts' compile cache.
pub fn load(file: &Path) -> Plugin {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new().unwrap());
    let compiler = Compiler { program: target_dir().join("debug/cloudplug"), args: vec!["compile".into()] };
    let loader = Loader::new(SANDBOX.engine().clone(), target_dir().join("tmp/compiled"), compiler).unwrap();
    let wasm = Wasm::unpack(&fs::read(file).unwrap()).unwrap();
    block_on(async { SANDBOX.link(&loader.compile(&wasm).await.unwrap()).await.unwrap() })
}

pub fn example(lang: &str) -> &'static Plugin {
    static LOADED: [OnceLock<Plugin>; 4] = [const { OnceLock::new() }; 4];
    let slot = &LOADED[LANGUAGES.iter().position(|known| *known == lang).unwrap()];
    slot.get_or_init(|| load(&projects::built(lang)))
}

pub fn mini() -> SimulatedCloud {
    #[expect(deprecated, reason = "ring is the only provider that is built")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mini = block_on(SimulatedCloud::start(Mini, None)).unwrap();
    mini.set_rate_limits(RateLimits::Off);
    mini
}

pub fn connect(plugin: &Plugin, mini: &SimulatedCloud, owner: &str) -> Arc<dyn Cloud> {
    let mut spec = mini.provider_spec("keys");
    spec["egress"][0]["rateLimit"] = json!({"perMinute": 600_000});
    let grants: Vec<Grant> = serde_json::from_value(spec["egress"].take()).unwrap();
    let http = Gateway::new("mini", Arc::new(mini.secret_data())).open(&grants).unwrap();
    configure(plugin, spec["config"].take(), http, owner)
}

/// To a cloud that answers every request with 200 and this body.
pub fn answering(plugin: &Plugin, body: &Value) -> Arc<dyn Cloud> {
    configure(plugin, json!({"endpoint": "http://127.0.0.1"}), Arc::new(Answer(body.to_string())), OWNER)
}

pub fn configure(plugin: &Plugin, config: Value, http: Arc<dyn Http>, owner: &str) -> Arc<dyn Cloud> {
    let (provider, owner, cluster) = ("mini".into(), owner.into(), Arc::new(Ungranted));
    plugin
        .configure(Setup {
            provider,
            owner,
            config,
            limits: Limits::default(),
            http,
            cluster,
            now: std::time::SystemTime::now,
        })
        .unwrap()
}

pub fn launch(key: &str) -> Launch {
    let (instance_type, capacity_type) = ("small".into(), Placement::ON_DEMAND.into());
    let placement = Placement { instance_type, zone: Some("south".into()), capacity_type };
    Launch { key: key.into(), name: "web".into(), placement, parameters: "{}".into(), ..Launch::default() }
}

struct Answer(String);

#[async_trait]
impl Http for Answer {
    async fn send(&self, _: HttpRequest, _: &dyn Caller) -> Outcome<HttpResponse> {
        Ok(HttpResponse { status: 200, headers: Vec::new(), body: self.0.clone().into() })
    }

    fn exposed_secret(&self, _: &str) -> Option<String> {
        None
    }
}
