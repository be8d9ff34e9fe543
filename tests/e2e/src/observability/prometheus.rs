//! A real Prometheus that scrapes one host.

use std::process::Command;

use cloudplug_sim::{Process, free_port};
use serde_json::{Value, json};

use crate::harness::{World, block_on};

pub const ALERTS: &str = include_str!("../../../../deploy/chart/files/alerts.yaml");

pub struct Prometheus {
    port: u16,
    _process: Process,
}

impl Prometheus {
    pub fn scraping(world: &World, rules: &str) -> Self {
        let (dir, port) = (world.plane.dir(), free_port().unwrap());
        let targets = json!([{"targets": [format!("127.0.0.1:{}", world.host.http_port)]}]);
        let job = json!({"job_name": "cloudplug", "scrape_interval": "1s", "static_configs": targets});
        std::fs::write(dir.join("alerts.yaml"), rules).unwrap();
        let config = json!({"global": {"evaluation_interval": "2s"}, "scrape_configs": [job], "rule_files": ["alerts.yaml"]});
        std::fs::write(dir.join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(dir).arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self { port, _process: Process::spawn(&mut command, dir.join("prometheus.log")).unwrap() }
    }

    /// Whether the query gives a number.
    pub fn answers(&self, query: &str) -> bool {
        let answer = block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let request = client.post(format!("http://127.0.0.1:{}/api/v1/query", self.port));
            request.form(&[("query", query)]).send().await.ok()?.json::<Value>().await.ok()
        });
        let answer = answer.unwrap_or_default();
        assert_ne!(answer["errorType"], "bad_data", "{query}: {answer}");
        answer["data"]["result"].as_array().is_some_and(|all| all.iter().any(|it| it["value"][1] != "NaN"))
    }
}
