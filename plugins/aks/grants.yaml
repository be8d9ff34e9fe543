egress:
  # Azure allows a whole subscription 60 such calls at once, and then one a second.
  - url: "{{cluster}}"
    credential: &azure {scheme: azure, secret: keys}
    methods: [GET, PUT, POST, DELETE]
    ignoreCase: true
    rateLimit: {perMinute: 54, burst: 50}
  # Operations.
  - url: "{{subscription}}/providers/Microsoft.ContainerService/locations/"
    credential: *azure
    methods: [GET]
    ignoreCase: true
    rateLimit: {perMinute: 100, burst: 100}
  - url: "{{subscription}}/providers/Microsoft.Compute/skus"
    credential: *azure
    methods: [GET]
    ignoreCase: true
optional:
  - for: notices of spot evictions and maintenance
    cluster: {readNodes: true}
  - for: prices
    egress:
      - url: "{{prices}}/api/retail/prices"
        methods: [GET]

  - for: seeing which VMs are starting, leaving or failed
    egress:
      - url: "{{nodeGroup}}/providers/Microsoft.Compute/virtualMachineScaleSets/"
        credential: *azure
        methods: [GET]
        ignoreCase: true

  - for: checking that the identity may join the cluster's subnets
    egress:
      - url: "{{networkGroup}}/providers/Microsoft.Network/virtualNetworks/"
        credential: *azure
        methods: [GET]
        ignoreCase: true
