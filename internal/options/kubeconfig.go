package options

import (
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubernetes returns the cluster that the flags select, whatever is wrong with the other settings.
func (f *Flags) Kubernetes() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}

// HasKubeconfig reports whether a kubeconfig is asked for or found, even one that cannot be used.
func (f *Flags) HasKubeconfig() bool {
	if f.kubeconfig != "" || f.context != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return true
	}
	found, err := f.Kubernetes().RawConfig()
	return err != nil || !clientcmdapi.IsConfigEmpty(&found)
}
