{{- $labels := include "cloudplug.hostSelector" . | fromYaml }}
{{- if .Values.workloadIdentity.azure.clientId }}{{ $_ := set $labels "azure.workload.identity/use" "true" }}{{ end }}
{{- $issues := eq .Values.tls.source "chart" }}
{{- if eq .Values.tls.serverSecret .Values.tls.clientSecret }}{{ if $issues }}{{ fail "tls.serverSecret and tls.clientSecret must differ" }}{{ end }}{{ end }}
{{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" ($issues | ternary "cache,tls" "cache") }}
{{- /* Keys are in the pod, not in a ConfigMap, so that whoever may install a plugin cannot also replace them. */}}
{{- range $index, $key := .Values.pluginKeys }}{{ $_ := set $annotations (print "cloudplug.dev/plugin-key-" $index) $key }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "cloudplug.metadata" (list . "cloudplug") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "cloudplug.hostSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge $labels (include "cloudplug.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- mergeOverwrite $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: cloudplug
      {{- include "cloudplug.podSettings" (list . .Values) | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "cloudplug.hostSelector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: cloudplug
          {{- include "cloudplug.containerSettings" (list . .Values) | nindent 10 }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --leader-service=cloudplug
            - --grpc-listen={{ .Values.listenAddress }}:8086
            - --grpc-tls-dir=/etc/cloudplug/tls
            - {{ print "--grpc-client-secret=" .Values.tls.clientSecret | quote }}
            {{- if $issues }}
            - {{ print "--grpc-issue-secret=" .Values.tls.serverSecret | quote }}
            {{- end }}
            - --http-listen={{ .Values.listenAddress }}:8080
            - --plugin-dir=/plugins
            - --cache-dir=/var/cache/cloudplug
            - --log-format={{ .Values.log.format }}
            - {{ print "--log=" .Values.log.level | quote }}
            {{- range $index, $_ := .Values.pluginKeys }}
            - --plugin-key=/etc/cloudplug/keys/{{ $index }}.pub
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 8086}
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tls, mountPath: /etc/cloudplug/tls, readOnly: {{ not $issues }}}
            - {name: cache, mountPath: /var/cache/cloudplug}
            {{- if .Values.pluginKeys }}
            - {name: keys, mountPath: /etc/cloudplug/keys, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if $issues }}
        - {name: tls, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        {{- else }}
        - {name: tls, secret: {secretName: {{ quote .Values.tls.serverSecret }}}}
        {{- end }}
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        {{- with .Values.pluginKeys }}
        - name: keys
          downwardAPI:
            items:
              {{- range $index, $_ := . }}
              - path: {{ $index }}.pub
                fieldRef: {fieldPath: "metadata.annotations['cloudplug.dev/plugin-key-{{ $index }}']"}
              {{- end }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
