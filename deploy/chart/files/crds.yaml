apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.cloudplug.dev
spec:
  group: cloudplug.dev
  names:
    categories:
    - cloudplug
    kind: Provider
    plural: providers
    singular: provider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.plugin.name
      name: Plugin
      type: string
    - jsonPath: .status.plugin.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="PluginLoaded")].status
      name: Loaded
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.groups
      name: Groups
      type: integer
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .spec.dryRun
      name: DryRun
      type: boolean
    - jsonPath: .status.usage.machines
      name: Machines
      type: integer
    - jsonPath: .status.usage.hourlyCost
      name: Cost/h
      type: number
    - jsonPath: .status.usage.unpriced
      name: Unpriced
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.plugin.sha256
      name: SHA256
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cloud, served by a sandboxed plugin.
        properties:
          spec:
            description: Which plugin to run, how it is configured, and what it may reach.
            properties:
              budget:
                description: |-
                  Caps on all of the Provider's groups and claims together, with purchases in flight counted. Nothing is bought
                  above a cap, and nothing is deleted to meet one.
                nullable: true
                properties:
                  cpus:
                    description: The most CPUs.
                    format: uint32
                    maximum: 1000000000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  gpus:
                    description: The most GPUs.
                    format: uint32
                    maximum: 1000000000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  hourlyCost:
                    description: >-
                      The highest cost for an hour, in the cloud's own currency. With it, a machine
                      with no price is never bought.
                    format: double
                    minimum: 0.0
                    nullable: true
                    type: number
                  machines:
                    description: The most machines.
                    format: uint32
                    maximum: 1000000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              cluster:
                default: {}
                description: What the plugin may do in Kubernetes. By default, nothing.
                properties:
                  configMaps:
                    description: Read these ConfigMaps of the host's namespace.
                    items:
                      type: string
                    type: array
                  fakeNodes:
                    description: Create fake Nodes, and read and delete the ones it created.
                    type: boolean
                  readNodes:
                    description: Read every Node.
                    type: boolean
                type: object
              config:
                default: {}
                description: >-
                  The plugin's own settings, checked against its schema and nested at most 64
                  levels deep. Credentials do not belong here.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              dryRun:
                default: false
                description: >-
                  Change nothing and drain nothing, but record on each NodeGroup and NodeClaim
                  what would have been done.
                type: boolean
              egress:
                description: The URLs that the plugin may reach. By default, none.
                items:
                  description: Lets the plugin send requests to one origin, below one path.
                  properties:
                    actionIn:
                      description: |-
                        Where a request names its action. The action then decides whether it is a read, and the method does not.
                        The schemes `alibaba`, `aws` and `tencent` know their cloud's place.
                      nullable: true
                      properties:
                        header:
                          description: The name of a header.
                          nullable: true
                          type: string
                        parameter:
                          description: The name of a parameter, in the query or in a form body.
                          nullable: true
                          type: string
                        path:
                          description: The last segment of the path, or what follows a `:` in it.
                          type: boolean
                      type: object
                    actions:
                      description: The actions allowed, where a final `*` matches the rest. By default, all.
                      items:
                        type: string
                      nullable: true
                      type: array
                    caBundle:
                      description: PEM certificates to trust for this origin, in place of the system's.
                      nullable: true
                      type: string
                    credential:
                      description: >-
                        What the host adds to each request. The plugin never sees it, unless the scheme
                        is `expose`.
                      nullable: true
                      properties:
                        header:
                          description: "For `header`: the header's name. By default, `Authorization`."
                          nullable: true
                          type: string
                        machineRole:
                          description: >-
                            Take temporary credentials from the metadata service of the machine that runs
                            the host.
                          type: boolean
                        prefix:
                          description: "For `header`: what goes before the Secret's `value`, such as `Bearer `."
                          nullable: true
                          type: string
                        scheme:
                          description: How a request is authenticated.
                          enum:
                          - header
                          - basic
                          - oauth2
                          - ovh
                          - azure
                          - alibaba
                          - tencent
                          - aws
                          - google
                          - openstack
                          - expose
                          type: string
                        scopes:
                          description: "For schemes that ask for an OAuth2 token: the scopes to ask for."
                          items:
                            type: string
                          type: array
                        secret:
                          description: A Secret in the host's namespace, with the keys that the scheme needs.
                          nullable: true
                          type: string
                        tokenUrl:
                          description: |-
                            Where the host asks for tokens or temporary keys. `oauth2` and `openstack` need it; the others have a default.
                            This address receives the Secret's values or the pod's token.
                          nullable: true
                          type: string
                        workloadIdentity:
                          description: >-
                            Exchange the token that the cloud projects into the host's pod for temporary
                            credentials.
                          type: boolean
                      required:
                      - scheme
                      type: object
                    ignoreCase:
                      description: Compare the path without regard to letter case.
                      type: boolean
                    methods:
                      description: The HTTP methods allowed. By default, all.
                      items:
                        type: string
                      nullable: true
                      type: array
                    privateNetworks:
                      description: >-
                        Private ranges, such as `10.0.0.0/8`, that the host name may resolve to. By
                        default, none.
                      items:
                        type: string
                      type: array
                    rateLimit:
                      description: >-
                        How fast requests under this grant are sent. By default, 1,200 a minute with a
                        burst of 100.
                      nullable: true
                      properties:
                        burst:
                          description: Requests that may go at once after a quiet time. By default, a second's worth.
                          format: uint32
                          maximum: 10000.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        perMinute:
                          description: Requests a minute, sustained.
                          format: uint32
                          maximum: 600000.0
                          minimum: 1.0
                          type: integer
                      required:
                      - perMinute
                      type: object
                    readActions:
                      description: >-
                        The actions that only read. By default, `Describe*` and `List*`, or none if the
                        action is in the path.
                      items:
                        type: string
                      nullable: true
                      type: array
                    url:
                      description: >-
                        An origin and a path prefix of whole segments, such as
                        `https://api.example.com/v1/clusters/c1/`.
                      maxLength: 2048
                      pattern: ^https?://[^\s?#@/]+(/[^\s?#]*)?$
                      type: string
                  required:
                  - url
                  type: object
                maxItems: 64
                type: array
              exchangeRate:
                description: >-
                  Converts a Provider's prices, so that they can be compared with those of other
                  clouds.
                nullable: true
                properties:
                  currency:
                    description: The currency to convert to, such as USD.
                    pattern: ^[A-Za-z]{3}$
                    type: string
                  rate:
                    description: >-
                      What one unit of the cloud's own currency is worth in it, such as 0.14 for CNY
                      in USD.
                    format: double
                    maximum: 1000000.0
                    minimum: 1.0e-6
                    type: number
                required:
                - currency
                - rate
                type: object
              limits:
                default: {}
                description: What the plugin may use.
                properties:
                  callTimeout:
                    description: >-
                      The wall time of one call, up to 1h and not counting waits for pacing. By
                      default, 60s.
                    nullable: true
                    type: string
                  concurrentCalls:
                    description: How many calls run at once. By default, 8.
                    format: uint32
                    maximum: 64.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  cpuTime:
                    description: The time that one call may spend computing, up to 1h. By default, 10s.
                    nullable: true
                    type: string
                  memory:
                    description: The memory of one call, from 1Mi to 4Gi. By default, 128Mi.
                    nullable: true
                    type: string
                type: object
              owner:
                description: |-
                  Marks what this Provider creates. Choose one that no other cluster in the cloud account uses, and keep it
                  when you rebuild this one. By default, a hash of the cluster's identity and the Provider's name.
                maxLength: 16
                nullable: true
                pattern: ^[a-z0-9]+$
                type: string
              paused:
                default: false
                description: "The stop switch: read and report, but change nothing."
                type: boolean
              plugin:
                description: Where the plugin comes from. It may be gzipped.
                properties:
                  caBundle:
                    description: PEM certificates to trust for the registry, as well as the system's.
                    maxLength: 262144
                    nullable: true
                    type: string
                  configMap:
                    description: |-
                      A ConfigMap in the host's namespace: one that `cloudplug plugin install` made, or one with the key
                      plugin.wasm, plugin.wasm.gz, or only one binary key.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  file:
                    description: A file in the host's plugin folder.
                    maxLength: 253
                    nullable: true
                    pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                    type: string
                  image:
                    description: "A Wasm OCI artifact: REGISTRY/REPOSITORY:TAG, or REGISTRY/REPOSITORY@sha256:DIGEST to pin it."
                    maxLength: 512
                    minLength: 1
                    nullable: true
                    type: string
                  pollInterval:
                    description: How often the registry is asked whether the tag has moved. By default, 1m.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 1h, such as 1m
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
                  pullSecret:
                    description: >-
                      A Secret of the type kubernetes.io/dockerconfigjson in the host's namespace,
                      with a login for the registry.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  sha256:
                    description: Refuse any component that does not have this digest once unpacked.
                    nullable: true
                    pattern: ^(sha256:)?[0-9a-fA-F]{64}$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give exactly one of configMap, file and image
                  rule: "[has(self.configMap), has(self.file), has(self.image)].exists_one(given, given)"
                - message: pullSecret, caBundle and pollInterval go with image
                  rule: >-
                    has(self.image) || !(has(self.pullSecret) || has(self.caBundle) ||
                    has(self.pollInterval))
              refreshInterval:
                description: How often the groups are listed. By default, 30s.
                maxLength: 32
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 100ms to 1h, such as 30s
                  rule: duration(self) >= duration('100ms') && duration(self) <= duration('1h')
            required:
            - plugin
            type: object
          status:
            nullable: true
            properties:
              activity:
                description: >-
                  What the host has lately seen, for `cloudplug status`. It is written once a
                  minute, and sooner for news.
                nullable: true
                properties:
                  autoscalerSeenAt:
                    description: When Cluster Autoscaler last called.
                    format: date-time
                    nullable: true
                    type: string
                  lastDenial:
                    description: >-
                      The latest request that the host refused the plugin. It stays here after it has
                      been granted.
                    nullable: true
                    properties:
                      at:
                        description: When it last happened.
                        format: date-time
                        type: string
                      code:
                        description: The cloud's own code, or the host's.
                        type: string
                      during:
                        description: The write or the plugin's function that met it.
                        type: string
                      kind:
                        description: The kind of failure, such as Quota.
                        nullable: true
                        type: string
                      message:
                        type: string
                      requestId:
                        nullable: true
                        type: string
                    required:
                    - at
                    - code
                    - during
                    - message
                    type: object
                  lastRefusal:
                    description: >-
                      The latest write that failed, of any group or claim. It stays here after it has
                      passed.
                    nullable: true
                    properties:
                      at:
                        description: When it last happened.
                        format: date-time
                        type: string
                      code:
                        description: The cloud's own code, or the host's.
                        type: string
                      during:
                        description: The write or the plugin's function that met it.
                        type: string
                      kind:
                        description: The kind of failure, such as Quota.
                        nullable: true
                        type: string
                      message:
                        type: string
                      requestId:
                        nullable: true
                        type: string
                    required:
                    - at
                    - code
                    - during
                    - message
                    type: object
                  lastShortage:
                    description: The cloud's latest lack of stock or quota. It stays here after it has passed.
                    nullable: true
                    properties:
                      at:
                        description: When it last happened.
                        format: date-time
                        type: string
                      code:
                        description: The cloud's own code, or the host's.
                        type: string
                      during:
                        description: The write or the plugin's function that met it.
                        type: string
                      kind:
                        description: The kind of failure, such as Quota.
                        nullable: true
                        type: string
                      message:
                        type: string
                      requestId:
                        nullable: true
                        type: string
                    required:
                    - at
                    - code
                    - during
                    - message
                    type: object
                  pod:
                    description: The host's pod, if it runs in one.
                    nullable: true
                    type: string
                  reportedAt:
                    description: When the host wrote this. If that is minutes ago, no host is running.
                    format: date-time
                    type: string
                  version:
                    description: The host's version.
                    type: string
                required:
                - reportedAt
                - version
                type: object
              catalog:
                description: What the cloud sells. `cloudplug catalog` prints all of it.
                nullable: true
                properties:
                  available:
                    description: How many of the offerings can be bought now.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  configMap:
                    description: The ConfigMap in which the host publishes the catalog.
                    type: string
                  instanceTypes:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  namespace:
                    description: The host's namespace.
                    type: string
                  offerings:
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - available
                - configMap
                - instanceTypes
                - namespace
                - offerings
                type: object
              conditions:
                default: []
                description: |-
                  PluginLoaded: the wanted revision serves. Ready: the cloud answers. Writable: nothing is known that would
                  make writes fail. Granted: the plugin has the grants that it asks for. WithinBudget: the budget has refused
                  nothing. CatalogReady: the catalog is current. Others appear as warnings.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currency:
                description: The currency of the cloud's prices, and so of `budget.hourlyCost`.
                nullable: true
                type: string
              groups:
                default: 0
                description: How many groups the plugin lists.
                format: uint32
                minimum: 0.0
                type: integer
              history:
                description: >-
                  The plugins that served before it, newest first, for `cloudplug plugin
                  rollback`.
                items:
                  description: A plugin that the host has copied into ConfigMaps of its own.
                  properties:
                    configMaps:
                      description: The ConfigMaps that hold its gzip, in order.
                      items:
                        type: string
                      type: array
                    keptAt:
                      description: When it was copied, soon after it began to serve.
                      format: date-time
                      nullable: true
                      type: string
                    plugin:
                      description: What it calls itself.
                      nullable: true
                      properties:
                        name:
                          type: string
                        sha256:
                          type: string
                        version:
                          type: string
                      required:
                      - name
                      - sha256
                      - version
                      type: object
                    signatures:
                      description: The ConfigMaps that hold its signatures.
                      items:
                        type: string
                      type: array
                    sourceSha256:
                      description: The digest of the plugin as it was supplied, gzipped or not.
                      type: string
                  required:
                  - configMaps
                  - sourceSha256
                  type: object
                type: array
              lastGood:
                description: The last revision that worked. A new host starts with it.
                nullable: true
                properties:
                  cluster:
                    default: {}
                    description: What the plugin may do in Kubernetes. By default, nothing.
                    properties:
                      configMaps:
                        description: Read these ConfigMaps of the host's namespace.
                        items:
                          type: string
                        type: array
                      fakeNodes:
                        description: Create fake Nodes, and read and delete the ones it created.
                        type: boolean
                      readNodes:
                        description: Read every Node.
                        type: boolean
                    type: object
                  config:
                    default: {}
                    description: >-
                      The plugin's own settings, checked against its schema and nested at most 64
                      levels deep. Credentials do not belong here.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  configMaps:
                    description: The ConfigMaps that hold its gzip, in order.
                    items:
                      type: string
                    type: array
                  egress:
                    description: The URLs that the plugin may reach. By default, none.
                    items:
                      description: Lets the plugin send requests to one origin, below one path.
                      properties:
                        actionIn:
                          description: |-
                            Where a request names its action. The action then decides whether it is a read, and the method does not.
                            The schemes `alibaba`, `aws` and `tencent` know their cloud's place.
                          nullable: true
                          properties:
                            header:
                              description: The name of a header.
                              nullable: true
                              type: string
                            parameter:
                              description: The name of a parameter, in the query or in a form body.
                              nullable: true
                              type: string
                            path:
                              description: The last segment of the path, or what follows a `:` in it.
                              type: boolean
                          type: object
                        actions:
                          description: The actions allowed, where a final `*` matches the rest. By default, all.
                          items:
                            type: string
                          nullable: true
                          type: array
                        caBundle:
                          description: PEM certificates to trust for this origin, in place of the system's.
                          nullable: true
                          type: string
                        credential:
                          description: >-
                            What the host adds to each request. The plugin never sees it, unless the scheme
                            is `expose`.
                          nullable: true
                          properties:
                            header:
                              description: "For `header`: the header's name. By default, `Authorization`."
                              nullable: true
                              type: string
                            machineRole:
                              description: >-
                                Take temporary credentials from the metadata service of the machine that runs
                                the host.
                              type: boolean
                            prefix:
                              description: "For `header`: what goes before the Secret's `value`, such as `Bearer `."
                              nullable: true
                              type: string
                            scheme:
                              description: How a request is authenticated.
                              enum:
                              - header
                              - basic
                              - oauth2
                              - ovh
                              - azure
                              - alibaba
                              - tencent
                              - aws
                              - google
                              - openstack
                              - expose
                              type: string
                            scopes:
                              description: "For schemes that ask for an OAuth2 token: the scopes to ask for."
                              items:
                                type: string
                              type: array
                            secret:
                              description: A Secret in the host's namespace, with the keys that the scheme needs.
                              nullable: true
                              type: string
                            tokenUrl:
                              description: |-
                                Where the host asks for tokens or temporary keys. `oauth2` and `openstack` need it; the others have a default.
                                This address receives the Secret's values or the pod's token.
                              nullable: true
                              type: string
                            workloadIdentity:
                              description: >-
                                Exchange the token that the cloud projects into the host's pod for temporary
                                credentials.
                              type: boolean
                          required:
                          - scheme
                          type: object
                        ignoreCase:
                          description: Compare the path without regard to letter case.
                          type: boolean
                        methods:
                          description: The HTTP methods allowed. By default, all.
                          items:
                            type: string
                          nullable: true
                          type: array
                        privateNetworks:
                          description: >-
                            Private ranges, such as `10.0.0.0/8`, that the host name may resolve to. By
                            default, none.
                          items:
                            type: string
                          type: array
                        rateLimit:
                          description: >-
                            How fast requests under this grant are sent. By default, 1,200 a minute with a
                            burst of 100.
                          nullable: true
                          properties:
                            burst:
                              description: Requests that may go at once after a quiet time. By default, a second's worth.
                              format: uint32
                              maximum: 10000.0
                              minimum: 1.0
                              nullable: true
                              type: integer
                            perMinute:
                              description: Requests a minute, sustained.
                              format: uint32
                              maximum: 600000.0
                              minimum: 1.0
                              type: integer
                          required:
                          - perMinute
                          type: object
                        readActions:
                          description: >-
                            The actions that only read. By default, `Describe*` and `List*`, or none if the
                            action is in the path.
                          items:
                            type: string
                          nullable: true
                          type: array
                        url:
                          description: >-
                            An origin and a path prefix of whole segments, such as
                            `https://api.example.com/v1/clusters/c1/`.
                          maxLength: 2048
                          pattern: ^https?://[^\s?#@/]+(/[^\s?#]*)?$
                          type: string
                      required:
                      - url
                      type: object
                    maxItems: 64
                    type: array
                  keptAt:
                    description: When it was copied, soon after it began to serve.
                    format: date-time
                    nullable: true
                    type: string
                  limits:
                    default: {}
                    description: What the plugin may use.
                    properties:
                      callTimeout:
                        description: >-
                          The wall time of one call, up to 1h and not counting waits for pacing. By
                          default, 60s.
                        nullable: true
                        type: string
                      concurrentCalls:
                        description: How many calls run at once. By default, 8.
                        format: uint32
                        maximum: 64.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      cpuTime:
                        description: The time that one call may spend computing, up to 1h. By default, 10s.
                        nullable: true
                        type: string
                      memory:
                        description: The memory of one call, from 1Mi to 4Gi. By default, 128Mi.
                        nullable: true
                        type: string
                    type: object
                  plugin:
                    description: What it calls itself.
                    nullable: true
                    properties:
                      name:
                        type: string
                      sha256:
                        type: string
                      version:
                        type: string
                    required:
                    - name
                    - sha256
                    - version
                    type: object
                  signatures:
                    description: The ConfigMaps that hold its signatures.
                    items:
                      type: string
                    type: array
                  sourceSha256:
                    description: The digest of the plugin as it was supplied, gzipped or not.
                    type: string
                required:
                - configMaps
                - sourceSha256
                type: object
                x-kubernetes-map-type: atomic
              machines:
                description: >-
                  The single machines that need a person's attention. `cloudplug machines` prints
                  this.
                nullable: true
                properties:
                  heldDeletionCount:
                    default: 0
                    description: >-
                      How many automatic deletions wait for confirmation, because too many are due at
                      once.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  heldDeletions:
                    description: The first 200 of them.
                    items:
                      properties:
                        object:
                          type: string
                        reason:
                          type: string
                      required:
                      - object
                      - reason
                      type: object
                    type: array
                  unclaimed:
                    description: The first 200 of them.
                    items:
                      properties:
                        awaitedBy:
                          description: A claim or group that has its key, and so buys no other, but has no Node of it.
                          nullable: true
                          type: string
                        formerClaim:
                          description: The NodeClaim that its Node names as its owner.
                          nullable: true
                          type: string
                        id:
                          description: The plugin's id for it.
                          type: string
                        node:
                          description: Its Node in this cluster.
                          nullable: true
                          type: string
                        placement:
                          description: Where and how one instance type is bought, in the cloud's own names.
                          properties:
                            capacityType:
                              description: "`on-demand`, `spot` or `reserved`."
                              type: string
                            instanceType:
                              type: string
                            zone:
                              description: Absent where the cloud chooses.
                              nullable: true
                              type: string
                          required:
                          - capacityType
                          - instanceType
                          type: object
                      required:
                      - id
                      - placement
                      type: object
                    type: array
                  unclaimedCount:
                    default: 0
                    description: >-
                      How many have this Provider's owner mark, but are not known to be this
                      cluster's.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-map-type: atomic
              observedInstall:
                description: >-
                  The stamp of the `cloudplug plugin install` that the PluginLoaded condition is
                  about.
                nullable: true
                type: string
              owner:
                default: ""
                description: The mark on what this Provider creates.
                type: string
              plugin:
                description: What is serving.
                nullable: true
                properties:
                  name:
                    type: string
                  sha256:
                    type: string
                  version:
                    type: string
                required:
                - name
                - sha256
                - version
                type: object
              spentForce:
                description: >-
                  The value of the force annotation that has been used, and will not force
                  another swap.
                nullable: true
                type: string
              usage:
                description: What runs or has been ordered. Machines that are being deleted do not count.
                nullable: true
                properties:
                  cpus:
                    default: 0.0
                    description: Their CPUs.
                    format: double
                    type: number
                  gpus:
                    default: 0.0
                    description: Their GPUs.
                    format: double
                    type: number
                  hourlyCost:
                    default: 0.0
                    description: What those with a price cost for an hour, at the catalog's prices.
                    format: double
                    type: number
                  machines:
                    default: 0
                    description: How many machines there are.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  unpriced:
                    default: 0
                    description: How many have no price in the catalog, and so are not in `hourlyCost`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
            type: object
        required:
        - spec
        title: Provider
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.owner
          message: >-
            owner cannot change, since machines are marked with it; set it to status.owner,
            or make a new Provider
          rule: "has(oldSelf.spec.owner) ? has(self.spec.owner) && self.spec.owner == oldSelf.spec.owner : !has(self.spec.owner) || has(oldSelf.status) && has(oldSelf.status.owner) && self.spec.owner == oldSelf.status.owner"
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.cloudplug.dev
spec:
  group: cloudplug.dev
  names:
    categories:
    - cloudplug
    kind: NodeGroup
    plural: nodegroups
    shortNames:
    - ng
    singular: nodegroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .status.minSize
      name: Min
      type: integer
    - jsonPath: .status.maxSize
      name: Max
      type: integer
    - jsonPath: .spec.replicas
      name: Pinned
      type: integer
    - jsonPath: .status.replicas
      name: Size
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: integer
    - jsonPath: .status.summary
      name: Status
      type: string
    - jsonPath: .status.hourlyCost
      name: Cost/h
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A group of machines in a cloud. The host makes one for each group that it finds.
        properties:
          spec:
            description: Which group this is, and what the operator has decided for it.
            properties:
              deletionPolicy:
                default: Retain
                description: >-
                  What deleting the NodeGroup does to a group that its template made. No other
                  group is ever deleted.
                enum:
                - Retain
                - Delete
                type: string
              group:
                description: The group's name in the cloud.
                maxLength: 1024
                minLength: 1
                type: string
              maxSize:
                description: >-
                  Lowers the cloud's own maximum. With neither, Cluster Autoscaler cannot grow
                  the group.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              minSize:
                description: Raises the cloud's own minimum.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              paused:
                description: Read and report, but change nothing.
                type: boolean
              provider:
                description: The Provider's name.
                maxLength: 253
                minLength: 1
                type: string
              repairAfter:
                description: >-
                  A Node that has not been Ready for this long, such as 20m, is replaced. By
                  default, never.
                nullable: true
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              replicas:
                description: >-
                  Pins the size, as `kubectl scale` does. Lowering it drains Nodes first. Remove
                  it to autoscale again.
                format: uint32
                maximum: 5000.0
                minimum: 0.0
                nullable: true
                type: integer
              template:
                description: >-
                  Makes the group if the cloud does not have it. Editing it changes no machine
                  that exists.
                nullable: true
                properties:
                  capacityTypes:
                    description: Of on-demand, spot and reserved. By default, on-demand.
                    items:
                      pattern: ^(on-demand|spot|reserved)$
                      type: string
                    maxItems: 3
                    type: array
                  instanceTypes:
                    description: The cheapest of these that is available is bought.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    minItems: 1
                    type: array
                  labels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?$
                      type: string
                    description: For each of the group's Nodes.
                    maxProperties: 100
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label name, such as example.com/team
                      rule: >-
                        self.all(key,
                        key.matches('^([a-z0-9]([a-z0-9-]*[a-z0-9])?([.][a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$') &&
                        key.indexOf('/') <= 253)
                  nodeClass:
                    description: A NodeClass of the same Provider. Without one, the plugin's defaults apply.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  taints:
                    items:
                      properties:
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([a-z0-9-]*[a-z0-9])?([.][a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$
                          type: string
                        value:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    maxItems: 100
                    type: array
                  zones:
                    description: By default, any.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                required:
                - instanceTypes
                type: object
              terminationGracePeriod:
                description: >-
                  How long each Node's drain may take, such as 1h30m. By then its pods are
                  deleted, whatever protects them. By default, for ever.
                nullable: true
                pattern: ^([0-9]+(s|m|h))+$
                type: string
              updateStrategy:
                description: "For a group that the host builds: whether machines that differ from the template are replaced. By default they are not."
                nullable: true
                properties:
                  rollingUpdate:
                    nullable: true
                    properties:
                      maxSurge:
                        description: "How many machines the group may have above its size: a number, or a percentage that is rounded up. By default 1."
                        maximum: 5000.0
                        minimum: 0.0
                        nullable: true
                        pattern: ^(100|[0-9]{1,2})%$
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: "How many Nodes of its size may be missing or not Ready: a number, or a percentage that is rounded down. By default 0."
                        maximum: 5000.0
                        minimum: 0.0
                        nullable: true
                        pattern: ^(100|[0-9]{1,2})%$
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    description: >-
                      With `OnDelete` they stay until something else removes them. `RollingUpdate`
                      replaces them.
                    enum:
                    - OnDelete
                    - RollingUpdate
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: "rollingUpdate needs type: RollingUpdate"
                  rule: self.type == 'RollingUpdate' || !has(self.rollingUpdate)
            required:
            - group
            - provider
            type: object
            x-kubernetes-validations:
            - message: provider and group cannot change; make a new NodeGroup instead
              rule: self.provider == oldSelf.provider && self.group == oldSelf.group
            - message: minSize must not be above maxSize
              rule: "!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize"
            - message: replicas must be between minSize and maxSize
              rule: "!has(self.replicas) || (!has(self.minSize) || self.replicas >= self.minSize) && (!has(self.maxSize) || self.replicas <= self.maxSize)"
            - message: a template needs maxSize, which becomes the new group's limit in the cloud
              rule: "!has(self.template) || has(self.maxSize)"
          status:
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  Ready: the group can be read and changed. Scaled: it has the machines that it should. DryRun: what would
                  have been done. Others appear as warnings.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hourlyCost:
                description: >-
                  What its machines cost for an hour, in the cloud's currency. Absent if it has
                  machines and none has a price.
                format: double
                nullable: true
                type: number
              journal:
                description: >-
                  What the host must remember about a group across restarts. Only the host writes
                  it.
                nullable: true
                properties:
                  attachment:
                    description: |-
                      The evidence that the group belongs to this cluster: it has been `Grown` from here, or one of its machines
                      has `Joined`.
                    enum:
                    - Grown
                    - Joined
                    - null
                    nullable: true
                    type: string
                  cluster:
                    description: The cluster in which it was written. Any other cluster ignores it.
                    nullable: true
                    type: string
                  joined:
                    additionalProperties:
                      type: string
                    description: The Node that each machine has, or once had, in this cluster.
                    type: object
                  leaving:
                    description: >-
                      Machines whose removal the cloud has accepted. The target is never lowered for
                      them again.
                    items:
                      type: string
                    type: array
                  replaced:
                    additionalProperties:
                      type: string
                    description: >-
                      The machine that was replaced for each name in the annotation. A later Node of
                      that name is not meant.
                    type: object
                  replacing:
                    additionalProperties:
                      properties:
                        reason:
                          description: |-
                            The most urgent is first. The cloud has announced a `Reclaim` or `Maintenance`, the operator has `Requested` it,
                            the Node has long been `Unhealthy`, or the machine has `Drifted` from the group's template.
                          enum:
                          - Reclaim
                          - Maintenance
                          - Requested
                          - Unhealthy
                          - Drifted
                          type: string
                        successor:
                          description: The machine that has joined to take its place.
                          nullable: true
                          type: string
                        surge:
                          description: >-
                            The group has been grown by one for it. Otherwise that happens when the machine
                            is removed.
                          type: boolean
                      required:
                      - reason
                      - surge
                      type: object
                    description: The machines that are being replaced.
                    type: object
                  sequence:
                    description: Rises with every change, so that a delayed write cannot undo a later one.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  writes:
                    description: Changes that were acknowledged and that the cloud does not show yet, in order.
                    items:
                      properties:
                        causes:
                          description: Who asked for it. Requests that wait together become one write.
                          items:
                            properties:
                              asker:
                                description: |-
                                  `Replicas` is the NodeGroup's `spec.replicas`, which `kubectl scale` sets. `InitialSize` is the size that
                                  a new group is grown to once. `Template` is the NodeGroup's `spec.template`. `Operator` is
                                  `cloudplug machines delete`. `Replacement` swaps one of a group's Nodes for a new one.
                                enum:
                                - ClusterAutoscaler
                                - Replicas
                                - InitialSize
                                - Template
                                - NodeClaim
                                - OrphanCollector
                                - Operator
                                - Replacement
                                type: string
                              traceparent:
                                description: The W3C trace context of the request, if it was traced.
                                nullable: true
                                type: string
                            required:
                            - asker
                            type: object
                          type: array
                        from:
                          description: The cloud's target before the write.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        kind:
                          description: |-
                            `Increase` adds slots and `Cancel` takes empty ones away. `Remove` deletes named machines, and
                            `Discard` does so only if they are still not running.
                          enum:
                          - Increase
                          - Cancel
                          - Remove
                          - Discard
                          type: string
                        machines:
                          description: The machines to remove, by the plugin's ids.
                          items:
                            type: string
                          type: array
                        operation:
                          description: The plugin's token for an operation that the cloud is still running.
                          nullable: true
                          type: string
                        stage:
                          description: "`Queued` has certainly not reached the cloud, `Sent` may have, and `Accepted` has."
                          enum:
                          - Queued
                          - Sent
                          - Accepted
                          type: string
                        to:
                          description: The cloud's target after it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      required:
                      - from
                      - kind
                      - stage
                      - to
                      type: object
                    type: array
                required:
                - sequence
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a later journal is already stored
                  rule: self.sequence >= oldSelf.sequence
              lastFailure:
                description: The cloud's latest refusal, which stays here after it has passed.
                nullable: true
                properties:
                  code:
                    description: The cloud's own code.
                    type: string
                  kind:
                    type: string
                  message:
                    type: string
                  requestId:
                    nullable: true
                    type: string
                  since:
                    description: When it was first seen.
                    format: date-time
                    type: string
                required:
                - code
                - kind
                - message
                - since
                type: object
              maxSize:
                description: The maximum in force.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              minSize:
                description: The minimum in force.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              nodeTemplate:
                description: What Cluster Autoscaler is told that the group's next Node will be like.
                nullable: true
                properties:
                  allocatable:
                    additionalProperties:
                      type: string
                    default: {}
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    default: {}
                    type: object
                  taints:
                    items:
                      properties:
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([a-z0-9-]*[a-z0-9])?([.][a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$
                          type: string
                        value:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              order:
                description: >-
                  The latest call to make or delete the whole group. It is stored before it is
                  sent.
                nullable: true
                properties:
                  at:
                    description: When it was sent, or the cloud last spoke of it.
                    format: date-time
                    type: string
                  attempt:
                    description: Counts from 1.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  generation:
                    description: The NodeGroup's generation when it was sent.
                    format: int64
                    type: integer
                  operation:
                    description: The plugin's token for an operation that the cloud is still running.
                    nullable: true
                    type: string
                  placement:
                    description: What is being bought. Absent for a deletion.
                    nullable: true
                    properties:
                      capacityType:
                        description: "`on-demand`, `spot` or `reserved`."
                        type: string
                      instanceType:
                        type: string
                      zone:
                        description: Absent where the cloud chooses.
                        nullable: true
                        type: string
                    required:
                    - capacityType
                    - instanceType
                    type: object
                  refusal:
                    description: The cloud's definite refusal. Without one, the call may have taken effect.
                    nullable: true
                    properties:
                      code:
                        description: The cloud's own code.
                        type: string
                      kind:
                        type: string
                      message:
                        type: string
                      requestId:
                        nullable: true
                        type: string
                      since:
                        description: When it was first seen.
                        format: date-time
                        type: string
                    required:
                    - code
                    - kind
                    - message
                    - since
                    type: object
                  size:
                    default: 0
                    description: How many machines it starts with.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - at
                - attempt
                - generation
                type: object
                x-kubernetes-map-type: atomic
              placement:
                description: What its next machine would be, if the plugin says.
                nullable: true
                properties:
                  capacityType:
                    description: "`on-demand`, `spot` or `reserved`."
                    type: string
                  instanceType:
                    type: string
                  zone:
                    description: Absent where the cloud chooses.
                    nullable: true
                    type: string
                required:
                - capacityType
                - instanceType
                type: object
              readAt:
                description: >-
                  When the cloud was last read. While nothing changes, this is updated every five
                  minutes.
                format: date-time
                nullable: true
                type: string
              ready:
                description: How many of its machines have a Ready Node.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              replicas:
                description: The target size, with every acknowledged write applied.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              slots:
                description: >-
                  The machines of a group that the host builds. There is a slot for each that it
                  should have.
                nullable: true
                properties:
                  deleted:
                    description: The whole group is being deleted.
                    type: boolean
                  next:
                    description: Numbers the next slot.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  purchases:
                    items:
                      description: >-
                        The effort to have exactly one machine. It is stored before each call that
                        could make one.
                      properties:
                        attempt:
                          default: 0
                          description: Changes only after a definite refusal or a confirmed delete.
                          format: uint16
                          maximum: 65535.0
                          minimum: 0.0
                          type: integer
                        causes:
                          description: Who asked for a group's machine to come or to go, until it has.
                          items:
                            properties:
                              asker:
                                description: |-
                                  `Replicas` is the NodeGroup's `spec.replicas`, which `kubectl scale` sets. `InitialSize` is the size that
                                  a new group is grown to once. `Template` is the NodeGroup's `spec.template`. `Operator` is
                                  `cloudplug machines delete`. `Replacement` swaps one of a group's Nodes for a new one.
                                enum:
                                - ClusterAutoscaler
                                - Replicas
                                - InitialSize
                                - Template
                                - NodeClaim
                                - OrphanCollector
                                - Operator
                                - Replacement
                                type: string
                              traceparent:
                                description: The W3C trace context of the request, if it was traced.
                                nullable: true
                                type: string
                            required:
                            - asker
                            type: object
                          type: array
                        cluster:
                          description: >-
                            The cluster that ordered the machine, or that its Node joined. No other deletes
                            it.
                          nullable: true
                          type: string
                        discarded:
                          description: The machine failed to come up, and is being deleted to make way for another.
                          type: boolean
                        leaving:
                          description: No machine is wanted any more.
                          type: boolean
                        machine:
                          description: The plugin's id for the machine.
                          nullable: true
                          type: string
                        operation:
                          description: The plugin's token for an operation that the cloud is still running.
                          nullable: true
                          type: string
                        orderedAt:
                          description: When the machine was ordered, in Unix seconds. An older Node is not its Node.
                          format: uint64
                          minimum: 0.0
                          nullable: true
                          type: integer
                        placement:
                          description: Where and how one instance type is bought, in the cloud's own names.
                          nullable: true
                          properties:
                            capacityType:
                              description: "`on-demand`, `spot` or `reserved`."
                              type: string
                            instanceType:
                              type: string
                            zone:
                              description: Absent where the cloud chooses.
                              nullable: true
                              type: string
                          required:
                          - capacityType
                          - instanceType
                          type: object
                        providerId:
                          nullable: true
                          type: string
                        settings:
                          description: >-
                            A digest of the settings that it was ordered with. A machine without one never
                            counts as drifted.
                          nullable: true
                          type: string
                        stage:
                          description: |-
                            With `Open`, the cloud certainly has nothing, and with `Sent` it may. It has `Accepted` a machine that
                            it has not `Listed` yet. One that was `Running` and has gone is `Lost`.
                          enum:
                          - Open
                          - Sent
                          - Accepted
                          - Listed
                          - Running
                          - Lost
                          type: string
                        stem:
                          description: With the attempt, it makes the key that the machine is marked with.
                          type: string
                      required:
                      - stage
                      - stem
                      type: object
                    type: array
                  removed:
                    description: >-
                      The key prefixes of former slots whose machines are still listed. They are not
                      adopted again.
                    items:
                      type: string
                    type: array
                  sequence:
                    description: Rises with every change, so that a delayed write cannot undo a later one.
                    format: uint64
                    minimum: 0.0
                    type: integer
                required:
                - next
                - sequence
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: later slots are already stored
                  rule: self.sequence >= oldSelf.sequence
              summary:
                description: The reason of the condition that matters most.
                nullable: true
                type: string
              unpriced:
                description: How many of its machines have no price, and so are not in `hourlyCost`.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: NodeGroup
        type: object
    selectableFields:
    - jsonPath: .spec.provider
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclasses.cloudplug.dev
spec:
  group: cloudplug.dev
  names:
    categories:
    - cloudplug
    kind: NodeClass
    plural: nodeclasses
    singular: nodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.catalog.instanceTypes
      name: Types
      type: integer
    - jsonPath: .status.catalog.available
      name: Available
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cloud's own settings for new machines, such as disks and subnets.
        properties:
          spec:
            description: A Provider, and how its machines are to be made.
            properties:
              expire:
                description: >-
                  Whether a claim's `expireAfter` applies. By default it does only if a NodePool
                  owns the claim, and so replaces it.
                nullable: true
                type: boolean
              parameters:
                default: {}
                description: >-
                  Checked against the plugin's schema, and nested at most 64 levels deep. They
                  can change which types fit and what they cost.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              provider:
                description: The Provider's name.
                maxLength: 253
                minLength: 1
                type: string
              registrationTimeout:
                description: >-
                  A claim whose Node has not joined by then is deleted. By default 15m, and
                  `Never` for those in `serves`.
                nullable: true
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              repairAfter:
                description: >-
                  A claim whose Node is not Ready for this long is deleted. By default `Never`,
                  and 10m for those in `serves`.
                nullable: true
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              serves:
                description: >-
                  Also serve the claims that name these kinds of class. Their own controller must
                  not be running.
                items:
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                maxItems: 10
                type: array
              userData:
                description: >-
                  For single machines. `{{name}}`, `{{labels}}` and `{{taints}}` in it are filled
                  in.
                nullable: true
                properties:
                  key:
                    type: string
                  secret:
                    type: string
                required:
                - key
                - secret
                type: object
            required:
            - provider
            type: object
            x-kubernetes-validations:
            - message: provider cannot change; make a new NodeClass instead
              rule: self.provider == oldSelf.provider
          status:
            nullable: true
            properties:
              catalog:
                description: What the cloud sells. `cloudplug catalog` prints all of it.
                nullable: true
                properties:
                  available:
                    description: How many of the offerings can be bought now.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  configMap:
                    description: The ConfigMap in which the host publishes the catalog.
                    type: string
                  instanceTypes:
                    format: uint32
                    minimum: 0.0
                    type: integer
                  namespace:
                    description: The host's namespace.
                    type: string
                  offerings:
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - available
                - configMap
                - instanceTypes
                - namespace
                - offerings
                type: object
              conditions:
                default: []
                description: "Ready: the plugin accepts the parameters, the catalog for them is current, and the user data can be read."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: NodeClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}
