name: Cluster

# The checks skip this test, because they do not run as root.
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  kubelets:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # The test upgrades from an earlier commit.
          fetch-depth: 0
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - name: Install micromamba, with which hack/tools.sh installs the kubelet
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: sudo modprobe --all veth bridge nf_tables nf_conntrack overlay
      - run: sudo env "PATH=$PATH" make test-cluster
