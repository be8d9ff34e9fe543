egress:
  - url: "{{cluster}}"
    credential: &alibaba {scheme: alibaba, secret: keys}
    methods: [GET]
    actions: [DescribeClusterDetail]
    rateLimit: {perMinute: 60, burst: 20}
  - url: "{{cluster}}/nodepools"
    credential: *alibaba
    methods: [GET]
    actions: [DescribeClusterNodePools]
    rateLimit: {perMinute: 60, burst: 20}
  # ACK picks the operation by method and path, so the cluster's own URL must never allow DELETE.
  - url: "{{cluster}}/nodepools"
    credential: *alibaba
    methods: [PUT, DELETE]
    actions: [ModifyClusterNodePool, RemoveNodePoolNodes]
    rateLimit: {perMinute: 120, burst: 50}
  - url: "{{cluster}}/nodes"
    credential: *alibaba
    methods: [GET]
    actions: [DescribeClusterNodes]
    rateLimit: {perMinute: 600, burst: 100}
  - url: "{{ack}}tasks"
    credential: *alibaba
    methods: [GET]
    actions: [DescribeTaskInfo]
    rateLimit: {perMinute: 300, burst: 50}
  - url: "{{ess}}"
    credential: *alibaba
    methods: [POST]
    actions: [DescribeScalingActivities, DescribeScalingConfigurations, DescribeScalingGroups, DescribeScalingInstances]
    rateLimit: {perMinute: 600, burst: 50}
  - url: "{{ecs}}"
    credential: *alibaba
    methods: [POST]
    actions: [DescribeAvailableResource, DescribeInstanceTypes, DescribePrice, DescribeSpotPriceHistory]
    rateLimit: {perMinute: 120, burst: 50}
  - url: "{{vpc}}"
    credential: *alibaba
    methods: [POST]
    actions: [DescribeVSwitches]
    rateLimit: {perMinute: 60, burst: 20}
optional:
  - for: single machines
    egress:
      - url: "{{cluster}}/nodes"
        credential: *alibaba
        methods: [POST]
        actions: [DeleteClusterNodes]
        rateLimit: {perMinute: 120, burst: 50}
      - url: "{{cluster}}/attachscript"
        credential: *alibaba
        methods: [POST]
        actions: [DescribeClusterAttachScripts]
        rateLimit: {perMinute: 60, burst: 20}
      - url: "{{ecs}}"
        credential: *alibaba
        methods: [POST]
        actions: [DescribeInstances, ListTagResources]
        rateLimit: {perMinute: 600, burst: 100}
      - url: "{{ecs}}"
        credential: *alibaba
        methods: [POST]
        actions: [DeleteInstance, RunInstances]
        rateLimit: {perMinute: 120, burst: 100}
  - for: notices of spot reclaims and maintenance
    egress:
      - url: "{{ecs}}"
        credential: *alibaba
        methods: [POST]
        actions: [DescribeInstanceHistoryEvents, DescribeInstances]
        rateLimit: {perMinute: 60, burst: 20}

  - for: scaling groups that are in no node pool
    egress:
      - url: "{{essOfNamedGroups}}"
        credential: *alibaba
        methods: [POST]
        actions: [ModifyScalingGroup, RemoveInstances, ScaleWithAdjustment]
        rateLimit: {perMinute: 120, burst: 50}
