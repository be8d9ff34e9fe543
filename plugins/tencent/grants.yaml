egress:
  - url: "{{as}}/"
    credential: &tencent {scheme: tencent, secret: keys}
    methods: [POST]
    privateNetworks: [{{networks}}]
    actions: [DescribeAutoScalingActivities, DescribeAutoScalingGroupLastActivities, DescribeAutoScalingGroups,
      DescribeAutoScalingInstances, DescribeLaunchConfigurations, ModifyDesiredCapacity, RemoveInstances, StopAutoScalingInstances]
    rateLimit: {perMinute: 600, burst: 10}
  - url: "{{tke}}/"
    credential: *tencent
    methods: [POST]
    privateNetworks: [{{networks}}]
    actions: [DescribeClusterAsGroups, DescribeClusterInstances, DescribeClusterNodePools, DescribeClusters,
      DescribeVpcCniPodLimits, DescribeZoneInstanceConfigInfos]
    rateLimit: {perMinute: 300, burst: 5}
  - url: "{{cvm}}/"
    credential: *tencent
    methods: [POST]
    privateNetworks: [{{networks}}]
    actions: [DescribeInstanceTypeConfigs, DescribeInstances, DescribeZoneInstanceConfigInfos, DescribeZones]
    rateLimit: {perMinute: 300, burst: 5}
  - url: "{{vpc}}/"
    credential: *tencent
    methods: [POST]
    privateNetworks: [{{networks}}]
    actions: [DescribeSubnets]
    rateLimit: {perMinute: 300, burst: 5}
optional:
  - for: single machines
    egress:
      - url: "{{tke}}/"
        credential: *tencent
        methods: [POST]
        privateNetworks: [{{networks}}]
        actions: [CreateClusterInstances, DeleteClusterInstances]
        rateLimit: {perMinute: 300, burst: 5}
      - url: "{{cvm}}/"
        credential: *tencent
        methods: [POST]
        privateNetworks: [{{networks}}]
        actions: [TerminateInstances]
        rateLimit: {perMinute: 300, burst: 5}
  - for: notices of maintenance
    egress:
      - url: "{{cvm}}/"
        credential: *tencent
        methods: [POST]
        privateNetworks: [{{networks}}]
        actions: [DescribeTaskInfo]
        rateLimit: {perMinute: 300, burst: 5}
