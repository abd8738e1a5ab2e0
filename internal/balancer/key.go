package balancer

// Key names a balancer within the cluster, also before it exists and has an ID.
// It is that of its Service, so a Service that is re-created has the same key.
type Key struct{ Namespace, Name string }

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// LabelledFor returns the key of the Service for which robotlb last labelled the balancer.
func (b *Balancer) LabelledFor() Key { return Key{b.Labels[LabelNamespace], b.Labels[LabelName]} }
