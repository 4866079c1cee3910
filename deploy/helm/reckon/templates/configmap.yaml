apiVersion: v1
kind: ConfigMap
{{ include "reckon.metadata" (list . "") }}
data:
  reckon.yaml: | {{- include "reckon.config" . | nindent 4 }}
