# Alibaba Cloud. This is the output of the command below. Run it with your own values.
#
#   cloudplug provider init ecs --owner OWNER --set region=eu-central-1 --set clusterId=CLUSTER_ID
#
# Its Secret: kubectl -n cloudplug create secret generic ecs-keys --from-literal=accessKeyId=VALUE --from-literal=accessKeySecret=VALUE
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: ecs}
spec:
  plugin: {file: ecs.wasm}
  # Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.
  owner: OWNER
  # Nothing is changed until you set this to false. cloudplug status shows what would be.
  dryRun: true
  config:
    clusterId: CLUSTER_ID
    region: eu-central-1
  egress:
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID
      actions: [DescribeClusterDetail]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [GET]
      rateLimit: {burst: 20, perMinute: 60}
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID/nodepools
      actions: [DescribeClusterNodePools]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [GET]
      rateLimit: {burst: 20, perMinute: 60}
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID/nodepools
      actions: [ModifyClusterNodePool, RemoveNodePoolNodes]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [PUT, DELETE]
      rateLimit: {burst: 50, perMinute: 120}
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID/nodes
      actions: [DescribeClusterNodes]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [GET]
      rateLimit: {burst: 100, perMinute: 600}
    - url: https://cs.eu-central-1.aliyuncs.com/tasks
      actions: [DescribeTaskInfo]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [GET]
      rateLimit: {burst: 50, perMinute: 300}
    - url: https://ess.eu-central-1.aliyuncs.com/
      actions: [DescribeScalingActivities, DescribeScalingConfigurations, DescribeScalingGroups, DescribeScalingInstances]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 50, perMinute: 600}
    - url: https://ecs.eu-central-1.aliyuncs.com/
      actions: [DescribeAvailableResource, DescribeInstanceTypes, DescribePrice, DescribeSpotPriceHistory]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 50, perMinute: 120}
    - url: https://vpc.eu-central-1.aliyuncs.com/
      actions: [DescribeVSwitches]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 20, perMinute: 60}
    # Optional, for single machines:
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID/nodes
      actions: [DeleteClusterNodes]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 50, perMinute: 120}
    - url: https://cs.eu-central-1.aliyuncs.com/clusters/CLUSTER_ID/attachscript
      actions: [DescribeClusterAttachScripts]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 20, perMinute: 60}
    - url: https://ecs.eu-central-1.aliyuncs.com/
      actions: [DescribeInstances, ListTagResources]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 100, perMinute: 600}
    - url: https://ecs.eu-central-1.aliyuncs.com/
      actions: [DeleteInstance, RunInstances]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 100, perMinute: 120}
    # Optional, for notices of spot reclaims and maintenance:
    - url: https://ecs.eu-central-1.aliyuncs.com/
      actions: [DescribeInstanceHistoryEvents, DescribeInstances]
      credential: {scheme: alibaba, secret: ecs-keys}
      methods: [POST]
      rateLimit: {burst: 20, perMinute: 60}
