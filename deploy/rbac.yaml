# Written by `python -m tests.deploy.rbac` from the kinds that are read.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: whyqueued
  namespace: whyqueued
  labels: {app.kubernetes.io/name: whyqueued, app.kubernetes.io/instance: whyqueued}
  annotations: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: whyqueued:whyqueued
  labels: {app.kubernetes.io/name: whyqueued, app.kubernetes.io/instance: whyqueued}
rules:
- apiGroups: ['']
  resources: [events, limitranges, namespaces, nodes, pods, resourcequotas, serviceaccounts]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [configmaps]
  verbs: [get]
  resourceNames: [cluster-autoscaler-status, kueue-manager-config, volcano-scheduler-configmap]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: whyqueued:whyqueued
  labels: {app.kubernetes.io/name: whyqueued, app.kubernetes.io/instance: whyqueued}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'whyqueued:whyqueued'}
subjects:
- {kind: ServiceAccount, name: whyqueued, namespace: whyqueued}
