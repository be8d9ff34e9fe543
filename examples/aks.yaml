# Azure Kubernetes Service. This is the output of the command below. Run it with your own values.
#
#   cloudplug provider init aks --owner OWNER --set subscriptionId=SUBSCRIPTION_ID --set resourceGroup=RESOURCE_GROUP --set cluster=CLUSTER --set nodeResourceGroup=NODE_RESOURCE_GROUP
#
# Its Secret: kubectl -n cloudplug create secret generic aks-keys --from-literal=clientId=VALUE --from-literal=clientSecret=VALUE --from-literal=tenantId=VALUE
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: aks}
spec:
  plugin: {file: aks.wasm}
  # Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.
  owner: OWNER
  # Nothing is changed until you set this to false. cloudplug status shows what would be.
  dryRun: true
  config:
    cluster: CLUSTER
    nodeResourceGroup: NODE_RESOURCE_GROUP
    resourceGroup: RESOURCE_GROUP
    subscriptionId: SUBSCRIPTION_ID
  # Optional, for notices of spot evictions and maintenance: {readNodes: true}
  cluster: {readNodes: true}
  egress:
    - url: https://management.azure.com/subscriptions/SUBSCRIPTION_ID/resourceGroups/RESOURCE_GROUP/providers/Microsoft.ContainerService/managedClusters/CLUSTER
      credential: {scheme: azure, secret: aks-keys}
      ignoreCase: true
      methods: [GET, PUT, POST, DELETE]
      rateLimit: {burst: 50, perMinute: 54}
    - url: https://management.azure.com/subscriptions/SUBSCRIPTION_ID/providers/Microsoft.ContainerService/locations/
      credential: {scheme: azure, secret: aks-keys}
      ignoreCase: true
      methods: [GET]
      rateLimit: {burst: 100, perMinute: 100}
    - url: https://management.azure.com/subscriptions/SUBSCRIPTION_ID/providers/Microsoft.Compute/skus
      credential: {scheme: azure, secret: aks-keys}
      ignoreCase: true
      methods: [GET]
    # Optional, for prices:
    - url: https://prices.azure.com/api/retail/prices
      methods: [GET]
    # Optional, for seeing which VMs are starting, leaving or failed:
    - url: https://management.azure.com/subscriptions/SUBSCRIPTION_ID/resourceGroups/NODE_RESOURCE_GROUP/providers/Microsoft.Compute/virtualMachineScaleSets/
      credential: {scheme: azure, secret: aks-keys}
      ignoreCase: true
      methods: [GET]
