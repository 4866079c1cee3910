apiVersion: v1
kind: ServiceAccount
{{ include "reckon.metadata" (list . "") }}
{{- /* Releases of one name in two namespaces may watch the same replicas. */}}
{{- $role := printf "%s.%s" (include "reckon.name" .) .Release.Namespace }}
{{- range include "reckon.replicaNamespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ quote . }}
  labels: {{- include "reckon.labels" $ | nindent 4 }}
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ quote . }}
  labels: {{- include "reckon.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "reckon.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
