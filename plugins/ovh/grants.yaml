egress:
  - url: "{{project}}/kube/{{clusterId}}/"
    credential: &ovh {scheme: ovh, secret: keys}
    methods: [GET, PUT, POST, DELETE]
optional:
  - for: disk sizes, stock and prices
    egress:
      - url: "{{project}}/flavor"
        credential: *ovh
        methods: [GET]
      - url: "{{endpoint}}/order/catalog/public/cloud"
        methods: [GET]
  - for: reporting a consumer key that may not write
    egress:
      - url: "{{endpoint}}/auth/currentCredential"
        credential: *ovh
        methods: [GET]
