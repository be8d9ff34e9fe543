//! The Helm chart, against the real API server.

use std::sync::Arc;

use cloudplug_sim::{Ovh, Process, free_port};
use serde_json::{Value, json};

use crate::harness::chart::{CHART, HOST_USER, assert_nothing_forbidden, helm, run_pod, template};
use crate::harness::{Cloud, Provider, Simulated, World, assert_has, target_dir, until, until_eq};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const PODS: &str = "/api/v1/namespaces/cloudplug/pods";

pub fn restricted_world() -> Arc<World> {
    let world = World::bare();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    world.apply(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "cloudplug", "labels": labels}}),
    );
    world
}

#[track_caller]
pub fn deploy(world: &World, verb: &str, values: &Value) {
    let file = world.plane.dir().join("values.json");
    std::fs::write(&file, values.to_string()).unwrap();
    helm(world, &[verb, "cloudplug", CHART, "--values", file.to_str().unwrap()]).unwrap();
}

fn crd_specs(world: &World) -> Vec<Value> {
    world.list(CRDS).iter().map(|crd| crd["spec"].clone()).collect()
}

/// Stands in for another project's CRD.
fn foreign_crd(group: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    })
}

#[test]
fn its_crds_are_the_binarys() {
    for (file, flags) in [("crds.yaml", &[][..]), ("nodeclaim-crd.yaml", &["--node-claims"])] {
        let mut command = std::process::Command::new(target_dir().join("debug/cloudplug"));
        let printed = command.arg("crds").args(flags).output().unwrap().stdout;
        let is_current = std::fs::read(format!("{CHART}/files/{file}")).unwrap() == printed;
        assert!(
            is_current,
            "run: target/debug/cloudplug crds {} > deploy/chart/files/{file}",
            flags.concat()
        );
    }
}

#[test]
fn it_installs_upgrades_and_uninstalls_under_restricted_pod_security() {
    let world = restricted_world();
    deploy(&world, "install", &json!({}));
    until_eq(|| world.list(PODS).len(), 2);
    let crds = crd_specs(&world);
    assert_eq!(crds.len(), 4);
    let may = |verb| world.try_kubectl(&["auth", "can-i", "--as", HOST_USER, verb, "nodes"], &[]).is_ok();
    until_eq(|| [may("delete"), may("create")], [true, false]);
    world.install_crds(&world.cloudplug(&["crds"]).unwrap());
    assert_eq!(crd_specs(&world), crds, "rendering changed a CRD");

    let older = r#"--patch=[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/paused"}]"#;
    world.kubectl(&["patch", "crd", "providers.cloudplug.dev", "--type=json", older]);
    deploy(&world, "upgrade", &json!({"replicas": 3, "autoscaler": {"enabled": true}}));
    until_eq(|| world.list(PODS).len(), 4);
    assert_eq!(crd_specs(&world), crds);

    // Karpenter arrives, and drops whatever annotations the CRD had.
    let karpenters = foreign_crd("karpenter.sh", "NodeClaim", "nodeclaims", "Cluster");
    world.try_kubectl(&["replace", "--filename=-"], karpenters.to_string().as_bytes()).unwrap();
    let crds = crd_specs(&world);
    deploy(&world, "upgrade", &json!({"replicas": 1}));
    helm(&world, &["rollback", "cloudplug", "1"]).unwrap();
    helm(&world, &["uninstall", "cloudplug"]).unwrap();
    until_eq(|| world.list(PODS).len(), 0);
    assert_eq!(crd_specs(&world), crds);

    deploy(&world, "install", &json!({}));
    assert_eq!(crd_specs(&world), crds);
    until_eq(|| world.list(PODS).len(), 2);
    assert_has(&world.cloudplug(&["release"]).unwrap_err(), &["there is a pod cloudplug/cloudplug-"]);
}

