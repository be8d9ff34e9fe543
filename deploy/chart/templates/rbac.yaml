{{- $annotations := deepCopy (.Values.serviceAccountAnnotations | default dict) }}
{{- with .Values.workloadIdentity }}
{{- with .azure.clientId }}{{ $_ := set $annotations "azure.workload.identity/client-id" . }}{{ end }}
{{- with .azure.tenantId }}{{ $_ := set $annotations "azure.workload.identity/tenant-id" . }}{{ end }}
{{- with .alibaba.roleName }}{{ $_ := set $annotations "pod-identity.alibabacloud.com/role-name" . }}{{ end }}
{{- with .aws.roleArn }}{{ $_ := set $annotations "eks.amazonaws.com/role-arn" . }}{{ end }}
{{- with .google.serviceAccount }}{{ $_ := set $annotations "iam.gke.io/gcp-service-account" . }}{{ end }}
{{- with .tencent.roleArn }}
{{- $annotations = merge $annotations (dict "tke.cloud.tencent.com/role-arn" . "tke.cloud.tencent.com/audience" "sts.cloud.tencent.com") }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cloudplug.metadata" (list . "cloudplug") | nindent 2 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloudplug
  labels: {{- include "cloudplug.labels" . | nindent 4 }}
rules:
  # It patches these for their finalizers.
  - apiGroups: [cloudplug.dev]
    resources: [providers, nodeclasses]
    verbs: [list, watch, patch]
  - apiGroups: [cloudplug.dev]
    resources: [nodegroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cloudplug.dev]
    resources: [providers/status, nodeclasses/status, nodegroups/status]
    verbs: [patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status]
    verbs: [patch]
  # Some clusters ask for this from whoever makes a claim the owner of its Node.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete{{ if .Values.rbac.fakeNodes }}, create{{ end }}]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Drains. A pod is deleted, not evicted, when a terminationGracePeriod runs out.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  # Its UID tells this cluster's machines from another's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # Nothing is terminated while one of these is being deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodegroups.cloudplug.dev, nodeclaims.karpenter.sh]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "cloudplug.metadata" (list . "cloudplug") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  {{- if eq .Values.tls.source "chart" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ list .Values.tls.serverSecret .Values.tls.clientSecret | toJson }}
    verbs: [create, patch]
  {{- end }}
  # It writes catalogs, and the last good plugins.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  # RBAC cannot limit a plain create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cloudplug]
    verbs: [get, update]
  # It can limit the create of a server-side apply.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [cloudplug]
    verbs: [create, patch]
{{- include "cloudplug.bindings" (list . "cloudplug") }}
