#!/usr/bin/env bash
# Prints the path of a pinned tool, installing it first if need be.
#
#   hack/tools.sh helm
#
# It looks, in order, in $KUBEBUILDER_ASSETS, at a copy kept from an earlier run, on conda-forge (when micromamba
# is on the PATH), and at the tool's upstream source through Go. A tool that is merely on the PATH
# is not used, because the checks' results would depend on its version. The exceptions are ip, nft,
# containerd and runc, which go with the system.
set -euo pipefail

name=${1:-}
packaged=from_conda
case $name in
kube-apiserver | kube-controller-manager | kube-scheduler | kube-proxy | kubelet | kubectl | etcd)
  kit=kubernetes-1.34.3
  conda=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16)
  module=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
  # envtest's archive has only these three.
  [[ $name =~ ^(kube-apiserver|kubectl|etcd)$ ]] || module=
  ;;
helm) kit=helm-4.2.0 conda=(kubernetes-helm=4.2.0) module=helm.sh/helm/v4/cmd/helm@v4.2.0 ;;
kustomize) kit=kustomize-5.8.1 conda=(kustomize=5.8.1) module=sigs.k8s.io/kustomize/kustomize/v5@v5.8.1 ;;
golangci-lint)
  kit=golangci-lint-2.12.2 conda=(golangci-lint=2.12.2)
  module=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
  ;;
actionlint) kit=actionlint-1.7.12 conda=(actionlint=1.7.12) module=github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 ;;
crane) kit=crane-0.21.6 conda=(crane=0.21.6) module=github.com/google/go-containerregistry/cmd/crane@v0.21.6 ;;
cosign) kit=cosign-3.0.4 conda=(cosign=3.0.4) module=github.com/sigstore/cosign/v3/cmd/cosign@v3.0.4 ;;
syft) kit=syft-1.44.0 conda=(syft=1.44.0) module=github.com/anchore/syft/cmd/syft@v1.44.0 ;;
govulncheck) kit=govulncheck-1.11.0 packaged=false module=golang.org/x/vuln/cmd/govulncheck@v1.11.0 ;;
# conda-forge's prometheus leaves promtool out, so it comes from the distribution, in whatever version that has.
promtool) kit=promtool packaged=promtool_from_apt module=github.com/prometheus/prometheus@v0.42.0 ;;
traefik) kit=traefik-3.7.1 conda=(traefik=3.7.1) module= ;;
# The other CNI plugins are in the same directory.
host-local) kit=cni-plugins-1.3.0 conda=(cni-plugins=1.3.0) packaged=cni_from_conda module= ;;
containerd | runc) kit=$name packaged=from_apt module= ;;
ip) kit=iproute2 packaged=from_apt module= ;;
nft) kit=nftables packaged=from_apt module= ;;
*)
  echo "usage: $0 TOOL, which is one of: $(sed -nE 's/^([a-z][a-z |-]*)\)( kit=.*)?$/\1/p' "$0" | tr -d '|' | xargs)" >&2
  exit 2
  ;;
esac

cache=${XDG_CACHE_HOME:-$HOME/.cache}/robotlb/tools

print_if_found() {
  local dir
  for dir in "${KUBEBUILDER_ASSETS:-}" "$cache/$kit/bin"; do
    if [[ -n $dir && -x $dir/$name ]]; then
      echo "$(cd "$dir" && pwd)/$name"
      exit 0
    fi
  done
}

from_conda() {
  command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${conda[@]}"
}

cni_from_conda() {
  from_conda "$1" && ln -s "$1"/lib/cni/* "$1/bin"
}

# Changes to a directory with private package lists, so that apt needs no root and leaves the system as it was.
enter_apt() {
  command -v apt-get >/dev/null && mkdir -p "$1/bin" "$1/apt/lists/partial" "$1/apt/archives/partial" && cd "$1/apt" || return
  apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "Dir::Cache::Archives=$PWD/archives"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
  "${apt[@]}" update
}

promtool_from_apt() (
  # Newer releases have a package of its own.
  enter_apt "$1" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } &&
    dpkg-deb --extract ./*.deb . && mv usr/bin/promtool "$1/bin" && rm -rf "$1/apt"
)

# Unpacks a package with the libraries that the system lacks, and writes a script that runs the tool with them.
from_apt() (
  enter_apt "$1" && "${apt[@]}" install --download-only --reinstall --no-install-recommends "$kit" || exit
  for package in archives/*.deb; do
    dpkg-deb --extract "$package" "$1/root" || exit
  done
  program=$(find "$1/root" -type f -path "*bin/$name") && [[ -n $program ]] || exit
  libraries=$(find "$1/root" -type d -path '*/lib/*-linux-*' -prune | paste -sd:)
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$program" >"$1/bin/$name" &&
    chmod +x "$1/bin/$name" && rm -rf "$1/apt"
)

from_go() {
  local from
  [[ -n $module ]] || return
  mkdir -p "$1/bin"
  case $kit in
  kubernetes-*)
    from=$(go run "$module" use 1.34.x --bin-dir "$cache/setup-envtest" -p path) && cp "$from"/* "$1/bin"
    ;;
  promtool)
    # "go install" refuses a module with replace directives, so build inside the downloaded source.
    go mod download "$module" && go build -C "$(go env GOMODCACHE)/$module" -o "$1/bin/promtool" ./cmd/promtool
    ;;
  *) GOBIN=$1/bin go install "$module" ;;
  esac
}

# Tools are installed in a private directory and published through one symlink, so no caller sees a
# partial installation.
install_kit() {
  local method work
  for method in "$packaged" from_go; do
    work=$(mktemp -d "$cache/.$kit.XXXXXX")
    if "$method" "$work/kit" >&2 && [[ -x $work/kit/bin/$name ]]; then
      ln -sfn "$work/kit" "$cache/$kit"
      return
    fi
    rm -rf "$work"
  done
}

print_if_found
if [[ $packaged == from_apt ]] && PATH=$PATH:/usr/sbin:/sbin command -v "$name"; then
  exit 0
fi
mkdir -p "$cache"
# The lock only keeps parallel callers from downloading the same thing, so it is skipped on a
# system without flock.
if command -v flock >/dev/null; then
  exec 9>"$cache/.lock"
  flock 9
  print_if_found
fi
echo "Installing $kit into $cache" >&2
install_kit
print_if_found

case $packaged in
*from_conda) advice="put micromamba on the PATH, so that it can install ${conda[*]} from conda-forge" ;;
from_apt) advice="install your system's $kit package" ;;
promtool_from_apt) advice="use a system with apt-get, which has it in the prometheus package" ;;
*) advice= ;;
esac
{
  echo "Could not find or install $name. Do one of these and try again:"
  [[ -z $advice ]] || echo "  - $advice;"
  if [[ -n $module ]]; then
    echo "  - let Go reach the internet, so that it can fetch $module;"
  elif [[ $kit == kubernetes-* ]]; then
    echo "  - download version ${kit#*-} from https://kubernetes.io/releases/download/, and then"
  fi
  echo "  - put $name into a directory and name that directory in KUBEBUILDER_ASSETS."
} >&2
exit 1
