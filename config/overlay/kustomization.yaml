# An example to copy: your own namespace, image and settings on top of the base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: load-balancing
resources:
  - ../base
images:
  - name: robotlb
    newName: registry.example.com/robotlb
    newTag: 0.1.0
patches:
  - target:
      kind: Deployment
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: ROBOTLB_DEFAULT_NETWORK, value: my-network}
