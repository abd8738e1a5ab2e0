#!/usr/bin/env bash
# Writes a release's chart and manifests, all pointing at one image. Its tag is the chart's version.
set -euo pipefail

if (($# != 2)) || [[ ! $1 =~ ^([^@]+):([^:/@]+)@sha256:[0-9a-f]{64}$ ]]; then
  echo "usage: $0 REPOSITORY:VERSION@sha256:DIGEST DIRECTORY" >&2
  exit 2
fi
image=$1 repository=${BASH_REMATCH[1]} version=${BASH_REMATCH[2]} out=$2
root=$(dirname "$0")/..

helm=$("$root/hack/tools.sh" helm)
kustomize=$("$root/hack/tools.sh" kustomize)
chart=$(mktemp -d)
trap 'rm -rf "$chart"' EXIT

cp -R "$root/charts/robotlb/." "$chart"
[[ ! -f $root/LICENSE ]] || cp "$root/LICENSE" "$chart"
sed "s|^  repository: robotlb\$|  repository: $repository|" "$root/charts/robotlb/values.yaml" >"$chart/values.yaml"
printf 'annotations:\n  image: %s\n' "$image" >>"$chart/Chart.yaml"
# Helm packs the files' times, which would change the chart's digest.
TZ=UTC find "$chart" -exec touch -t 200001010000 {} +
"$helm" package "$chart" --version "$version" --app-version "$version" --destination "$out"
set_image="s|image: robotlb:dev\$|image: $image|"
sed "$set_image" "$root/config/install.yaml" >"$out/install.yaml"
"$kustomize" build "$root/config/before-1.30" | sed "$set_image" >"$out/install-before-1.30.yaml"
