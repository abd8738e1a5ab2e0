# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admission-deny.yaml
  - admission-warn.yaml
  - deployment.yaml
  - namespace.yaml
  - rbac.yaml
  - service.yaml
  - serviceaccount.yaml
