apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - cloudplug
    kind: NodeClaim
    plural: nodeclaims
    singular: nodeclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.kubernetes\.io/instance-type
      name: Type
      type: string
    - jsonPath: .metadata.labels.karpenter\.sh/capacity-type
      name: Capacity
      type: string
    - jsonPath: .metadata.labels.topology\.kubernetes\.io/zone
      name: Zone
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.annotations.cloudplug\.dev/hourly-cost
      name: Cost/h
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Asks for one machine. Deleting it drains the Node and deletes the machine.
        properties:
          spec:
            description: What the machine must be.
            properties:
              expireAfter:
                default: 720h
                description: >-
                  The claim is deleted at this age, or `Never`. It applies if a NodePool owns the
                  claim, or its class has `expire`.
                nullable: true
                pattern: ^(([0-9]+(s|m|h))+|Never)$
                type: string
              nodeClassRef:
                description: "For cloudplug: group `cloudplug.dev` and kind `NodeClass`."
                properties:
                  group:
                    minLength: 1
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    minLength: 1
                    type: string
                required:
                - group
                - kind
                - name
                type: object
              requirements:
                description: On the Node's labels. All must hold.
                items:
                  properties:
                    key:
                      type: string
                    minValues:
                      description: For schedulers. It has no effect here.
                      format: int64
                      nullable: true
                      type: integer
                    operator:
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Gte
                      - Lt
                      - Lte
                      type: string
                    values:
                      items:
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                maxItems: 100
                type: array
              resources:
                nullable: true
                properties:
                  requests:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    default: {}
                    description: >-
                      The least that the Node must have allocatable. `storage` is the size of the OS
                      disk.
                    type: object
                type: object
              startupTaints:
                description: The claim is not Ready until something else has taken these off the Node.
                items:
                  description: >-
                    The node this Taint is attached to has the "effect" on any pod that does not
                    tolerate the Taint.
                  properties:
                    effect:
                      description: >-
                        Required. The effect of the taint on pods that do not tolerate the taint. Valid
                        effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: >-
                        TimeAdded represents the time at which the taint was added. It is only written
                        for NoExecute taints.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              taints:
                items:
                  description: >-
                    The node this Taint is attached to has the "effect" on any pod that does not
                    tolerate the Taint.
                  properties:
                    effect:
                      description: >-
                        Required. The effect of the taint on pods that do not tolerate the taint. Valid
                        effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: >-
                        TimeAdded represents the time at which the taint was added. It is only written
                        for NoExecute taints.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              terminationGracePeriod:
                description: How long a drain may take, such as 1h30m. By default, for ever.
                nullable: true
                pattern: ^([0-9]+(s|m|h))+$
                type: string
            required:
            - nodeClassRef
            - requirements
            type: object
            x-kubernetes-validations:
            - message: a claim's spec cannot change; make a new NodeClaim instead
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              allocatable:
                additionalProperties:
                  type: string
                type: object
              capacity:
                additionalProperties:
                  type: string
                description: As the catalog promises it.
                type: object
              conditions:
                default: []
                description: "Launched, Registered and Initialized, and Ready for all three. On deletion: Drained, VolumesDetached and InstanceTerminating."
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
              imageID:
                nullable: true
                type: string
              nodeName:
                nullable: true
                type: string
              providerID:
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: NodeClaim
        type: object
    served: true
    storage: true
    subresources:
      status: {}
