# Ratios and percentiles alert only above some traffic, since a few requests prove nothing.
groups:
  - name: reckon-serving
    rules:
      - alert: ReckonDown
        expr: up{job=~"reckon.*"} == 0 or absent(up{job=~"reckon.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A router does not answer scrapes, or none is found. Read its log.

      - alert: ReckonNoReplica
        # The first part also holds when discovery finds no replica at all.
        expr: reckon_connections unless on (job, instance) reckon_replica_up == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The router has no healthy replica. Its log says what each answered.

      - alert: ReckonReplicaDown
        expr: max by (job, replica) (reckon_replica_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No router can use this replica. Run `reckon check` on it.

      - alert: ReckonErrors
        expr: |
          sum by (job) (rate(reckon_requests_total{status=~"5.."}[5m]))
            / sum by (job) (rate(reckon_requests_total[5m])) > 0.02
          and sum by (job) (rate(reckon_requests_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end with a 5xx. See reckon_errors_total."

      - alert: ReckonFirstTokenSlow
        # Five seconds is the default of scheduling.ttft_target.
        expr: |
          histogram_quantile(0.95, sum by (job, model, le) (rate(reckon_time_to_first_token_seconds_bucket[5m]))) > 5
          and sum by (job, model) (rate(reckon_time_to_first_token_seconds_count[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The p95 time to the first token is {{ $value | humanizeDuration }}. Look at the queue and the hit rate.

  - name: reckon-quality
    rules:
      - alert: ReckonLossAboveBound
        # The loop aims just under the bound, and its estimate wanders around that.
        expr: reckon_loss_points{bound="mean"} > on (job, instance) group_left 1.5 * reckon_max_loss_points
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: About {{ $value | humanize }} points of accuracy are being lost. See `reckon admin quality`.

  - name: reckon-cache
    rules:
      - record: job_model:reckon_cache_hit:ratio_rate10m
        expr: |
          sum by (job, model) (rate(reckon_tokens_total{kind="cached"}[10m]))
            / (sum by (job, model) (rate(reckon_tokens_total{kind="input"}[10m])) > 100)

      - alert: ReckonHitRateFell
        # What is a good rate depends on the traffic, so the day before is the measure.
        expr: |
          job_model:reckon_cache_hit:ratio_rate10m
            < 0.7 * (avg_over_time(job_model:reckon_cache_hit:ratio_rate10m[1d] offset 30m) > 0.2)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cache hit rate fell to {{ $value | humanizePercentage }}. Look for prefix drift or new replicas.

      - alert: ReckonReplicaSkew
        expr: |
          avg by (job) (reckon_replica_skew) > 1.5
          and sum by (job) (rate(reckon_picks_total[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The busiest replica gets {{ $value | humanize }} times the mean. Look for a slow or drained one.

  - name: reckon-protection
    rules:
      - alert: ReckonGuardFailing
        expr: sum by (job, instance) (increase(reckon_guard_effects_total{effect="unavailable"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests are refused because a guard cannot read them. The encoder is missing or overloaded.

      - alert: ReckonGuardUnchecked
        expr: |
          sum by (job) (rate(reckon_guard_unchecked_total[10m])) / sum by (job) (rate(reckon_requests_total[10m])) > 0.2
          and sum by (job) (rate(reckon_requests_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: In {{ $value | humanizePercentage }} of requests, the encoder did not check some of the text.

      - alert: ReckonAuditGap
        expr: increase(reckon_audit_lost_total[15m]) > 0 or reckon_audit_failing == 1
        labels: {severity: critical}
        annotations:
          summary: Audit records were lost, or cannot be written. Check the log's disk.

  - name: reckon-degraded
    rules:
      - alert: ReckonDiscoveryFailing
        expr: reckon_discovery_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: DNS or Kubernetes cannot be read, so the router keeps the last fleet that it knew.

      - alert: ReckonValkeyDown
        expr: reckon_valkey_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Valkey cannot be reached, so the router's limits are local.

      - alert: ReckonDatabaseDown
        expr: reckon_database_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The database cannot be reached, so keys cannot be revoked, and usage waits in memory.

      - alert: ReckonBudgetNearlySpent
        expr: max by (job, tenant, key) (reckon_budget_used_ratio) > 0.8
        labels: {severity: warning}
        annotations:
          summary: Over 80% of a budget is spent. Once all is, its requests get 429.

      - alert: ReckonReloadFailed
        expr: sum by (job, instance) (increase(reckon_config_reloads_total{result="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A new configuration was refused, and would stop a restart. The log says why.
