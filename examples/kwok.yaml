# Fake Nodes, from the same two ConfigMaps that Cluster Autoscaler's own kwok provider reads.
#
#   kubectl -n cloudplug create configmap kwok-plugin --from-file=plugin.wasm=dist/plugins/kwok.wasm
apiVersion: v1
kind: ConfigMap
metadata: {name: kwok-provider-config, namespace: cloudplug}
data:
  config: |
    apiVersion: v1alpha1
    readNodesFrom: configmap
    configmap: {name: kwok-provider-templates}
    nodegroups: {fromNodeLabelKey: kwok-nodegroup}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kwok-provider-templates, namespace: cloudplug}
data:
  templates: |
    apiVersion: v1
    kind: Node
    metadata:
      name: workers
      labels: {kwok-nodegroup: workers, kubernetes.io/os: linux}
      annotations:
        cluster-autoscaler.kwok.nodegroup/max-count: "10"
        cloudplug.dev/hourly-price: "0.10"
    status:
      capacity: {cpu: "2", memory: 8Gi, pods: "110", ephemeral-storage: 100Gi}
    ---
    apiVersion: v1
    kind: Node
    metadata:
      name: gpu-spot
      labels: {kwok-nodegroup: gpu-spot, karpenter.sh/capacity-type: spot}
      annotations: {cloudplug.dev/hourly-price: "0.90", cloudplug.dev/sold-out: "true"}
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}
    ---
    apiVersion: v1
    kind: Node
    metadata:
      name: gpu
      labels: {kwok-nodegroup: gpu}
      annotations: {cloudplug.dev/hourly-price: "2.40"}
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "110", nvidia.com/gpu: "1"}
---
# The Provider is the output of:
#
#   cloudplug provider init kwok --owner kwok --config-map kwok-plugin --no-dry-run
#
# With the Helm chart, set rbac.fakeNodes=true.
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: kwok}
spec:
  plugin: {configMap: kwok-plugin}
  # Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.
  owner: kwok
  # Optional, for templates in the usual place: {configMaps: [kwok-provider-templates]}
  cluster: {configMaps: [kwok-provider-config, kwok-provider-templates], fakeNodes: true}
