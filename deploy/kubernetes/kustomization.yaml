# The daemon on every GPU node. It needs the Secret that docs/deployment.md makes, and an overlay
# that says where the image `arrayd` is. client.yaml is an example, and is applied on its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: arrayd
resources:
  - namespace.yaml
  - daemonset.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: arrayd
    includeSelectors: true
