# A lasting token for the ServiceAccount in rbac.yaml, for a bot that runs in another cluster.
# Deleting this Secret revokes it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: whyqueued-token
  namespace: whyqueued
  annotations: {kubernetes.io/service-account.name: whyqueued}
