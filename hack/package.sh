#!/usr/bin/env bash
# Writes a release's chart and manifests, all pointing at the image REPOSITORY:VERSION.
set -euo pipefail

if (($# != 3)); then
  echo "usage: $0 REPOSITORY VERSION DIRECTORY" >&2
  exit 2
fi
repository=$1 version=$2 out=$3
root=$(dirname "$0")/..

helm=$("$root/hack/tools.sh" helm)
kustomize=$("$root/hack/tools.sh" kustomize)
chart=$(mktemp -d)
trap 'rm -rf "$chart"' EXIT

cp -R "$root/charts/robotlb/." "$chart"
sed "s|^  repository: robotlb\$|  repository: $repository|" "$root/charts/robotlb/values.yaml" >"$chart/values.yaml"
"$helm" package "$chart" --version "$version" --app-version "$version" --destination "$out"
set_image="s|image: robotlb:dev\$|image: $repository:$version|"
sed "$set_image" "$root/config/install.yaml" >"$out/install.yaml"
"$kustomize" build "$root/config/before-1.30" | sed "$set_image" >"$out/install-before-1.30.yaml"
