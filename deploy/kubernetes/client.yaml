# An example client, for any namespace that has the Secret arrayd-client. It asks for no GPU.
apiVersion: v1
kind: Pod
metadata:
  name: arrayd-client
spec:
  # The Service leads only to the daemon on the client's own node.
  nodeSelector:
    nvidia.com/gpu.present: "true"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  restartPolicy: OnFailure
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: arrayd:client
      args: [bench, reduce, --count, "1000", --verify, --timeout, 30s]
      env:
        - {name: ARRAYD_CONNECT, value: "tls:arrayd.arrayd.svc:7077"}
        - {name: ARRAYD_TLS_CA, value: /etc/arrayd/ca.crt}
        - {name: ARRAYD_TOKEN_FILE, value: /etc/arrayd/token}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 128Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: secrets, mountPath: /etc/arrayd, readOnly: true}
  volumes:
    - name: secrets
      secret: {secretName: arrayd-client, defaultMode: 0440}
