# Prometheus rules. They keep every label of the scrape but instance and pod, so a new leader restarts no alert.
groups:
  - name: cloudplug
    rules:
      - alert: CloudplugNoLeader
        expr: absent(cloudplug_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No cloudplug host is serving"
          description: "No node can come or go. Check the pods of the host, and the Lease cloudplug. A host that cannot reach the API server stops leading."
      - alert: CloudplugSeveralLeaders
        expr: sum without (instance, pod) (cloudplug_leader) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} cloudplug hosts are serving"
          description: "Each may write to the clouds. Run every host in one namespace, and none with --leader-elect=false."
      - alert: CloudplugProviderNotReady
        expr: max without (instance, pod) (cloudplug_provider_ready) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Provider {{ $labels.provider }} cannot read its cloud"
          description: "Its credentials, its grants or the cloud are failing, or it has no plugin. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugPluginNotLoaded
        expr: max without (instance, pod) (cloudplug_plugin_loaded) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} is not running the wanted plugin"
          description: "The last good revision serves, if there is one. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugPluginCrashing
        expr: |
          sum without (instance, pod, function, outcome) (
            rate(cloudplug_plugin_calls_total{outcome=~"PluginTrapped|InvalidAnswer|MemoryLimit|CpuLimit|CallTimeout|HostCallLimit"}[10m])
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The plugin of Provider {{ $labels.provider }} keeps crashing or hitting a limit"
          description: "The log of the host has the cause. Roll the plugin back, or raise spec.limits."
      # Raise the threshold if a refreshInterval is above 15 minutes.
      - alert: CloudplugSnapshotStale
        expr: max without (instance, pod) (cloudplug_snapshot_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A group of Provider {{ $labels.provider }} was last read {{ $value | humanizeDuration }} ago"
          description: "Cluster Autoscaler is deciding on old data. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugWritesStuck
        expr: |
          max without (instance, pod) (cloudplug_pending_writes) > 0
          unless sum without (instance, pod, kind, outcome) (increase(cloudplug_writes_total{outcome="Ok"}[10m])) > 0
          unless max without (instance, pod) (cloudplug_provider_paused) == 1
          unless max without (instance, pod) (cloudplug_provider_dry_run) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} has writes that are not getting through"
          description: "Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugGroupFailing
        expr: max without (instance, pod) (cloudplug_groups_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cloud keeps refusing a group of Provider {{ $labels.provider }}"
          description: "Raise the quota, or offer Cluster Autoscaler a group of another type. Run cloudplug status {{ $labels.provider }}."
      # Cluster Autoscaler drops a refused increase within seconds, and waits up to 30 minutes before the next.
      - alert: CloudplugQuotaReached
        expr: |
          time() - max without (instance, pod, kind) (cloudplug_last_shortage_timestamp_seconds{kind="Quota"}) < 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} has run into a quota of its cloud"
          description: "Raise the quota, or offer a group or a NodePool of another type. Run cloudplug status {{ $labels.provider }}."
      # A single stock-out is normal, and does not last long enough for this.
      - alert: CloudplugSoldOut
        expr: |
          time() - max without (instance, pod, kind) (cloudplug_last_shortage_timestamp_seconds{kind="InsufficientCapacity"}) < 1200
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cloud of Provider {{ $labels.provider }} keeps running out of machines"
          description: "Allow more instance types or zones. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugBudgetReached
        expr: max without (instance, pod) (cloudplug_budget_reached) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} has reached its budget"
          description: "It buys no more until you raise spec.budget or remove machines. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugDrainBlocked
        expr: max without (instance, pod) (cloudplug_drains_blocked) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A Node of Provider {{ $labels.provider }} cannot be drained"
          description: "A pod or a PodDisruptionBudget holds it, and it still costs money. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugGrantsMissing
        expr: max without (instance, pod) (cloudplug_grants_missing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The plugin of Provider {{ $labels.provider }} lacks a grant that it needs"
          description: "Its next scale-up or removal may fail. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugGroupAtMaximum
        expr: max without (instance, pod) (cloudplug_groups_at_maximum) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "A group of Provider {{ $labels.provider }} cannot grow any more"
          description: "Raise its maximum if pods are waiting. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugProviderHeld
        expr: max without (instance, pod) (cloudplug_provider_paused + cloudplug_provider_dry_run) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Provider {{ $labels.provider }} has changed nothing for a day"
          description: "It is paused or in a dry run. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugGroupFrozen
        expr: |
          max without (instance, pod, reason) (cloudplug_groups_held{reason=~"Frozen|Unreadable"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A group of Provider {{ $labels.provider }} cannot be scaled"
          description: "It is frozen, often by the cloud's own autoscaler, or cannot be read. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugNodesMissing
        expr: max without (instance, pod) (cloudplug_target_machines - cloudplug_ready_machines) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} lacks {{ $value }} Ready Nodes"
          description: "Machines were asked for, and have not joined or are not Ready. If they run, read their boot logs. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugClaimPending
        expr: max without (instance, pod) (cloudplug_pending_claim_age_seconds) > 1200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A NodeClaim of Provider {{ $labels.provider }} has waited {{ $value | humanizeDuration }}"
          description: "Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugUnclaimedMachines
        expr: max without (instance, pod) (cloudplug_unclaimed_machines) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} has {{ $value }} machines that nothing here claims"
          description: "They are left running. Run cloudplug machines list {{ $labels.provider }}."
      - alert: CloudplugDeletionsHeld
        expr: max without (instance, pod) (cloudplug_deletions_held) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} machines of Provider {{ $labels.provider }} are due for deletion at once"
          description: "None is deleted until you confirm. Run cloudplug machines list {{ $labels.provider }}."
      - alert: CloudplugThrottled
        expr: sum without (instance, pod) (rate(cloudplug_cloud_throttled_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cloud keeps throttling Provider {{ $labels.provider }}"
          description: "Raise its refreshInterval, lower the rateLimit of its grants, or find who else uses the account."
      - alert: CloudplugEgressDenied
        expr: sum without (instance, pod) (increase(cloudplug_egress_denied_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The plugin of Provider {{ $labels.provider }} asked for a URL that it was not granted"
          description: "Grant it only if the plugin should reach it. Run cloudplug status {{ $labels.provider }}."
      - alert: CloudplugAutoscalerSilent
        expr: |
          sum without (instance, pod, method, outcome) (increase(cloudplug_grpc_requests_total[1d])) > 0
          unless sum without (instance, pod, method, outcome) (increase(cloudplug_grpc_requests_total[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Cluster Autoscaler has stopped calling cloudplug"
          description: "No group is being autoscaled. Check its pod, its log and its certificate."
