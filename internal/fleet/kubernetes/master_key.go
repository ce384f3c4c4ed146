package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// masterKeyLabel marks the Secret with an installation's master key. Its value is the version of that Secret's format.
const masterKeyLabel = "simmer.dev/master-key"

// fetchMasterKey makes the key if there is none. A new key costs no more than new names for the configs.
//
// The Secret's name is random. Until an upgrade has reached their Role, agents can still get any Secret whose
// name they know. For the same reason the key of earlier versions, which had a fixed name, is never used again.
func fetchMasterKey(
	ctx context.Context, secrets corev1client.SecretInterface, options Options,
) (nodeconfig.MasterKey, error) {
	ours := masterKeyLabel + "=1," + ownerLabel + "=" + options.digest()
	list, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: ours})
	if err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		labels := options.labels()
		labels[masterKeyLabel] = "1"
		created, err := secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "key-" + strings.ToLower(rand.Text()), Labels: labels},
			Immutable:  new(true),
			Data:       map[string][]byte{"key": []byte(rand.Text())},
		}, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, *created)
	}
	// If two controllers have each made one, all later ones agree on the first.
	oldest := slices.MinFunc(list.Items, func(a, b corev1.Secret) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if len(oldest.Data["key"]) == 0 {
		return nil, errors.New("the Secret with the labels " + ours + " has no key; delete it")
	}
	return oldest.Data["key"], deleteObject(ctx, secrets, options.recordName())
}
