# The account of the built-in fixes: see docs/actions.md. Apply it in each namespace where they may act.
# Whoever can patch a workload can run anything as it, so narrow each rule with `resourceNames`, and drop those unused.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: inquest-fixer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: inquest-fixer
rules:
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [patch]}
  # To find the revision to go back to. A list cannot be narrowed by name.
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: inquest-fixer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: inquest-fixer}
subjects:
  - {kind: ServiceAccount, name: inquest-fixer}
