# Tencent Cloud TKE. This is the output of the command below. Run it with your own values.
#
#   cloudplug provider init tencent --owner OWNER --set region=ap-guangzhou --set regionLabel=gz --set clusterId=cls-1a2b3c4d --set vcuda=false
#
# Its Secret: kubectl -n cloudplug create secret generic tencent-keys --from-literal=secretId=VALUE --from-literal=secretKey=VALUE
apiVersion: cloudplug.dev/v1alpha1
kind: Provider
metadata: {name: tencent}
spec:
  plugin: {file: tencent.wasm}
  # Marks this cluster's machines. Keep it when you rebuild the cluster, and give no other cluster the same.
  owner: OWNER
  # Nothing is changed until you set this to false. cloudplug status shows what would be.
  dryRun: true
  config:
    clusterId: cls-1a2b3c4d
    region: ap-guangzhou
    regionLabel: gz
    vcuda: false
  egress:
    - url: https://as.tencentcloudapi.com/
      actions: [DescribeAutoScalingActivities, DescribeAutoScalingGroupLastActivities, DescribeAutoScalingGroups, DescribeAutoScalingInstances, DescribeLaunchConfigurations, ModifyDesiredCapacity, RemoveInstances, StopAutoScalingInstances]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 10, perMinute: 600}
    - url: https://tke.tencentcloudapi.com/
      actions: [DescribeClusterAsGroups, DescribeClusterInstances, DescribeClusterNodePools, DescribeClusters, DescribeVpcCniPodLimits, DescribeZoneInstanceConfigInfos]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
    - url: https://cvm.tencentcloudapi.com/
      actions: [DescribeInstanceTypeConfigs, DescribeInstances, DescribeZoneInstanceConfigInfos, DescribeZones]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
    - url: https://vpc.tencentcloudapi.com/
      actions: [DescribeSubnets]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
    # Optional, for single machines:
    - url: https://tke.tencentcloudapi.com/
      actions: [CreateClusterInstances, DeleteClusterInstances]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
    - url: https://cvm.tencentcloudapi.com/
      actions: [TerminateInstances]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
    # Optional, for notices of maintenance:
    - url: https://cvm.tencentcloudapi.com/
      actions: [DescribeTaskInfo]
      credential: {scheme: tencent, secret: tencent-keys}
      methods: [POST]
      rateLimit: {burst: 5, perMinute: 300}
