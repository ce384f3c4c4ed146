package nodeconfig

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var inSecrets = encoding{kind: "Secret", version: 1}

// Secrets encodes the bundle, key and all, for the controller and for those who plan. Create them in order.
func (b *Bundle) Secrets() ([]*corev1.Secret, error) {
	packed, err := b.pack()
	if err != nil {
		return nil, err
	}
	var secrets []*corev1.Secret
	for _, part := range inSecrets.split(b, packed) {
		secret := &corev1.Secret{ObjectMeta: part.meta, Type: "simmer.dev/config", Immutable: new(true), Data: part.data}
		secrets = append(secrets, secret)
	}
	secrets[len(secrets)-1].Data["key"] = b.Key
	return secrets, nil
}

// SecretGetter is the part of a client for the Secrets in Namespace that Load needs.
type SecretGetter interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error)
}

// Load reads a config from its Secrets. If one is gone, the error is the API's NotFound.
func Load(ctx context.Context, secrets SecretGetter, ref Ref) (*Bundle, error) {
	packed, first, err := inSecrets.join(ref, func(name string) (map[string][]byte, error) {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	})
	if err != nil {
		return nil, err
	}
	bundle := unpack(packed, first["key"], ref)
	if bundle == nil {
		return nil, inSecrets.damaged(ref)
	}
	return bundle, nil
}
