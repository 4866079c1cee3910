image:
  # Required. Build the image from deploy/Containerfile, and push it to your own registry.
  repository: ""
  tag: "" # The chart's appVersion, if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

replicaCount: 2

# Reckon's own configuration, as in docs/configuration.md; `models` is required. Each replica written as
# k8s+http://SERVICE.NAMESPACE:PORT lets the pods list and watch that namespace's EndpointSlices.
# The chart sets the listening addresses, `state`, `timeouts.drain` and `scheduling.routers`.
# Keys, budgets and usage outlast the pods only with `database: ${KEY}`, where KEY holds a postgresql:// URL.
config:
  telemetry: {log: json}

# A Secret of yours. Its keys become environment variables, which `config` names as ${KEY}.
secretName: ""
# A Secret of type kubernetes.io/tls. The traffic port then takes HTTPS only, and so does the admin port with
# config.admin.tls.
tlsSecretName: ""

# Opens port 9002 for Envoy's external processing; see docs/envoy.md.
extProc: false
# For an image without the encoder, or with models that it lacks: each new pod downloads them.
downloadModels: false

# How long open requests may take to finish when a pod stops.
drainSeconds: 600
# How long a stopping pod still accepts connections, while balancers learn that it is leaving.
leaveSeconds: 5
# Pods that a node's drain may evict at once.
maxUnavailable: 1

service:
  type: ClusterIP
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach each port, as NetworkPolicy peers. The default is the release's namespace; [] is nobody.
  trafficFrom: [{podSelector: {}}]
  adminFrom: [{podSelector: {}}]
  extProcFrom: [{podSelector: {}}]
  # With any rule here, the pods reach only these, DNS and the namespaces of their k8s+ replicas.
  # Include the API server, and PostgreSQL, Valkey, a collector or a model hub if you use them.
  egress: []

# KEDA ScaledObjects for your vLLM Deployments, from Reckon's metrics; see docs/large-fleets.md.
autoscaling:
  prometheus: "" # The URL of the Prometheus that scrapes Reckon.
  targets: []

# See docs/sizing.md. Keep the memory limit well above `limits.buffered_total`, which is 1 GB by default.
resources:
  requests: {cpu: "1", memory: 512Mi}
  limits: {memory: 2Gi}

# These go into the pod as they are.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
