# For promtool test rules. Each case lists all that fires, and has a Provider that must stay quiet.
rule_files: [../../deploy/chart/files/alerts.yaml]

tests:
  - name: a handover is no outage, but a lone standby is, and so are two leaders
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x4 stale _x24 1x10}
      - {series: 'cloudplug_leader{pod="b"}', values: 0x5 1x9 0x9 1x15}
    promql_expr_test:
      - expr: &firing count by (alertname, provider) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CloudplugNoLeader"}', value: 1}
      - expr: *firing
        eval_time: 28m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CloudplugSeveralLeaders"}', value: 1}

  - name: a cloud that stays down, across a handover
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_provider_ready{provider="down", pod="a"}', values: 0x5 stale}
      - {series: 'cloudplug_provider_ready{provider="down", pod="b"}', values: _x6 0x30}
      - {series: 'cloudplug_provider_ready{provider="blip"}', values: 0x5 1x30}
      - {series: 'cloudplug_plugin_loaded{provider="down"}', values: 0x30}
      - {series: 'cloudplug_plugin_loaded{provider="blip"}', values: 0x5 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="CloudplugProviderNotReady", provider="down"}', value: 1}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="CloudplugProviderNotReady", provider="down"}', value: 1}
          - {labels: '{alertname="CloudplugPluginNotLoaded", provider="down"}', value: 1}

  - name: a plugin's crashes count, and a cloud's refusals or one crash do not
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_plugin_calls_total{provider="bad", outcome="PluginTrapped"}', values: 0+1x40}
      - {series: 'cloudplug_plugin_calls_total{provider="once", outcome="CpuLimit"}', values: 0 1x40}
      - {series: 'cloudplug_plugin_calls_total{provider="fine", outcome="Quota"}', values: 0+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CloudplugPluginCrashing", provider="bad"}', value: 1}

  - name: old reads and old claims
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_snapshot_age_seconds{provider="bad"}', values: 0+60x40}
      - {series: 'cloudplug_snapshot_age_seconds{provider="fine"}', values: 30x40}
      - {series: 'cloudplug_pending_claim_age_seconds{provider="bad"}', values: 0+60x40}
      - {series: 'cloudplug_pending_claim_age_seconds{provider="fine"}', values: 0+60x10 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="CloudplugSnapshotStale", provider="bad"}', value: 1}
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - {labels: '{alertname="CloudplugSnapshotStale", provider="bad"}', value: 1}
          - {labels: '{alertname="CloudplugClaimPending", provider="bad"}', value: 1}

  - name: a queue that is stuck, one that is busy and one that is paused
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_pending_writes{provider="stuck"}', values: 1x40}
      - {series: 'cloudplug_pending_writes{provider="busy"}', values: 1x40}
      - {series: 'cloudplug_pending_writes{provider="paused"}', values: 1x40}
      - {series: 'cloudplug_writes_total{provider="stuck", outcome="Conflict"}', values: 0+1x40}
      - {series: 'cloudplug_writes_total{provider="busy", outcome="Ok"}', values: 0+1x40}
      - {series: 'cloudplug_provider_paused{provider="paused"}', values: 1x40}
      - {series: 'cloudplug_provider_paused{provider="stuck"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CloudplugWritesStuck", provider="stuck"}', value: 1}

  - name: groups that are frozen, failing or short of Nodes
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_groups_held{provider="bad", reason="Frozen"}', values: 1x40}
      - {series: 'cloudplug_groups_held{provider="fine", reason="Pinned"}', values: 1x40}
      - {series: 'cloudplug_groups_failing{provider="bad"}', values: 1x40}
      - {series: 'cloudplug_groups_failing{provider="fine"}', values: 1x5 0x35}
      - {series: 'cloudplug_target_machines{provider="bad"}', values: 3x40}
      - {series: 'cloudplug_ready_machines{provider="bad"}', values: 2x40}
      - {series: 'cloudplug_target_machines{provider="fine"}', values: 3x40}
      - {series: 'cloudplug_ready_machines{provider="fine"}', values: 0x10 3x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="CloudplugGroupFrozen", provider="bad"}', value: 1}
          - {labels: '{alertname="CloudplugGroupFailing", provider="bad"}', value: 1}
          - {labels: '{alertname="CloudplugNodesMissing", provider="bad"}', value: 1}

  - name: one denial is news, and one throttled request is not
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_egress_denied_total{provider="bad"}', values: 0 0 1x40}
      - {series: 'cloudplug_egress_denied_total{provider="fine"}', values: 0x40}
      - {series: 'cloudplug_cloud_throttled_total{provider="bad"}', values: 0+2x40}
      - {series: 'cloudplug_cloud_throttled_total{provider="fine"}', values: 0 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="CloudplugEgressDenied", provider="bad"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CloudplugThrottled", provider="bad"}', value: 1}
    alert_rule_test:
      - alertname: CloudplugThrottled
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, provider: bad}
            exp_annotations:
              summary: The cloud keeps throttling Provider bad
              description: Raise its refreshInterval, lower the rateLimit of its grants, or find who else uses the account.

  - name: Cluster Autoscaler does not find the new leader, and then does
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x90}
      - {series: 'cloudplug_grpc_requests_total{method="Refresh", pod="a"}', values: 0+6x10 stale}
      - {series: 'cloudplug_grpc_requests_total{method="Refresh", pod="b"}', values: _x30 0+6x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="CloudplugAutoscalerSilent"}', value: 1}
      - expr: *firing
        eval_time: 35m
        exp_samples: []

  - name: machines that wait for a person
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x40}
      - {series: 'cloudplug_unclaimed_machines{provider="restored"}', values: 3x40}
      - {series: 'cloudplug_unclaimed_machines{provider="adopted"}', values: 3x5 0x35}
      - {series: 'cloudplug_deletions_held{provider="expired"}', values: 9x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CloudplugUnclaimedMachines", provider="restored"}', value: 1}
          - {labels: '{alertname="CloudplugDeletionsHeld", provider="expired"}', value: 1}

  - name: one spent quota counts, though the autoscaler forgets it at once, and stock-outs count when they go on
    interval: 1m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x120}
      - {series: 'cloudplug_last_shortage_timestamp_seconds{provider="spent", kind="Quota"}', values: _x40 2400x80}
      - {series: 'cloudplug_last_shortage_timestamp_seconds{provider="quiet", kind="Quota"}', values: _x40 0x80}
      - {series: 'cloudplug_last_shortage_timestamp_seconds{provider="blip", kind="InsufficientCapacity"}', values: _x40 2400x80}
      - {series: 'cloudplug_last_shortage_timestamp_seconds{provider="empty", kind="InsufficientCapacity"}', values: _x40 2400x14 3300x14 4200x50}
    promql_expr_test:
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="CloudplugQuotaReached", provider="spent"}', value: 1}
      - expr: *firing
        eval_time: 75m
        exp_samples:
          - {labels: '{alertname="CloudplugSoldOut", provider="empty"}', value: 1}

  - name: caps, blocked drains, missing grants and a forgotten dry run count once they last
    interval: 5m
    input_series:
      - {series: 'cloudplug_leader{pod="a"}', values: 1x300}
      - {series: 'cloudplug_budget_reached{provider="stuck"}', values: 1x20}
      - {series: 'cloudplug_drains_blocked{provider="stuck"}', values: 1x20}
      - {series: 'cloudplug_grants_missing{provider="stuck"}', values: 1x20}
      - {series: 'cloudplug_groups_at_maximum{provider="stuck"}', values: 1x20}
      - {series: 'cloudplug_budget_reached{provider="blip"}', values: 1x1 0x20}
      - {series: 'cloudplug_drains_blocked{provider="blip"}', values: 1x3 0x20}
      - {series: 'cloudplug_provider_paused{provider="trial"}', values: 0x300}
      - {series: 'cloudplug_provider_dry_run{provider="trial"}', values: 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="CloudplugBudgetReached", provider="stuck"}', value: 1}
          - {labels: '{alertname="CloudplugDrainBlocked", provider="stuck"}', value: 1}
          - {labels: '{alertname="CloudplugGrantsMissing", provider="stuck"}', value: 1}
          - {labels: '{alertname="CloudplugGroupAtMaximum", provider="stuck"}', value: 1}
      - expr: *firing
        eval_time: 1450m
        exp_samples:
          - {labels: '{alertname="CloudplugProviderHeld", provider="trial"}', value: 1}
