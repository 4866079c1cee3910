apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "reckon.metadata" (list . "") }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  # With no replica up, every router is unready. That must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "reckon.selector" . | nindent 6 }}
