apiVersion: v1
kind: Namespace
metadata:
  name: arrayd
  labels:
    # No stricter level allows a hostPath, which keeps each node's snapshot.
    pod-security.kubernetes.io/enforce: privileged
