# OVHcloud Managed Kubernetes. This is the output of the command below. Run it with your own values.
#
#   cloudplug provider init ovh --owner OWNER --set projectId=PROJECT_ID --set clusterId=CLUSTER_ID
#
# Its Secret: kubectl -n cloudplug create secret generic ovh-keys --from-literal=applicationKey=VALUE --from-literal=applicationSecret=VALUE --from-literal=consumerKey=VALUE
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: ovh}
spec:
  plugin: {file: ovh.wasm}
  # Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.
  owner: OWNER
  # Nothing is changed until you set this to false. cloudplug status shows what would be.
  dryRun: true
  config:
    clusterId: CLUSTER_ID
    projectId: PROJECT_ID
  egress:
    - url: https://eu.api.ovh.com/1.0/cloud/project/PROJECT_ID/kube/CLUSTER_ID/
      credential: {scheme: ovh, secret: ovh-keys}
      methods: [GET, PUT, POST, DELETE]
    # Optional, for disk sizes, stock and prices:
    - url: https://eu.api.ovh.com/1.0/cloud/project/PROJECT_ID/flavor
      credential: {scheme: ovh, secret: ovh-keys}
      methods: [GET]
    - url: https://eu.api.ovh.com/1.0/order/catalog/public/cloud
      methods: [GET]
    # Optional, for reporting a consumer key that may not write:
    - url: https://eu.api.ovh.com/1.0/auth/currentCredential
      credential: {scheme: ovh, secret: ovh-keys}
      methods: [GET]