#[test]
fn the_api_server_accepts_every_option() {
    let world = restricted_world();
    let operators = [
        ("cert-manager.io", "Certificate", "certificates"),
        ("cert-manager.io", "Issuer", "issuers"),
        ("monitoring.coreos.com", "PodMonitor", "podmonitors"),
        ("monitoring.coreos.com", "PrometheusRule", "prometheusrules"),
    ];
    let crds =
        operators.map(|(group, kind, plural)| foreign_crd(group, kind, plural, "Namespaced").to_string());
    world.install_crds(&crds.join("\n"));
    let key = "-----BEGIN PUBLIC KEY-----\nkey\n-----END PUBLIC KEY-----\n";
    let on = json!({"enabled": true, "labels": {"release": "monitoring"}});
    let values = json!({
        "image": {"repository": "registry.example/cloudplug", "digest": format!("sha256:{}", "0".repeat(64))},
        "tls": {"source": "certManager"},
        "pluginKeys": [key, key],
        "workloadIdentity": {
            "azure": {"clientId": "c"}, "alibaba": {"roleName": "r"}, "tencent": {"roleArn": "a"},
            "aws": {"roleArn": "a"}, "google": {"serviceAccount": "s"},
        },
        "monitoring": {"podMonitor": on, "alerts": on, "dashboard": on},
        "autoscaler": {"enabled": true, "extraArgs": ["--expander=price"]},
        "karpenter": {"enabled": true, "extraArgs": ["--log-level=debug"]},
        "env": [{"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}],
    });
    deploy(&world, "install", &values);

    let pods = until(|| world.list(PODS), |pods| pods.len() == 4);
    let host = pods.iter().find(|pod| pod["spec"]["serviceAccountName"] == "cloudplug").unwrap();
    assert_eq!(host["metadata"]["annotations"]["cloudplug.dev/plugin-key-1"], key);
    assert_has(
        &host.to_string(),
        &["--plugin-key=/etc/cloudplug/keys/1.pub", "azure.workload.identity/use", "@sha256:0"],
    );
    let get = |what: &str| world.kubectl(&["--namespace=cloudplug", "get", what, "--output=json"]);
    assert_has(
        &get("serviceaccount/cloudplug"),
        &[
            "identity/client-id",
            "com/role-name",
            "tencent.com/role-arn",
            "amazonaws.com/role-arn",
            "gcp-service-account",
        ],
    );
    assert_has(&get("certificates"), &["cloudplug.cloudplug.svc", "cloudplug-client-tls"]);
    assert_has(&get("prometheusrules"), &["\"groups\"", "cloudplug_leader"]);
    assert_has(&get("configmap/cloudplug-dashboard"), &["panels"]);
    assert!(!host.to_string().contains("--grpc-issue-secret"));
}

#[test]
fn with_no_cluster_to_look_at_it_renders_the_same_each_time_and_leaves_the_node_claim_crd_out() {
    let rendered = template(&["--include-crds"]).unwrap();
    assert!(rendered == template(&["--include-crds"]).unwrap());
    assert!(rendered.contains("name: providers.cloudplug.dev"));
    assert!(!rendered.contains("kind: NodeClaim") && !rendered.contains("kind: Secret"));
}

#[test]
fn a_mistake_in_the_values_is_refused_by_name() {
    for (setting, name) in
        [("replica=3", "replica"), ("tls.source=none", "source"), ("replicas=two", "replicas")]
    {
        assert_has(&template(&["--set", setting]).unwrap_err(), &["schema", name]);
    }
}

#[test]
fn the_host_may_do_little_beyond_its_job() {
    let world = World::shared();
    let may = |request: &str| {
        let arguments = ["auth", "can-i", "--as", HOST_USER].into_iter().chain(request.split(' '));
        world.try_kubectl(&Vec::from_iter(arguments), &[]).is_ok()
    };
    assert!(may("list secrets --namespace=cloudplug"));
    for request in [
        "list secrets --namespace=default",
        "list configmaps --namespace=default",
        "create secrets --namespace=cloudplug",
        "patch secrets/cloud-keys --namespace=cloudplug",
        "create pods --namespace=cloudplug",
        "create providers",
        "patch customresourcedefinitions",
    ] {
        assert!(!may(request), "{request}");
    }
}

#[test]
#[should_panic = "the chart lacks a permission"]
fn a_test_fails_without_a_permission_that_the_host_can_do_without() {
    let world = World::exclusive();
    let mut role = world.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/cloudplug");
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"] != json!(["events"]));
    world.try_kubectl(&["replace", "--filename=-"], role.to_string().as_bytes()).unwrap();
    let _provider = Provider::create(&world, "absent", json!({"plugin": {"configMap": "absent"}}));
    until(|| world.host.log(), |log| log.contains("forbidden"));
}

/// Installs the chart and runs its host. Returns that, and the address of its gRPC server.
/// Nothing but the addresses differs from what the pods get: flags, certificates and permissions are the chart's.
fn install_and_run(world: &World) -> (Process, String) {
    let quickly = [
        "--scan-interval=2s",
        "--scale-down-unneeded-time=3s",
        "--scale-down-delay-after-add=3s",
        "--unremovable-node-recheck-timeout=3s",
        "--node-delete-delay-after-taint=1s",
    ];
    // The pods themselves must stay off the Nodes, and ask for none.
    let nowhere = json!({"team": "none"});
    let autoscaler = json!({"enabled": true, "extraArgs": quickly, "nodeSelector": nowhere});
    deploy(world, "install", &json!({"nodeSelector": nowhere, "autoscaler": autoscaler}));
    world.kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=180s"]);

    let [grpc, http] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
    let addresses = [("0.0.0.0:8086", grpc.clone()), ("0.0.0.0:8080", http)];
    let host = run_pod(world, "cloudplug", &target_dir().join("debug/cloudplug"), &addresses);
    let slice = "/apis/discovery.k8s.io/v1/namespaces/cloudplug/endpointslices/cloudplug";
    until(
        || (world.get(slice), host.log()),
        |(slice, _)| slice["endpoints"][0]["addresses"][0] == "192.0.2.1",
    );
    (host, grpc)
}

#[test]
fn its_host_serves_a_provider() {
    let world = restricted_world();
    let (host, _) = install_and_run(&world);
    let cloud = Simulated::within(&world, Ovh);
    cloud.add(true, 0);
    Provider::create(&world, "ovh", cloud.spec()).until("Ready", "Ready");
    assert_nothing_forbidden(&host.log());
}

#[test]
#[cfg_attr(not(has = "cluster-autoscaler"), ignore = "needs cluster-autoscaler")]
fn its_host_and_its_autoscaler_scale_a_group_up_and_down() {
    let world = restricted_world();
    let (host, grpc) = install_and_run(&world);
    let cloud = Simulated::within(&world, Ovh);
    let team = cloud.add(true, 0);
    let provider = Provider::create(&world, "ovh", cloud.spec());
    provider.until("Ready", "Ready");

    let metrics = format!("127.0.0.1:{}", free_port().unwrap());
    let addresses = [("cloudplug.cloudplug.svc:8086", grpc), (":8085", metrics)];
    let autoscaler = run_pod(&world, "cloudplug-autoscaler", "cluster-autoscaler".as_ref(), &addresses);
    let until_nodes = |count| {
        until(
            || (world.nodes(&team).len(), autoscaler.failure("was running").to_string()),
            |(nodes, _)| *nodes == count,
        )
    };
    world.deploy(&team, 2);
    until_nodes(2);
    world.until_running(&team, 2);
    world.deploy(&team, 0);
    until_nodes(0);
    assert_nothing_forbidden(&autoscaler.log());
    assert_nothing_forbidden(&host.log());
}

#[test]
fn its_karpenter_installs_its_crds_is_elected_and_may_not_read_secrets() {
    let world = restricted_world();
    deploy(&world, "install", &json!({"karpenter": {"enabled": true}}));
    let [metrics, health] = [(); 2].map(|()| format!("={}", free_port().unwrap()));
    let addresses = [("=0.0.0.0", "=127.0.0.1".into()), ("=8080", metrics), ("=8081", health)];
    let program = target_dir().join("debug/cloudplug-karpenter");
    let karpenter = run_pod(&world, "cloudplug-karpenter", &program, &addresses);
    until(|| karpenter.log(), |log| log.contains("Starting workers"));
    let crd = world.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodeclaims.karpenter.sh");
    assert_has(&crd.to_string(), &["lastPodEventTime"]);
    crate::harness::chart::assert_nothing_forbidden(&karpenter.log());
    for request in ["list secrets", "get secrets", "delete nodes", "create pods --subresource=eviction"] {
        let user = "--as=system:serviceaccount:cloudplug:cloudplug-karpenter";
        let arguments =
            ["auth", "can-i", user, "--namespace=cloudplug"].into_iter().chain(request.split(' '));
        assert!(world.try_kubectl(&Vec::from_iter(arguments), &[]).is_err(), "{request}");
    }
}
