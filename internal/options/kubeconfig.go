package options

import (
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func (f *Flags) kubernetes() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}

// HasKubeconfig reports whether a kubeconfig is asked for or found, even one that cannot be used.
func (f *Flags) HasKubeconfig() bool {
	if f.kubeconfig != "" || f.context != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return true
	}
	found, err := f.kubernetes().RawConfig()
	return err != nil || !clientcmdapi.IsConfigEmpty(&found)
}
