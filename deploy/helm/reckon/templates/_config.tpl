{{/* reckon.yaml: the user's `config`, with what has to agree with the pod. */}}
{{- define "reckon.config" -}}
{{- $_ := required "config.models is required: see docs/deployment.md" .Values.config.models }}
{{- include "reckon.refuseSecrets" (list "config" .Values.config) }}
{{- $own := dict
  "listen" ":8800"
  "admin" (dict "listen" ":8801")
  "state" "/var/lib/reckon/state.json"
  "timeouts" (dict "drain" (printf "%ds" (int .Values.drainSeconds)))
  "scheduling" (dict "routers" (max 1 .Values.replicaCount)) }}
{{- if .Values.extProc }}
{{- $_ := set $own "ext_proc" (dict "listen" ":9002") }}
{{- end }}
{{- if .Values.tlsSecretName }}
{{- $_ := set $own "tls" (dict "certificate" "/etc/reckon-tls/tls.crt" "key" "/etc/reckon-tls/tls.key") }}
{{- end }}
{{- mergeOverwrite (deepCopy .Values.config) $own | toYaml }}
{{- end }}

{{/* "http" or "https". Reckon takes these words for a switch that is on. */}}
{{- define "reckon.adminScheme" -}}
{{ has (dig "admin" "tls" false .Values.config | toString | lower) (list "true" "on" "yes") | ternary "https" "http" }}
{{- end }}

{{/* Takes a path and its value. A ConfigMap is no place for a secret. */}}
{{- define "reckon.refuseSecrets" -}}
{{- $path := first . }}
{{- $value := last . }}
{{- $secrets := `^config\.(secret|database|audit\.key|valkey\.password|admin\.tokens\.token|.*\.api.keys?)$` }}
{{- if kindIs "map" $value }}
{{- range $key, $member := $value }}{{ include "reckon.refuseSecrets" (list (printf "%s.%s" $path $key) $member) }}{{ end }}
{{- else if kindIs "slice" $value }}
{{- range $value }}{{ include "reckon.refuseSecrets" (list $path .) }}{{ end }}
{{- else if and $value (regexMatch $secrets (lower $path)) (not (regexMatch `^(\$\{\w+\}$|sha256:)` (toString $value))) }}
{{- fail (printf "%s holds a secret: write ${KEY} there, and put KEY in the Secret that secretName names" $path) }}
{{- end }}
{{- end }}

{{/* A JSON list of the namespaces in which replicas are discovered. The release's is the default. */}}
{{- define "reckon.replicaNamespaces" -}}
{{- $namespaces := list }}
{{- range regexFindAll `k8s\+https?://[^:/"]*` (toJson .Values.config.models | lower) -1 }}
{{- if contains "$" . }}
{{- fail (printf "%s holds a variable, so the chart cannot tell its namespace: write the name out" .) }}
{{- end }}
{{- $namespaces = append $namespaces (index (append (splitList "." .) $.Release.Namespace) 1) }}
{{- end }}
{{- $namespaces | uniq | toJson }}
{{- end }}
