package nodeconfig

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Ref names a revision of a config, and tells nothing of it to whoever lacks its Key.
type Ref string

// ObjectName is the name of the config's first Secret and of its first ConfigMap. Those name any others.
func (r Ref) ObjectName() string { return "config-" + string(r) }

// MasterKey is the controller's. The key of every config is made from it, and no agent ever gets it.
type MasterKey []byte

// Bundle gives a config its key. That is the same for the same revision, and tells nothing of any other's.
func (m MasterKey) Bundle(config *render.Config) *Bundle {
	return &Bundle{Config: config, Key: mac(m, []byte(config.Revision()))}
}

// Key belongs to one revision of a config. It makes that config's Ref, and decrypts it.
type Key []byte

func (k Key) sum(data []byte) string { return hex.EncodeToString(mac(k, data)) }

func mac(key, data []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write(data)
	return hash.Sum(nil)
}

// Bundle is a config with its key.
type Bundle struct {
	Config *render.Config
	Key    Key
}

// Ref names the bundle.
func (b *Bundle) Ref() Ref { return Ref(b.Key.sum([]byte(b.Config.Revision()))[:32]) }

// Reference names the bundle and its config.
func (b *Bundle) Reference() Reference { return Reference{ID: b.Config.ID, Ref: b.Ref()} }

func (b *Bundle) pack() ([]byte, error) {
	config := *b.Config
	config.FirstBootOnly = nil
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(&config), zipper.Close())
	return packed.Bytes(), err
}

// unpack returns nil unless the bytes are the config of that key and Ref. It gives no cause, which could quote them.
func unpack(packed []byte, key Key, ref Ref) *Bundle {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(unzipper)
	bundle := &Bundle{Config: &render.Config{}, Key: key}
	if err != nil || json.Unmarshal(data, bundle.Config) != nil || bundle.Ref() != ref {
		return nil
	}
	return bundle
}

// Resolve spells an assignment out for a machine that is on current, which is nil if it
// is first-seen. It returns node.ErrMismatch if that is not where the assignment starts.
func (b *Bundle) Resolve(assignment *Assignment, current *render.Config, refs Refs) (node.Assignment, error) {
	if assignment.To.Ref != b.Ref() {
		return node.Assignment{}, fmt.Errorf("the assignment is for %s, which is not the config that was loaded",
			assignment.To.ID)
	}
	if refs.refer(current).Name() != assignment.From {
		return node.Assignment{}, node.ErrMismatch
	}
	resolved, to := assignment.Assignment, *b.Config
	to.FirstBootOnly = assignment.FirstBootOnly
	resolved.From, resolved.To = "", &to
	if current != nil {
		resolved.From = current.Revision()
	}
	return resolved, nil
}
