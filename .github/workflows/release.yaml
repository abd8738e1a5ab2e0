name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  # Where the image goes, with the chart beside it. Another registry needs the secrets REGISTRY_USER and REGISTRY_TOKEN.
  REPOSITORY: ghcr.io/${{ github.repository }}

jobs:
  checks:
    uses: ./.github/workflows/checks.yaml

  publish:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      # For signing without a key.
      id-token: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          # Nothing that an earlier run has left may get into a release.
          cache: false
      - name: Install micromamba, with which hack/tools.sh installs the tools
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: make dist REPOSITORY="${REPOSITORY,,}" VERSION="$GITHUB_REF_NAME"
      - name: Push the image and the chart, and sign them and the checksums
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          crane=$(hack/tools.sh crane)
          cosign=$(hack/tools.sh cosign)
          "$crane" auth login "${REPOSITORY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          hack/publish.sh dist >"$RUNNER_TEMP/pushed"
          xargs -n 1 "$cosign" sign --yes <"$RUNNER_TEMP/pushed"
          "$cosign" sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
      - name: Create the GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file dist/notes.md
          --prerelease=${{ contains(github.ref_name, '-') }}
