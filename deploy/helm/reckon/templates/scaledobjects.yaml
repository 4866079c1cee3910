{{- range .Values.autoscaling.targets }}
{{- $prometheus := required "autoscaling.prometheus is required with targets: give its URL" $.Values.autoscaling.prometheus }}
{{- $role := .role | default "decode" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .deployment | quote }}
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- include "reckon.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ .deployment | quote }}}
  minReplicaCount: {{ .minReplicas | default 1 }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    # Each router has its own view of the same replicas, but its own queue.
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: {{ quote $prometheus }}
        query: {{ printf "avg(avg_over_time(reckon_model_saturation{model=%q,role=%q}[1m]))" .model $role | quote }}
        threshold: {{ .saturation | default 0.6 | quote }}
    {{- if eq $role "decode" }}
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $prometheus }}
        query: {{ printf "sum(avg_over_time(reckon_model_queued_requests{model=%q,priority!=\"low\"}[1m]))" .model | quote }}
        threshold: {{ .queued | default 4 | quote }}
    {{- end }}
{{- end }}
