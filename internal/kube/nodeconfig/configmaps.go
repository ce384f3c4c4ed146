package nodeconfig

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var inConfigMaps = encoding{kind: "ConfigMap", version: 1}

// ConfigMaps encrypts the config with its key, for the agents. Create them in order.
func (b *Bundle) ConfigMaps() ([]*corev1.ConfigMap, error) {
	packed, err := b.pack()
	if err != nil {
		return nil, err
	}
	aead, err := b.Key.aead()
	if err != nil {
		return nil, err
	}
	var configMaps []*corev1.ConfigMap
	for _, part := range inConfigMaps.split(b, aead.Seal(nil, nil, packed, nil)) {
		configMaps = append(configMaps, &corev1.ConfigMap{ObjectMeta: part.meta, Immutable: new(true), BinaryData: part.data})
	}
	return configMaps, nil
}

// ConfigMapGetter is the part of a client for the ConfigMaps in Namespace that Decrypt needs.
type ConfigMapGetter interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.ConfigMap, error)
}

// Decrypt reads a config from its ConfigMaps. If one is gone, the error is the API's NotFound.
func Decrypt(ctx context.Context, configMaps ConfigMapGetter, ref Ref, key Key) (*Bundle, error) {
	encrypted, _, err := inConfigMaps.join(ref, func(name string) (map[string][]byte, error) {
		configMap, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return configMap.BinaryData, nil
	})
	if err != nil {
		return nil, err
	}
	aead, err := key.aead()
	if err != nil {
		return nil, err
	}
	packed, err := aead.Open(nil, nil, encrypted, nil)
	if err != nil {
		return nil, inConfigMaps.damaged(ref)
	}
	bundle := unpack(packed, key, ref)
	if bundle == nil {
		return nil, inConfigMaps.damaged(ref)
	}
	return bundle, nil
}

// aead is AES-256-GCM under a key of its own, since k itself also makes names that everybody sees.
func (k Key) aead() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, k, nil, "simmer config encryption 1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
