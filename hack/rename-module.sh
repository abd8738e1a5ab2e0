#!/usr/bin/env bash
# Gives the Go module another path, such as github.com/example/robotlb, so that "go install" can fetch it.
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# != 1)); then
  echo "usage: $0 MODULE-PATH" >&2
  exit 2
fi
export OLD NEW=$1
OLD=$(go list -m)
go mod edit -module "$NEW"
# Only imports, because annotations start with robotlb/ too.
git ls-files -z '*.go' | xargs -0 perl -pi -e 's{"\Q$ENV{OLD}\E/}{"$ENV{NEW}/} if /^import \(/ .. /^\)/ or /^import /'
perl -pi -e 's{ \Q$ENV{OLD}\E/}{ $ENV{NEW}/}g' .golangci.yml
git ls-files -z '*.go' | xargs -0 gofmt -w
