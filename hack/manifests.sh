#!/usr/bin/env bash
# Renders config/base and config/install.yaml from the chart. With -check, only fails if they are stale.
set -euo pipefail
cd "$(dirname "$0")/.."

helm=$(hack/tools.sh helm)
kustomize=$(hack/tools.sh kustomize)
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
header='# Generated from charts/robotlb by "make generate". Do not edit.'

"$helm" template robotlb charts/robotlb --namespace robotlb --kube-version 1.30.0 --set token.existingSecret=robotlb-token \
  --output-dir "$out/rendered" >/dev/null

mkdir "$out/base"
for file in "$out"/rendered/robotlb/templates/*.yaml; do
  # Helm manages none of this, and the version is the image's tag, which users replace.
  sed -E -e '1s|.*|'"$header"'|' \
    -e '/^# Source: |^$|helm\.sh\/chart:|app\.kubernetes\.io\/(managed-by|version):/d' "$file" >"$out/base/${file##*/}"
done

cat >"$out/base/namespace.yaml" <<END
$header
apiVersion: v1
kind: Namespace
metadata:
  name: robotlb
  labels:
    pod-security.kubernetes.io/enforce: restricted
END

resources=$(cd "$out/base" && printf '  - %s\n' *.yaml | LC_ALL=C sort)
cat >"$out/base/kustomization.yaml" <<END
$header
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
$resources
END

{
  echo "$header"
  "$kustomize" build "$out/base"
} >"$out/install.yaml"

if [[ ${1:-} != -check ]]; then
  rm -rf config/base
  cp -R "$out/base" "$out/install.yaml" config
elif ! { diff -ru config/base "$out/base" && diff -u config/install.yaml "$out/install.yaml"; }; then
  echo 'config/ does not match the chart; run "make generate".' >&2
  exit 1
fi
