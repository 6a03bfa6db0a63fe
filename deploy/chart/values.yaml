# A released chart names its own image. From a clone, build the Dockerfile and name the image here.
image:
  repository: whyqueued
  tag: ""  # The chart's appVersion when empty.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# A Secret that you create. Each key becomes an environment variable: SLACK_BOT_TOKEN,
# SLACK_APP_TOKEN or SLACK_SIGNING_SECRET, REDIS_PASSWORD, and any that `config` names.
secretName: whyqueued

# The configuration file. The chart sets slack.host, slack.port and the connection to Redis, and
# refuses other values for them.
# Nothing is shown in Slack until access.mode is chosen.
config:
  slack:
    transport: socket

redis:
  # Used unless external.url is set.
  bundled:
    image: redis:7.4-alpine
    storage: 1Gi
    storageClassName: ""  # The cluster's default when empty.
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 512Mi}
    affinity: {}
  external:
    # redis://HOST:PORT/0, or redis+sentinel://HOST:PORT,HOST:PORT/MASTER_NAME. rediss for TLS.
    url: ""
    password: true  # Whether to send REDIS_PASSWORD.
    sentinelPassword: false  # Whether to send the Sentinels REDIS_SENTINEL_PASSWORD.
    caSecretName: ""  # A Secret whose ca.crt signed the server's certificate.

# For the HTTP transport. Only /slack/events is exposed.
ingress:
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

rbac:
  create: true  # The ClusterRole and its binding. rules.yaml has what yours must allow.

serviceAccount:
  create: true
  name: ""  # The release's name when empty. Needed if create is false.
  annotations: {}

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 1Gi}

# For the kubeconfigs of further clusters, and secrets given as files.
extraVolumes: []
extraVolumeMounts: []

extraEnv: []
extraEnvFrom: []

# For Slack, tickets, Prometheus and further clusters. The bot's own cluster is reached directly.
proxy:
  httpsProxy: ""
  httpProxy: ""
  noProxy: ""  # Comma-separated. Loopback, .svc and .cluster.local are added.

# For the bot's pods.
podAnnotations: {}
podLabels: {}
affinity: {}
topologySpreadConstraints: []  # When empty, replicas prefer different nodes.

# For the bot's pods and the bundled Redis.
nodeSelector: {}
tolerations: []
priorityClassName: ""
# On OpenShift, which picks the IDs, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  sweepLateAfterSeconds: 600

# For the bot's pods. The bundled Redis always admits the bot alone.
networkPolicy:
  enabled: false
  ingressFrom: []  # Peers that may connect, such as Prometheus and the ingress. When empty, none.
  egress: []  # Rules for outgoing traffic, to which DNS and Redis are added. When empty, any.
