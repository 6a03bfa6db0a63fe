# Written by `python -m tests.deploy.generate` from the kinds that are read.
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
  resources: [events, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods,
    resourcequotas, serviceaccounts]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [argoproj.io]
  resources: [cronworkflows, workflows]
  verbs: [get, list, watch]
- apiGroups: [autoscaling.x-k8s.io]
  resources: [provisioningrequests]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [get, list, watch]
- apiGroups: [core.polyaxon.com]
  resources: [operations]
  verbs: [get, list, watch]
- apiGroups: [eks.amazonaws.com]
  resources: [nodeclasses]
  verbs: [get, list, watch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch]
- apiGroups: [karpenter.azure.com]
  resources: [aksnodeclasses]
  verbs: [get, list, watch]
- apiGroups: [karpenter.k8s.aws]
  resources: [ec2nodeclasses]
  verbs: [get, list, watch]
- apiGroups: [karpenter.sh]
  resources: [nodeclaims, nodepools]
  verbs: [get, list, watch]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, mpijobs, mxjobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  verbs: [get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [admissionchecks, clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses,
    workloads]
  verbs: [get, list, watch]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get, list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [polyaxon.com]
  resources: [clusters, jobs, kfjobs, services]
  verbs: [get, list, watch]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [get, list, watch]
- apiGroups: [resource.nvidia.com]
  resources: [computedomains]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups, priorityclasses, workloads]
  verbs: [get, list, watch]
- apiGroups: [scheduling.run.ai]
  resources: [podgroups, queues]
  verbs: [get, list, watch]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups, queues]
  verbs: [get, list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas, podgroups]
  verbs: [get, list, watch]
- apiGroups: [serving.knative.dev]
  resources: [configurations, revisions, services]
  verbs: [get, list, watch]
- apiGroups: [serving.kserve.io]
  resources: [inferenceservices, llminferenceservices]
  verbs: [get, list, watch]
- apiGroups: [sparkoperator.k8s.io]
  resources: [scheduledsparkapplications, sparkapplications]
  verbs: [get, list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [get, list, watch]
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
  verbs: [get, list, watch]
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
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
