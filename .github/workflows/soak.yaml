name: Soak

# make test always uses the same seeds, so only this workflow tries inputs that nobody has debugged.
on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  histories:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: make soak

  properties:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Check the planner's properties from a fresh seed
        run: |
          seed=$((SRANDOM + 1))
          set -x
          go test ./internal/plan -run Property -count=1 -timeout 0 -rapid.checks=20000 -rapid.seed="$seed"
