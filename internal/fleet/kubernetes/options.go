package kubernetes

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/client-go/rest"
)

// Options name a cluster, and an installation of Simmer in it.
type Options struct {
	Config *rest.Config
	// Namespace and Name tell installations apart. To Watch, no Name means the only one in Namespace.
	Namespace, Name string
	// Node and Pod are those of the controller, if it runs in the cluster.
	Node, Pod string
	// Kured is the DaemonSet that holds kured's lock, as NAMESPACE/NAME; "" for none.
	Kured string
	Log   *slog.Logger
}

func (o Options) owner() string { return o.Namespace + "/" + o.Name }

// covers reports whether an owner is this installation or, if that has no Name, any in its Namespace.
func (o Options) covers(owner string) bool {
	return owner == o.owner() || o.Name == "" && strings.HasPrefix(owner, o.owner())
}

// digest stands for the owner in labels and names, which allow fewer characters.
func (o Options) digest() string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(o.owner()))) }

// recordName is the name of the installation's Lease, ledger and key.
func (o Options) recordName() string { return "simmer-" + o.digest() }

func (o Options) labels() map[string]string {
	return map[string]string{appLabel: appName, ownerLabel: o.digest()}
}
