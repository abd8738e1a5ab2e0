package cluster

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
)

//go:embed machine.sh
var machineScript string

// machineFiles returns the configuration of a real node, by file name.
func machineFiles(number int) (map[string]string, error) {
	plugin, err := exec.LookPath("host-local")
	if err == nil {
		plugin, err = filepath.EvalSymlinks(plugin)
	}
	return map[string]string{
		"machine.sh":      machineScript,
		"kubelet.yaml":    fmt.Sprintf(kubeletConfig, number),
		"containerd.toml": fmt.Sprintf(containerdConfig, PauseImage, filepath.Dir(plugin)),
		"cni/pods.conflist": fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": %q}}]}`, podSubnet(number)),
		"registries/" + Registry + "/hosts.toml": fmt.Sprintf("[host.%q]\n", "http://"+Registry),
	}, err
}

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
providerID: hrobot://%d
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
volumePluginDir: /var/lib/kubelet/volume-plugins
resolvConf: ""
# For "kubectl exec". Only the sandbox can reach the port.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# A changed Secret reaches its Pods in seconds, instead of in a minute.
syncFrequency: 5s
# The kubelet must neither change the real machine nor judge it.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
`

const containerdConfig = `version = 2
# This one would make /opt/containerd.
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = %q, conf_dir = "@DIR@/cni"}
registry = {config_path = "@DIR@/registries"}
`
