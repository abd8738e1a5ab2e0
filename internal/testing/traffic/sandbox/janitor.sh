# Arguments: a scratch directory, and cgroups. Removes them once standard input ends.
scratch=$1
shift
cat >/dev/null

# A cgroup cannot be removed until the kernel has killed the sandbox's processes.
for _ in {1..300}; do
  # Under cgroup v1, a process that runc has frozen does not die.
  find "$@" -name freezer.state -exec sh -c 'for state; do echo THAWED >"$state"; done' sh {} +
  find "$@" -depth -type d -exec rmdir {} +
  rm -rf "$scratch"
  [[ -n $(ls -d "$scratch" "$@") ]] || exit 0
  sleep 0.2
done
exit 1
