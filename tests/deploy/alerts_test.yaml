# For `promtool test rules`. A sample a minute. The job `reckon` has the fault; the others must stay silent.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one router stops
    interval: 1m
    input_series:
      - {series: 'up{job="reckon", instance="a"}', values: 1x4 0x9}
      - {series: 'up{job="reckon", instance="b"}', values: 1x14}
      - {series: 'up{job="other"}', values: 0x14}
    alert_rule_test:
      - {eval_time: 6m, alertname: ReckonDown}
      - eval_time: 8m
        alertname: ReckonDown
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon, instance: a}
            exp_annotations:
              summary: A router does not answer scrapes, or none is found. Read its log.

  - name: no router is found
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x9}
    alert_rule_test:
      - eval_time: 3m
        alertname: ReckonDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A router does not answer scrapes, or none is found. Read its log.

  - name: one replica fails, then the other
    interval: 1m
    input_series:
      - {series: 'reckon_connections{job="reckon", instance="a"}', values: 0x30}
      - {series: 'reckon_replica_up{job="reckon", instance="a", replica="x"}', values: 0x30}
      - {series: 'reckon_replica_up{job="reckon", instance="a", replica="y"}', values: 1x19 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReckonReplicaDown}
      - eval_time: 11m
        alertname: ReckonReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, replica: x}
            exp_annotations:
              summary: No router can use this replica. Run `reckon check` on it.
      - {eval_time: 19m, alertname: ReckonNoReplica}
      - eval_time: 22m
        alertname: ReckonNoReplica
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon, instance: a}
            exp_annotations:
              summary: The router has no healthy replica. Its log says what each answered.

  - name: errors are 5xx replies, in real traffic
    interval: 1m
    input_series:
      - {series: 'reckon_requests_total{job="reckon", status="200"}', values: 0+540x20}
      - {series: 'reckon_requests_total{job="reckon", status="503"}', values: 0+60x20}
      - {series: 'reckon_requests_total{job="reckon-limited", status="429"}', values: 0+600x20}
      - {series: 'reckon_requests_total{job="reckon-limited", status="502"}', values: 0+6x20}
      - {series: 'reckon_requests_total{job="reckon-idle", status="502"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: ReckonErrors}
      - eval_time: 12m
        alertname: ReckonErrors
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon}
            exp_annotations:
              summary: 10% of requests end with a 5xx. See reckon_errors_total.

  - name: the p95 is slow for one busy model
    interval: 1m
    input_series:
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="slow", le="5"}', values: 0+90x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="slow", le="10"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="slow", le="+Inf"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_count{job="reckon", model="slow"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="fast", le="5"}', values: 0+96x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="fast", le="10"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="fast", le="+Inf"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_count{job="reckon", model="fast"}', values: 0+100x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="idle", le="5"}', values: 0+0x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="idle", le="10"}', values: 0+1x20}
      - {series: 'reckon_time_to_first_token_seconds_bucket{job="reckon", model="idle", le="+Inf"}', values: 0+1x20}
      - {series: 'reckon_time_to_first_token_seconds_count{job="reckon", model="idle"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReckonFirstTokenSlow}
      - eval_time: 16m
        alertname: ReckonFirstTokenSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, model: slow}
            exp_annotations:
              summary: The p95 time to the first token is 7.5s. Look at the queue and the hit rate.

  - name: the hit rate falls for one busy model
    interval: 1m
    input_series:
      - {series: 'reckon_tokens_total{job="reckon", model="fell", kind="input"}', values: 0+10000x160}
      - {series: 'reckon_tokens_total{job="reckon", model="fell", kind="cached"}', values: 0+8000x120 963000+3000x39}
      - {series: 'reckon_tokens_total{job="reckon", model="dipped", kind="input"}', values: 0+10000x160}
      - {series: 'reckon_tokens_total{job="reckon", model="dipped", kind="cached"}', values: 0+8000x120 967000+7000x39}
      - {series: 'reckon_tokens_total{job="reckon", model="always-low", kind="input"}', values: 0+10000x160}
      - {series: 'reckon_tokens_total{job="reckon", model="always-low", kind="cached"}', values: 0+1000x120 120000x39}
      - {series: 'reckon_tokens_total{job="reckon", model="idle", kind="input"}', values: 0+100x160}
      - {series: 'reckon_tokens_total{job="reckon", model="idle", kind="cached"}', values: 0+80x120 9600x39}
    alert_rule_test:
      - {eval_time: 130m, alertname: ReckonHitRateFell}
      - eval_time: 150m
        alertname: ReckonHitRateFell
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, model: fell}
            exp_annotations:
              summary: The cache hit rate fell to 30%. Look for prefix drift or new replicas.

  - name: skew lasts, in real traffic
    interval: 1m
    input_series:
      - {series: 'reckon_replica_skew{job="reckon"}', values: 2x30}
      - {series: 'reckon_picks_total{job="reckon"}', values: 0+600x30}
      - {series: 'reckon_replica_skew{job="reckon-even"}', values: 1.3x30}
      - {series: 'reckon_picks_total{job="reckon-even"}', values: 0+600x30}
      - {series: 'reckon_replica_skew{job="reckon-idle"}', values: 4x30}
      - {series: 'reckon_picks_total{job="reckon-idle"}', values: 0+6x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: ReckonReplicaSkew}
      - eval_time: 20m
        alertname: ReckonReplicaSkew
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon}
            exp_annotations:
              summary: The busiest replica gets 2 times the mean. Look for a slow or drained one.

  - name: a guard fails once; blocking is no failure
    interval: 1m
    input_series:
      - {series: 'reckon_guard_effects_total{job="reckon", instance="a", effect="unavailable"}', values: 0x9 1x20}
      - {series: 'reckon_guard_effects_total{job="reckon", instance="a", effect="blocked"}', values: 0+50x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReckonGuardFailing}
      - eval_time: 11m
        alertname: ReckonGuardFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon, instance: a}
            exp_annotations:
              summary: Requests are refused because a guard cannot read them. The encoder is missing or overloaded.
      - {eval_time: 20m, alertname: ReckonGuardFailing}

  - name: much text goes unchecked
    interval: 1m
    input_series:
      - {series: 'reckon_guard_unchecked_total{job="reckon"}', values: 0+50x30}
      - {series: 'reckon_requests_total{job="reckon"}', values: 0+100x30}
      - {series: 'reckon_guard_unchecked_total{job="reckon-few"}', values: 0+10x30}
      - {series: 'reckon_requests_total{job="reckon-few"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: ReckonGuardUnchecked}
      - eval_time: 20m
        alertname: ReckonGuardUnchecked
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon}
            exp_annotations:
              summary: In 50% of requests, the encoder did not check some of the text.

  - name: a record is lost, and later the log fails with nothing to write
    interval: 1m
    input_series:
      - {series: 'reckon_audit_lost_total{job="reckon", instance="a"}', values: 0x4 1x40}
      - {series: 'reckon_audit_failing{job="reckon", instance="a"}', values: 0x34 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ReckonAuditGap}
      - eval_time: 6m
        alertname: ReckonAuditGap
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon, instance: a}
            exp_annotations:
              summary: Audit records were lost, or cannot be written. Check the log's disk.
      - {eval_time: 30m, alertname: ReckonAuditGap}
      - eval_time: 36m
        alertname: ReckonAuditGap
        exp_alerts:
          - exp_labels: {severity: critical, job: reckon, instance: a}
            exp_annotations:
              summary: Audit records were lost, or cannot be written. Check the log's disk.

  - name: neighbours fail, briefly and then for long
    interval: 1m
    input_series:
      - {series: 'reckon_discovery_failing{job="reckon", instance="a"}', values: 1x2 0x6 1x9}
      - {series: 'reckon_valkey_up{job="reckon", instance="a"}', values: 0x2 1x6 0x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: ReckonDiscoveryFailing}
      - {eval_time: 9m, alertname: ReckonDiscoveryFailing}
      - eval_time: 16m
        alertname: ReckonDiscoveryFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, instance: a}
            exp_annotations:
              summary: DNS or Kubernetes cannot be read, so the router keeps the last fleet that it knew.
      - {eval_time: 2m, alertname: ReckonValkeyDown}
      - {eval_time: 9m, alertname: ReckonValkeyDown}
      - eval_time: 16m
        alertname: ReckonValkeyDown
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, instance: a}
            exp_annotations:
              summary: Valkey cannot be reached, so the router's limits are local.

  - name: a budget runs low, and the database goes down
    interval: 1m
    input_series:
      - {series: 'reckon_database_up{job="reckon", instance="a"}', values: 0x2 1x6 0x9}
      - {series: 'reckon_budget_used_ratio{job="reckon", instance="a", tenant="acme"}', values: 0+0.1x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: ReckonDatabaseDown}
      - eval_time: 16m
        alertname: ReckonDatabaseDown
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, instance: a}
            exp_annotations:
              summary: The database cannot be reached, so keys cannot be revoked, and usage waits in memory.
      - {eval_time: 7m, alertname: ReckonBudgetNearlySpent}
      - eval_time: 9m
        alertname: ReckonBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, tenant: acme}
            exp_annotations:
              summary: Over 80% of a budget is spent. Once all is, its requests get 429.

  - name: a reload fails
    interval: 1m
    input_series:
      - {series: 'reckon_config_reloads_total{job="reckon", instance="a", result="ok"}', values: 0+1x9}
      - {series: 'reckon_config_reloads_total{job="reckon", instance="a", result="failed"}', values: 0x4 1x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: ReckonReloadFailed}
      - eval_time: 6m
        alertname: ReckonReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, instance: a}
            exp_annotations:
              summary: A new configuration was refused, and would stop a restart. The log says why.

  - name: the loss passes its bound, first a little and then by far
    interval: 1m
    input_series:
      - {series: 'reckon_max_loss_points{job="reckon", instance="a"}', values: 1x90}
      - {series: 'reckon_loss_points{job="reckon", instance="a", model="m", tenant="t", bound="mean"}', values: 1.2x45 2x45}
      - {series: 'reckon_loss_points{job="reckon", instance="a", model="m", tenant="t", bound="high"}', values: 3x90}
    alert_rule_test:
      - {eval_time: 45m, alertname: ReckonLossAboveBound}
      - {eval_time: 60m, alertname: ReckonLossAboveBound}
      - eval_time: 80m
        alertname: ReckonLossAboveBound
        exp_alerts:
          - exp_labels: {severity: warning, job: reckon, instance: a, model: m, tenant: t, bound: mean}
            exp_annotations:
              summary: About 2 points of accuracy are being lost. See `reckon admin quality`.
