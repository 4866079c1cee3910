{{/* Short enough for the longest suffix, "-ext-proc". */}}
{{- define "reckon.name" -}}
{{ ternary .Release.Name (printf "%s-reckon" .Release.Name) (contains "reckon" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "reckon.selector" -}}
app.kubernetes.io/name: reckon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "reckon.labels" -}}
{{ include "reckon.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and a suffix for the name. */}}
{{- define "reckon.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "reckon.name" $root }}{{ last . }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "reckon.labels" $root | nindent 4 }}
{{- end }}
