apiVersion: apps/v1
kind: Deployment
{{ include "reckon.metadata" (list . "") }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "reckon.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "reckon.labels" . | nindent 8 }}
      annotations:
        {{- /* A new configuration replaces the pods one by one, so a bad one never takes all of them. */}}
        checksum/config: {{ include "reckon.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "reckon.name" . }}
      automountServiceAccountToken: {{ include "reckon.replicaNamespaces" . | fromJsonArray | empty | not }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.leaveSeconds .Values.drainSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: reckon
          {{- $repository := required "image.repository is required: build deploy/Containerfile and push it" .Values.image.repository }}
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/reckon/reckon.yaml]
          env:
            - {name: HF_HUB_OFFLINE, value: {{ ternary "0" "1" .Values.downloadModels | quote }}}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: traffic, containerPort: 8800}
            - {name: admin, containerPort: 8801}
            {{- if .Values.extProc }}
            - {name: ext-proc, containerPort: 9002}
            {{- end }}
          {{- $scheme := include "reckon.adminScheme" . | upper }}
          startupProbe: {httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }} }, periodSeconds: 1, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }} }, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }} }, periodSeconds: 2, timeoutSeconds: 2}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote .Values.leaveSeconds }}]}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/reckon, readOnly: true}
            - {name: state, mountPath: /var/lib/reckon}
            {{- if .Values.downloadModels }}
            - {name: cache, mountPath: /var/cache/reckon}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/reckon-tls, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ include "reckon.name" . }}}}
        - {name: state, emptyDir: {}}
        {{- if .Values.downloadModels }}
        - {name: cache, emptyDir: {}}
        {{- end }}
        {{- with .Values.tlsSecretName }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "reckon.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
