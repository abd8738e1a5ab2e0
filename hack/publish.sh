#!/usr/bin/env bash
# Pushes the image and the chart that "make dist" wrote, and prints their names with their digests, ready for signing.
# The image goes to the REPOSITORY that it was made for, and the chart to charts/robotlb beside it.
set -euo pipefail

if (($# != 1)) || [[ ! -f $1/image.txt ]]; then
  echo "usage: $0 DIRECTORY, which \"make dist\" has written" >&2
  exit 2
fi
dist=$1 tools=$(dirname "$0")/tools.sh
crane=$("$tools" crane)
helm=$("$tools" helm)
image=$(<"$dist/image.txt")
tagged=${image%@*}
repository=${tagged%:*} version=${tagged##*:}
charts=${repository%/*}/charts

layout=$(mktemp -d)
trap 'rm -rf "$layout"' EXIT
tar -xf "$dist/image.tar" -C "$layout"
pushed=$("$crane" push "$layout" "$tagged")
if [[ ${pushed#*@} != "${image#*@}" ]]; then
  echo "image.tar is $pushed, but the manifests want $image; run \"make dist\" again." >&2
  exit 1
fi

# crane needs no TLS on loopback, but Helm has to be told.
plain=false
[[ ! $repository =~ ^(localhost|127\.0\.0\.1)[:/] ]] || plain=true
"$helm" push "$dist/robotlb-$version.tgz" "oci://$charts" --plain-http=$plain >&2
chart=$("$crane" digest "$charts/robotlb:$version")
printf '%s\n' "$repository@${image#*@}" "$charts/robotlb@$chart"
