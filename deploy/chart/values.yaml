# No image of cloudplug is published. Push the one from ./dev dist to your registry, and name it here.
image:
  repository: cloudplug
  # The chart's appVersion, if empty. A digest (sha256:…) wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}].
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2

log:
  # A level, or levels by module such as info,cloudplug_egress=debug.
  level: info
  format: json

# Cosign public keys, in PEM. With any, every plugin needs a signature by one of them.
pluginKeys: []

crds:
  # Provider, NodeGroup and NodeClass. They are upgraded with the chart, and stay when it is uninstalled.
  install: true
  # Create the NodeClaim CRD if the cluster has none. The chart never changes one that is there.
  nodeClaims: true

rbac:
  # Let the host create Nodes, which only a Provider with cluster.fakeNodes, such as kwok, needs.
  fakeNodes: false

# Mutual TLS between Cluster Autoscaler and the host. Each Secret has tls.crt, tls.key and ca.crt.
tls:
  # What makes the two Secrets: chart (the host issues them), certManager, or existingSecret for your own.
  source: chart
  serverSecret: cloudplug-tls
  clientSecret: cloudplug-client-tls
  certManager:
    # Such as {name: own-ca, kind: Issuer}. Every client certificate from it can buy and delete machines.
    # If empty, the chart sets up an authority for this alone.
    issuerRef: {}
    duration: 8760h

# For credentials with workloadIdentity: true. Each needs its cloud's pod identity webhook.
workloadIdentity:
  azure:
    clientId: ""
    # The cluster's own, if empty.
    tenantId: ""
  alibaba:
    roleName: ""
  tencent:
    roleArn: ""
  aws:
    # For IRSA. Pod Identity needs no value.
    roleArn: ""
  google:
    # The IAM service account to act as on GKE, if any. The credential has machineRole: true.
    serviceAccount: ""

monitoring:
  # The first two need the Prometheus Operator's CRDs. Give the labels that your Prometheus selects.
  podMonitor:
    enabled: false
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# "[::]" where pods have IPv6 addresses first.
listenAddress: 0.0.0.0

# Three plugins may be compiling at once, each in a child process of up to 2 GiB.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 7Gi}

# For the autoscalers' pods too. Without these pods, no Node comes for any other.
priorityClassName: system-cluster-critical
# For the autoscalers' pods too. Set the user and the group to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
serviceAccountAnnotations: {}
# More flags for cloudplug serve, and more of its environment, such as HTTPS_PROXY.
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []

# Stock Cluster Autoscaler, connected to the host. Leave it off if the cluster has one.
autoscaler:
  enabled: false
  image:
    repository: registry.k8s.io/autoscaling/cluster-autoscaler
    # Use the release that has your cluster's minor version.
    tag: v1.34.5
    digest: ""
    pullPolicy: IfNotPresent
  # Such as [--expander=price].
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 300Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}

# Karpenter for every Provider, from the host's image. It installs Karpenter's CRDs unless another Karpenter has.
karpenter:
  enabled: false
  replicas: 1
  # Karpenter's own flags, such as [--feature-gates=SpotToSpotConsolidation=true].
  extraArgs: []
  resources:
    requests: {cpu: 200m, memory: 512Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  # Off the Nodes that it may itself remove.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]
