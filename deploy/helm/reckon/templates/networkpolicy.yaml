{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "reckon.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels: {{- include "reckon.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- $peers := dict "traffic" $policy.trafficFrom "admin" $policy.adminFrom "ext-proc" (and .Values.extProc $policy.extProcFrom) }}
    {{- range $port, $from := $peers }}
    {{- /* A rule with no peers would admit everyone. */}}
    {{- if $from }}
    - ports: [{port: {{ $port }}}]
      from: {{ toJson $from }}
    {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- /* Any port, since each replica chooses those of its KV events. */}}
    {{- range include "reckon.replicaNamespaces" $ | fromJsonArray }}
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}}]
    {{- end }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
