name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: actions/cache@v6
        with:
          path: ~/.cache/robotlb/tools
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('hack/tools.sh') }}
      - name: Install micromamba, with which hack/tools.sh installs kube-proxy
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Allow the user namespace of the traffic test, and load its kernel modules
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo modprobe --all veth bridge nf_tables nf_conntrack
      - run: bash .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v4
      - name: Build for both architectures
        run: docker buildx build --platform linux/amd64,linux/arm64 .
      - name: Run it as the chart does
        run: |
          docker buildx build --load --tag robotlb:dev .
          docker run --rm --read-only --cap-drop ALL --network none robotlb:dev --version
