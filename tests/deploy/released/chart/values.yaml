# No image is published: build the Dockerfile, push it, and name it here.
image:
  repository: whyqueued
  tag: ""  # The chart's appVersion when empty.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# A Secret that you create. Each key becomes an environment variable: SLACK_BOT_TOKEN,
# SLACK_APP_TOKEN or SLACK_SIGNING_SECRET, REDIS_PASSWORD, and any that `config` names.
secretName: whyqueued

# The configuration file. The chart sets slack.host, slack.port and the connection to Redis.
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
  external:
    url: ""  # redis://HOST:PORT/0, or rediss:// for TLS.
    password: true  # Whether to send REDIS_PASSWORD.
    caSecretName: ""  # A Secret whose ca.crt signed the server's certificate.

# For the HTTP transport. Only /slack/events is exposed.
ingress:
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

serviceAccount:
  annotations: {}

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 1Gi}

# For the kubeconfigs of further clusters, and secrets given as files.
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
