//! An AWS account on loopback. `serve_moto.py` says what is in it.

use std::process::Command;
use std::{env, fs};

use cloudplug_sim::{Process, free_port};
use reqwest::Method;
use serde_json::Value;
use tempfile::TempDir;

use super::example;
use crate::harness::{block_on, until};

pub struct Moto {
    pub origin: String,
    pub dir: TempDir,
    process: Process,
}

impl Moto {
    pub fn start() -> Self {
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port().unwrap());
        let origin = format!("http://127.0.0.1:{port}");
        let mut command = Command::new("python");
        command.args(["-c", include_str!("serve_moto.py"), &port.to_string()]).current_dir(&dir);
        // boto3 must find no account of the developer's, and no address but this one.
        command.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("HOME", dir.path());
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", &origin);
        command.env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
        let mut process = Process::spawn(&mut command, dir.path().join("moto.log")).unwrap();
        let look = || (process.exit_status().unwrap(), process.log());
        let (exit, log) = until(look, |(exit, log)| exit.is_some() || log.contains("Ready\n"));
        assert!(exit.is_none(), "{log}");
        Self { origin, dir, process }
    }

    fn control(&self, method: Method, path: &str) -> Value {
        block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let response = client.request(method, format!("{}/test/{path}", self.origin)).send().await;
            serde_json::from_slice(&response.unwrap().bytes().await.unwrap()).unwrap()
        })
    }

    fn state(&self, part: &str) -> Value {
        self.control(Method::GET, "state")[part].take()
    }

    pub fn key(&self, name: &str) -> String {
        self.state("keys")[name].as_str().unwrap().into()
    }

    /// The action of each request that has arrived and is not a read, or null if it named none.
    pub fn writes(&self) -> Vec<Value> {
        let mut actions = self.state("actions").as_array().unwrap().clone();
        actions.retain(|action| !action.as_str().is_some_and(|it| it.starts_with("Describe")));
        actions
    }

    /// The sorted IDs of the running instances in this group, or in none.
    pub fn instances(&self, group: Option<&str>) -> Vec<String> {
        let all = self.state("instances");
        let members = all.as_array().unwrap().iter().filter(|it| it["group"].as_str() == group);
        let mut ids: Vec<_> = members.map(|it| it["id"].as_str().unwrap().to_owned()).collect();
        ids.sort();
        ids
    }

    pub fn reclaim(&self) -> Value {
        self.control(Method::POST, "reclaim")
    }

    /// The example's own Provider file, for this account.
    pub fn manifest(&self) -> String {
        let secret = format!("{}\n  sessionToken: {}", self.key("secretAccessKey"), self.key("sessionToken"));
        let manifest = fs::read_to_string(example().join("provider.yaml"))
            .unwrap()
            .replace("https://ec2.eu-west-1.amazonaws.com", &self.origin)
            .replace("https://autoscaling.eu-west-1.amazonaws.com", &self.origin)
            .replace("  config:\n", &format!("  config:\n    endpoint: {}\n", self.origin))
            .replace("ami-00000000", self.state("image").as_str().unwrap())
            .replace("ACCESS_KEY_ID", &self.key("accessKeyId"))
            .replace("SECRET_ACCESS_KEY", &secret);
        assert!(!manifest.contains("amazonaws.com") && manifest.contains("endpoint:"), "{manifest}");
        manifest
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains("\" 200 ")).collect();
            eprintln!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
