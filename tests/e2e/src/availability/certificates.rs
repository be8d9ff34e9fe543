//! The gRPC certificates change under a running host.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use base64::prelude::*;
use cloudplug_externalgrpc::proto::Empty;
use cloudplug_sim::write_mtls;
use serde_json::Value;

use crate::harness::{Grpc, World, assert_has, unique, until, until_eq};

const FILES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];

/// As the kubelet does: each file is a link through `..data`, and that link is replaced.
fn project(volume: &Path, files: &[Vec<u8>; 3]) {
    let version = unique("..version");
    fs::create_dir(volume.join(&version)).unwrap();
    for (name, bytes) in FILES.iter().zip(files) {
        fs::write(volume.join(&version).join(name), bytes).unwrap();
    }
    symlink(version, volume.join("..next")).unwrap();
    fs::rename(volume.join("..next"), volume.join("..data")).unwrap();
}

#[test]
fn new_certificates_serve_at_once_and_bad_ones_never() {
    let world = World::without_host();
    let (host, other) = (&world.host, world.plane.dir().join("renewed"));
    let volume = host.tls_dir().join("server");
    write_mtls(&other).unwrap();
    let read = |dir: &Path| FILES.map(|name| fs::read(dir.join(name)).unwrap());
    let (old, new) = (read(&volume), read(&other.join("server")));
    project(&volume, &old);
    for name in FILES {
        fs::remove_file(volume.join(name)).unwrap();
        symlink(Path::new("..data").join(name), volume.join(name)).unwrap();
    }
    host.start();
    let is_let_in = |grpc: &Grpc| grpc.call(async |client| client.node_groups(Empty {}).await).is_ok();
    let (connected, outdated) = (Grpc::new(host), Grpc::new(host));
    assert!(is_let_in(&connected));

    let half = |index: usize| new[index][..new[index].len() / 2].to_vec();
    for (index, bytes) in [(0, half(0)), (1, half(1)), (2, half(2)), (2, Vec::new()), (1, old[1].clone())] {
        let mut spoiled = new.clone();
        spoiled[index] = bytes;
        project(&volume, &spoiled);
        assert!(is_let_in(&Grpc::new(host)), "{}", FILES[index]);
    }
    assert_has(&host.log(), &["keeping the earlier gRPC certificates", "tls.crt", "tls.key", "ca.crt"]);

    let as_windows_saves = |pem| format!("\u{feff}{}", String::from_utf8(pem).unwrap().replace('\n', "\r\n"));
    project(&volume, &new.map(|pem| as_windows_saves(pem).into_bytes()));
    for name in FILES {
        fs::copy(other.join("client").join(name), host.tls_file(name)).unwrap();
    }
    assert!(is_let_in(&Grpc::new(host)) && is_let_in(&connected) && !is_let_in(&outdated));
}

#[test]
fn the_host_issues_a_pair_and_after_a_renewal_restarts_only_the_autoscaler() {
    const SECRET: &str = "/api/v1/namespaces/cloudplug/secrets/cloudplug-client-tls";
    let world = World::without_host();
    let flags =
        ["--grpc-client-secret=cloudplug-client-tls", "--grpc-issue-secret=cloudplug-tls"].map(String::from);
    world.host.start_with_flags(&flags);
    let until_served = || {
        let data = until(|| world.get(SECRET)["data"].take(), Value::is_object);
        for (name, text) in data.as_object().unwrap() {
            std::fs::write(
                world.host.tls_file(name),
                BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
        until_eq(|| Grpc::new(&world.host).call(async |client| client.cleanup(Empty {}).await).is_ok(), true);
        data
    };
    let first = until_served();
    world.host.stop(cloudplug_sim::Signal::KILL);
    world.host.start_with_flags(&flags);
    assert_eq!(until_served(), first);

    let kubectl = |arguments: &[&str]| world.kubectl(&[&["--namespace=cloudplug"], arguments].concat());
    for name in ["cloudplug-autoscaler", "other"] {
        kubectl(&["run", name, "--image=app", &format!("--labels=app.kubernetes.io/name={name}")]);
        kubectl(&[
            "patch",
            "pod",
            name,
            "--subresource=status",
            r#"--patch={"status": {"phase": "Running"}}"#,
        ]);
    }
    kubectl(&["delete", "secret", "cloudplug-client-tls"]);
    assert_ne!(until_served()["ca.crt"], first["ca.crt"]);
    until_eq(|| kubectl(&["get", "pods", "--output=name"]), "pod/other\n");
}
