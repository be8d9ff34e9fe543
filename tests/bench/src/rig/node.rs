//! A Node as large as a busy cloud machine's: about 13 KB of JSON before its managed fields.

use cloudplug_model::Pairs;
use cloudplug_sim::Machine;
use cloudplug_sim::cloud::sha256_hex;
use jiff::Timestamp;
use serde_json::{Value, json};

/// The most that a kubelet reports by default.
const IMAGES: usize = 50;

pub fn of(machine: &Machine) -> Value {
    let name = &machine.id;
    let resources = json!({"cpu": "2", "memory": "7845660Ki", "pods": "61", "ephemeral-storage": "51473868Ki",
        "hugepages-1Gi": "0", "hugepages-2Mi": "0"});
    let image = |index: usize| {
        let repository = format!("registry.example/platform/team-{}/service-{index}", index % 7);
        let names = [
            format!("{repository}@sha256:{}", sha256_hex(&repository)),
            format!("{repository}:v1.{index}.0"),
        ];
        json!({"names": names, "sizeBytes": 20_000_000 + 3_000_000 * index})
    };
    let id = &sha256_hex(name)[..32];
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": labels(name, &machine.group_id), "annotations": annotations(name)},
        "spec": {"providerID": machine.provider_id},
        "status": {
            "capacity": resources, "allocatable": resources,
            "conditions": conditions(),
            "addresses": [{"type": "InternalIP", "address": "192.0.2.1"}, {"type": "Hostname", "address": name}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {
                "machineID": id, "systemUUID": id, "bootID": id, "architecture": "amd64", "operatingSystem": "linux",
                "kernelVersion": "6.8.0-51-generic", "osImage": "Ubuntu 24.04.1 LTS", "kubeProxyVersion": "",
                "containerRuntimeVersion": "containerd://1.7.24", "kubeletVersion": "v1.34.3",
            },
            "images": Vec::from_iter((0..IMAGES).map(image)),
        },
    })
}

/// With a heartbeat of this moment.
pub fn conditions() -> Value {
    let condition = |kind, status, reason, message| {
        json!({"type": kind, "status": status, "reason": reason, "message": message,
            "lastHeartbeatTime": Timestamp::now(), "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    json!([
        condition("NetworkUnavailable", "False", "RouteCreated", "the Node's route exists"),
        condition("MemoryPressure", "False", "KubeletHasSufficientMemory", "the kubelet has memory to spare"),
        condition("DiskPressure", "False", "KubeletHasNoDiskPressure", "the kubelet has disk to spare"),
        condition("PIDPressure", "False", "KubeletHasSufficientPID", "the kubelet has processes to spare"),
        condition("Ready", "True", "KubeletReady", "the kubelet is ready for pods"),
    ])
}

pub fn labels(name: &str, group: &str) -> Pairs {
    pairs(&[
        ("beta.kubernetes.io/arch", "amd64"),
        ("beta.kubernetes.io/instance-type", "S5.MEDIUM8"),
        ("beta.kubernetes.io/os", "linux"),
        ("cloud.tencent.com/auto-scaling-group-id", group),
        ("cloud.tencent.com/node-instance-id", name),
        ("example.com/cost-centre", "platform"),
        ("example.com/environment", "production"),
        ("example.com/team", group),
        ("failure-domain.beta.kubernetes.io/region", "gz"),
        ("failure-domain.beta.kubernetes.io/zone", "100003"),
        ("karpenter.sh/capacity-type", "on-demand"),
        ("kubernetes.io/arch", "amd64"),
        ("kubernetes.io/hostname", name),
        ("kubernetes.io/os", "linux"),
        ("node-role.kubernetes.io/worker", ""),
        ("node.kubernetes.io/instance-type", "S5.MEDIUM8"),
        ("tke.cloud.tencent.com/nodepool-id", group),
        ("topology.com.tencent.cloud.csi.cbs/zone", "ap-guangzhou-3"),
        ("topology.kubernetes.io/region", "gz"),
        ("topology.kubernetes.io/zone", "100003"),
    ])
}

pub fn annotations(name: &str) -> Pairs {
    pairs(&[
        ("alpha.kubernetes.io/provided-node-ip", "192.0.2.1"),
        ("csi.volume.kubernetes.io/nodeid", &json!({"com.tencent.cloud.csi.cbs": name}).to_string()),
        ("example.com/image-digest", &sha256_hex(name)),
        ("node.alpha.kubernetes.io/ttl", "300"),
        ("volumes.kubernetes.io/controller-managed-attach-detach", "true"),
    ])
}

fn pairs(pairs: &[(&str, &str)]) -> Pairs {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}
