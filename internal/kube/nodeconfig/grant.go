package nodeconfig

import (
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/simmer-gitops/simmer/internal/format"
)

const grantVersion = 1

// ErrNoGrant means that a spec has no key for this node, as is so until the controller has seen its PublicKey.
var ErrNoGrant = errors.New("it waits for the controller to give it the key to its config, " +
	"which needs all of deploy/ in the agent's version, and the node to be in just one pool")

// PublicKey is a node's X25519 key, in base64.
type PublicKey string

// Grant is the Key of a spec's target, sealed with HPKE so that only one node can open it.
type Grant struct {
	Version int       `json:"version"`
	For     PublicKey `json:"for"`
	// SealedKey is in base64.
	SealedKey string `json:"sealedKey"`
}

// Grant seals the bundle's key to a node.
func (b *Bundle) Grant(to PublicKey) (Grant, error) {
	raw, err := base64.StdEncoding.DecodeString(string(to))
	var public hpke.PublicKey
	if err == nil {
		public, err = kem().NewPublicKey(raw)
	}
	var sealed []byte
	if err == nil {
		sealed, err = hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), grantInfo(b.Ref()), b.Key)
	}
	if err != nil {
		return Grant{}, fmt.Errorf("its agent's public key cannot be used: %w", err)
	}
	return Grant{Version: grantVersion, For: to, SealedKey: base64.StdEncoding.EncodeToString(sealed)}, nil
}

func kem() hpke.KEM { return hpke.DHKEM(ecdh.X25519()) }

func grantInfo(ref Ref) []byte { return []byte("simmer grant 1 " + ref) }

// NodeKey is the private key of a node, which never leaves it.
type NodeKey struct {
	private hpke.PrivateKey
}

// NewNodeKey makes the same key of the same seed, which must be 32 random bytes.
func NewNodeKey(seed []byte) (*NodeKey, error) {
	private, err := kem().NewPrivateKey(seed)
	if err != nil {
		return nil, err
	}
	return &NodeKey{private}, nil
}

// Public is what the agent puts into its status.
func (k *NodeKey) Public() PublicKey {
	return PublicKey(base64.StdEncoding.EncodeToString(k.private.PublicKey().Bytes()))
}

// Open returns the key of the spec's target, or ErrNoGrant.
func (k *NodeKey) Open(spec *Spec) (Key, error) {
	if spec.Grant.For != k.Public() {
		return nil, ErrNoGrant
	}
	if err := format.Check("spec.grant", spec.Grant.Version, grantVersion); err != nil {
		return nil, err
	}
	sealed, err := base64.StdEncoding.DecodeString(spec.Grant.SealedKey)
	var key Key
	if err == nil {
		key, err = hpke.Open(k.private, hpke.HKDFSHA256(), hpke.AES256GCM(), grantInfo(spec.Target.Ref), sealed)
	}
	if err != nil {
		return nil, errors.New("spec.grant is damaged; remove it from the NodeConfig, and the controller writes it again")
	}
	return key, nil
}
