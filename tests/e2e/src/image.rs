//! The OCI image, unpacked and run with the chart's own commands, as its user and with a read-only root.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::*;
use cloudplug_sim::{Ovh, Process, free_port};
use serde_json::{Value, json};

use crate::chart::{deploy, restricted_world};
use crate::harness::chart::{Container, assert_nothing_forbidden};
use crate::harness::projects::{repository, run};
use crate::harness::registry::Tools;
use crate::harness::{NodePool, Provider, Simulated, World, assert_has, outcome, target_dir, until};

struct Image {
    tools: Tools,
    config: Value,
}

impl Image {
    /// oras reads the layout and checks each digest, so the format is not taken on our own word.
    fn build_and_unpack() -> Self {
        let (tools, target) = (Tools::new(), target_dir());
        let mut build = Command::new(repository().join("scripts/build-image.sh"));
        run(build.args([target.join("debug"), target.join("plugins"), tools.dir().join("image.tar")]))
            .unwrap();
        let oras = |arguments: &[&str]| tools.run("oras", &[arguments, &["--oci-layout"]].concat()).unwrap();
        let tagged = format!("image.tar:{}", env!("CARGO_PKG_VERSION"));
        let manifest: Value = serde_json::from_str(&oras(&["manifest", "fetch", &tagged])).unwrap();
        let config: Value = serde_json::from_str(&oras(&["manifest", "fetch-config", &tagged])).unwrap();
        let layer = format!("image.tar@{}", manifest["layers"][0]["digest"].as_str().unwrap());
        oras(&["blob", "fetch", "--output=layer.tgz", &layer]);
        tools.run("tar", &["--extract", "--file=layer.tgz", "--one-top-level=root"]).unwrap();
        Self { tools, config: config["config"].clone() }
    }

    /// A mount is a folder, where it is mounted, and whether that is read-only.
    fn command(&self, mounts: &[(PathBuf, String, bool)], program: &[String]) -> Command {
        let root = self.tools.dir().join("root");
        let (user, group) = self.config["User"].as_str().unwrap().split_once(':').unwrap();
        let mut command = Command::new("bwrap");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command
            .args(["--die-with-parent", "--unshare-user", "--uid", user, "--gid", group, "--ro-bind"])
            .arg(&root)
            .arg("/");
        for (folder, path, is_read_only) in mounts.iter().chain([&("/proc".into(), "/proc".into(), true)]) {
            fs::create_dir_all(root.join(&path[1..])).unwrap();
            command.arg(if *is_read_only { "--ro-bind" } else { "--bind" }).arg(folder).arg(path);
        }
        fs::create_dir_all(root.join("dev")).unwrap();
        command.args(["--dev", "/dev", "--"]);
        let entrypoint: Vec<String> = serde_json::from_value(self.config["Entrypoint"].clone()).unwrap();
        command.args(if program.is_empty() { &entrypoint } else { program });
        command
    }

    /// It finds the API server as a pod does.
    fn run_pod(&self, world: &World, deployment: &str, addresses: &[(&str, String)]) -> Process {
        let mut pod = Container::of(world, deployment, addresses, false);
        let kubeconfig: Value = serde_json::from_slice(&fs::read(&pod.kubeconfig).unwrap()).unwrap();
        let text = |pointer| kubeconfig.pointer(pointer).unwrap().as_str().unwrap();
        let account = pod.dir.join("account");
        fs::create_dir(&account).unwrap();
        let authority =
            BASE64_STANDARD.decode(text("/clusters/0/cluster/certificate-authority-data")).unwrap();
        for (name, bytes) in [
            ("token", text("/users/0/user/token").as_bytes()),
            ("ca.crt", &authority),
            ("namespace", b"cloudplug"),
        ] {
            fs::write(account.join(name), bytes).unwrap();
        }
        pod.mounts.push((account, "/var/run/secrets/kubernetes.io/serviceaccount".into(), true));
        let port = text("/clusters/0/cluster/server").rsplit(':').next().unwrap();
        let mut command = self.command(&pod.mounts, &pod.command);
        command.args(pod.arguments).envs(pod.environment);
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", port);
        Process::spawn(&mut command, pod.dir.join("log")).unwrap()
    }
}

#[test]
#[cfg_attr(not(has = "user-namespaces"), ignore = "needs user namespaces")]
fn its_host_and_its_karpenter_buy_a_node_for_a_pod_and_give_it_back() {
    let (image, world) = (Image::build_and_unpack(), restricted_world());
    assert_eq!(image.config["User"], "65532:65532");
    let mut unwritable = image.command(&[], &[]);
    let refusal =
        outcome(unwritable.args(["provider", "init", "ovh", "--cache-dir=/plugins/cache"]).output().unwrap());
    assert_has(&refusal.unwrap_err(), &["Read-only file system"]);

    // The pods themselves must stay off the Nodes, and ask for none.
    let nowhere = json!({"team": "none"});
    deploy(
        &world,
        "install",
        &json!({"nodeSelector": nowhere, "karpenter": {"enabled": true, "nodeSelector": nowhere}}),
    );
    world.kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=180s"]);
    let [grpc, http, metrics, health] = [(); 4].map(|()| free_port().unwrap());
    // The kubelet writes this file. The cloud is then reached by a name, so that the image's resolver is used.
    fs::write(image.tools.dir().join("root/etc/hosts"), "127.0.0.1 localhost\n").unwrap();
    let addresses =
        [("0.0.0.0:8086", format!("127.0.0.1:{grpc}")), ("0.0.0.0:8080", format!("127.0.0.1:{http}"))];
    let host = image.run_pod(&world, "cloudplug", &addresses);
    let addresses = [
        ("=0.0.0.0", "=127.0.0.1".into()),
        ("=8080", format!("={metrics}")),
        ("=8081", format!("={health}")),
    ];
    let karpenter = image.run_pod(&world, "cloudplug-karpenter", &addresses);
    until(|| host.log(), |log| log.contains("serving"));
    until(|| karpenter.log(), |log| log.contains("Starting workers"));

    let cloud = Simulated::within(&world, Ovh);
    let spec = cloud.provider_spec(&cloud.secret).to_string().replace("127.0.0.1", "localhost");
    let mut spec: Value = serde_json::from_str(&spec).unwrap();
    spec["plugin"] = json!({"file": "ovh.wasm"});
    let provider = Provider::create(&world, "ovh", spec);
    provider.until("Ready", "Ready");
    world.try_apply("NodeClass", &provider.name, json!({"provider": provider.name})).unwrap();
    let pool = NodePool::of_class(&world, &provider.name, &[cloud.instance_types().small], "web");
    world.deploy("web", 1);
    world.until_running("web", 1);
    world.deploy("web", 0);
    pool.until_empty();
    assert_eq!((cloud.totals().created, cloud.machines().len()), (1, 0));
    [host, karpenter].iter().for_each(|process| assert_nothing_forbidden(&process.log()));
}
