# All that Inquest reads in a cluster: see docs/kubernetes.md. It has no right to Secrets, and none to write.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: inquest
  namespace: inquest
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: inquest-reader
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - events
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: inquest-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: inquest-reader}
subjects:
  - {kind: ServiceAccount, name: inquest, namespace: inquest}
