//! The Helm chart, and its pods as local processes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::*;
use cloudplug_sim::Process;
use serde_json::Value;

use super::world::outcome;
use super::{World, unique};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/chart");
pub const HOST_USER: &str = "system:serviceaccount:cloudplug:cloudplug";

fn helm_with(kubeconfig: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("helm");
    command.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("helm-cache"));
    outcome(command.arg("--namespace=cloudplug").args(arguments).output().unwrap())
}

pub fn helm(world: &World, arguments: &[&str]) -> Result<String, String> {
    helm_with(&world.plane.kubeconfig(), arguments)
}

/// With no cluster to look at, as Argo CD renders it.
pub fn template(arguments: &[&str]) -> Result<String, String> {
    let nowhere = tempfile::tempdir().unwrap();
    helm_with(&nowhere.path().join("kubeconfig"), &[&["template", "cloudplug", CHART], arguments].concat())
}

/// The host's ServiceAccount and roles, with the default values and the fake Nodes that kwok needs.
pub fn host_rbac() -> &'static str {
    static RBAC: LazyLock<String> = LazyLock::new(|| {
        template(&["--show-only=templates/rbac.yaml", "--set=rbac.fakeNodes=true"]).unwrap()
    });
    &RBAC
}

/// The same for cloudplug-karpenter.
pub fn karpenter_rbac() -> String {
    template(&["--show-only=templates/karpenter/rbac.yaml", "--set=karpenter.enabled=true"]).unwrap()
}

#[track_caller]
pub fn assert_nothing_forbidden(log: &str) {
    let refusal = log.lines().find(|line| line.contains("is forbidden: User"));
    assert!(refusal.is_none(), "the chart lacks a permission: {refusal:?}");
}

/// A Deployment's container, with its volumes in folders.
pub struct Container {
    pub dir: PathBuf,
    /// Empty for the image's entrypoint.
    pub command: Vec<String>,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// A folder, where it is mounted, and whether that is read-only.
    pub mounts: Vec<(PathBuf, String, bool)>,
    pub kubeconfig: PathBuf,
}

impl Container {
    /// `addresses` pairs each address in the cluster with the one on loopback that stands for it. With
    /// `is_local`, paths in the container become those of the folders too.
    pub fn of(world: &World, deployment: &str, addresses: &[(&str, String)], is_local: bool) -> Self {
        let deployment = world.get(&format!("/apis/apps/v1/namespaces/cloudplug/deployments/{deployment}"));
        let (pod, name) = (&deployment["spec"]["template"]["spec"], unique("pod"));
        let (container, dir) = (&pod["containers"][0], world.plane.dir().join(&name));
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap().to_owned();

        fs::create_dir(&dir).unwrap();
        let folder = |mount: &Value| dir.join(text(&mount["name"]));
        let mount = |mount: &Value| (folder(mount), text(&mount["mountPath"]), mount["readOnly"] == true);
        let mounts = Vec::from_iter(each(&container["volumeMounts"]).iter().map(mount));
        let mut swaps: Vec<_> = addresses.iter().map(|(from, to)| (from.to_string(), to.clone())).collect();
        swaps.extend(
            mounts
                .iter()
                .filter(|_| is_local)
                .map(|(folder, path, _)| (path.clone(), folder.display().to_string())),
        );
        let localise = |text: String| swaps.iter().fold(text, |text, (from, to)| text.replace(from, to));

        for volume in each(&pod["volumes"]) {
            fs::create_dir_all(folder(&volume)).unwrap();
            let data = |kind: &str, name: &Value| {
                let object = name
                    .as_str()
                    .map(|name| world.get(&format!("/api/v1/namespaces/cloudplug/{kind}/{name}")));
                object.map(|object| object["data"].as_object().unwrap().clone()).unwrap_or_default()
            };
            for (key, value) in data("secrets", &volume["secret"]["secretName"]) {
                fs::write(folder(&volume).join(key), BASE64_STANDARD.decode(text(&value)).unwrap()).unwrap();
            }
            for (key, value) in data("configmaps", &volume["configMap"]["name"]) {
                fs::write(folder(&volume).join(key), localise(text(&value))).unwrap();
            }
        }
        let variable = |variable: &Value| {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("metadata.name") => name.clone(),
                // An EndpointSlice takes no loopback address. Nothing dials this one, which is for documentation.
                Some("status.podIP") => "192.0.2.1".into(),
                _ => text(&variable["value"]),
            };
            (text(&variable["name"]), value)
        };
        Self {
            command: each(&container["command"]).iter().map(text).collect(),
            arguments: each(&container["args"]).iter().map(text).map(localise).collect(),
            environment: each(&container["env"]).iter().map(variable).collect(),
            kubeconfig: world.sign_in(&text(&pod["serviceAccountName"])),
            dir,
            mounts,
        }
    }
}

/// Runs `program` as a kubelet would run the Deployment's container: with its arguments, volumes and ServiceAccount.
pub fn run_pod(world: &World, deployment: &str, program: &Path, addresses: &[(&str, String)]) -> Process {
    let Container { dir, arguments, environment, kubeconfig, .. } =
        Container::of(world, deployment, addresses, true);
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("KUBECONFIG", &kubeconfig);
    command.args(arguments).envs(environment);
    if program.ends_with("cluster-autoscaler") {
        command.arg("--kubeconfig").arg(&kubeconfig);
    }
    Process::spawn(&mut command, dir.join("log")).unwrap()
}
