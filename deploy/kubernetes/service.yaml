# Arrays live in one daemon, so a client always reaches the one on its own node, or none.
apiVersion: v1
kind: Service
metadata:
  name: arrayd
spec:
  internalTrafficPolicy: Local
  ports:
    - name: arrayd
      port: 7077
      targetPort: arrayd
