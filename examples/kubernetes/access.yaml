# What an administrator applies, once, for `--backend kubernetes`. Then bind the role to whoever runs windthrow:
#   kubectl --namespace windthrow create rolebinding windthrow --role windthrow --user NAME
apiVersion: v1
kind: Namespace
metadata:
  name: windthrow
  labels:
    # No lower level allows NET_ADMIN and SYS_PTRACE. windthrow's pods are not privileged and use no host resources, but
    # this level lets anyone who can create pods here create privileged ones.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: windthrow, namespace: windthrow}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete, deletecollection]}
  - {apiGroups: [""], resources: [pods/attach], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch, delete]}
  # The rest is only for `cluster.operator`.
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [create, watch, delete]}
  - {apiGroups: [""], resources: [configmaps, pods/eviction], verbs: [create]}
