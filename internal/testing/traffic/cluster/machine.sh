# Turns a network namespace into a machine, and runs containerd and the kubelet on it. The arguments are the kubelet's.
# NODE names the machine, CONFIG and LOGS are its directories, and CGROUPS lists the cgroups that it may use, one a line.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

# Under cgroup v2 a parent must pass its controllers on, and under v1 its processors and memory.
make_cgroup() {
  mkdir -p "$1"
  if [[ -f $1/cpuset.cpus && ! -f $1/cgroup.controllers ]]; then
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}
delegate() {
  local controller
  [[ -f $1/cgroup.controllers ]] || return 0
  for controller in $(<"$1/cgroup.controllers"); do
    echo "+$controller" >"$1/cgroup.subtree_control"
  done
}

if [[ -n ${CGROUPS:-} ]]; then
  while read -r parent; do
    make_cgroup "$parent"
    delegate "$parent"
    make_cgroup "$parent/$NODE"
    echo $$ >"$parent/$NODE/cgroup.procs"
  done <<<"$CGROUPS"
  CGROUPS='' exec unshare --mount --uts --cgroup bash "$0" "$@"
fi

mount() { command mount --no-mtab "$@"; }
echo "$NODE" >/proc/sys/kernel/hostname

# Mounted anew, each hierarchy starts at this machine's cgroup.
unified=$(stat --file-system --format %T /sys/fs/cgroup)
umount --no-mtab --lazy /sys
mount -t sysfs -o ro sysfs /sys
if [[ $unified == cgroup2fs ]]; then
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/daemons
  echo $$ >/sys/fs/cgroup/daemons/cgroup.procs
  delegate /sys/fs/cgroup
else
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    dir=/sys/fs/cgroup/${controllers#name=}
    mkdir "$dir"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$dir"
    for controller in ${controllers//,/ }; do
      [[ $controllers != *,* ]] || ln -s "$dir" "/sys/fs/cgroup/$controller"
    done
  done </proc/self/cgroup
fi

mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
mount --bind "$LOGS" /var/log

# Only the settings under net belong to a namespace. The kubelet insists on six of the others, so it is shown files in their place.
for dir in /proc/sys/*; do
  [[ $dir == */net ]] || mount --bind -o ro "$dir" "$dir"
done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Whatever else these programs would write to the real machine now fails.
mount -o remount,bind,ro /
mount --make-rshared /

export TMPDIR=/run
containerd --config "$CONFIG/containerd.toml" &>/var/log/containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do
  kill -0 $! || { cat /var/log/containerd.log && exit 1; }
  sleep 0.1
done
exec kubelet --config "$CONFIG/kubelet.yaml" "$@"
