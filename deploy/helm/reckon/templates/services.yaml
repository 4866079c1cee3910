apiVersion: v1
kind: Service
{{ include "reckon.metadata" (list . "") }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "reckon.selector" . | nindent 4 }}
  ports:
    - {name: traffic, port: 8800, targetPort: traffic, appProtocol: {{ empty .Values.tlsSecretName | ternary "http" "https" }}}
---
# Apart from traffic, so that no load balancer exposes it. It names unready pods too: their metrics say why.
apiVersion: v1
kind: Service
{{ include "reckon.metadata" (list . "-admin") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "reckon.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8801, targetPort: admin, appProtocol: {{ include "reckon.adminScheme" . }} }
{{- if .Values.extProc }}
---
# Headless, so that Envoy spreads its streams over the pods and does not keep one connection to one.
apiVersion: v1
kind: Service
{{ include "reckon.metadata" (list . "-ext-proc") }}
spec:
  clusterIP: None
  selector: {{- include "reckon.selector" . | nindent 4 }}
  ports:
    - {name: ext-proc, port: 9002, targetPort: ext-proc, appProtocol: grpc}
{{- end }}
