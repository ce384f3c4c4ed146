package agent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// KeyringFile holds the node's private key, and the Refs of its configs.
const KeyringFile = machine.StateDir + "/keyring.json"

const (
	keyringVersion = 1
	seedSize       = 32
)

// storedKeyring is what KeyringFile holds.
type storedKeyring struct {
	Version int             `json:"version"`
	Node    string          `json:"node"`
	Seed    []byte          `json:"seed"`
	Refs    nodeconfig.Refs `json:"refs,omitempty"`
}

// keyring is what an agent keeps on its machine. Only the holder of the machine's lock may use it.
type keyring struct {
	fs   *rootfs.FS
	node string
	seed []byte
	key  *nodeconfig.NodeKey
	refs nodeconfig.Refs
}

// openKeyring makes a new key if there is none, if it is damaged, or if it came with a copy of another node's disk.
// That loses nothing, since the controller grants the config again.
func openKeyring(root, node string) (*keyring, error) {
	k := &keyring{fs: &rootfs.FS{Root: root}, node: node}
	stored, err := k.read()
	if err != nil {
		return nil, fmt.Errorf("reading the node's key: %w", err)
	}
	k.seed, k.refs = stored.Seed, stored.Refs
	if stored.Node != node || len(stored.Seed) != seedSize {
		k.seed = make([]byte, seedSize)
		_, _ = rand.Read(k.seed) // It never fails.
		if err := k.write(k.refs); err != nil {
			return nil, err
		}
	}
	k.key, err = nodeconfig.NewNodeKey(k.seed)
	if err != nil {
		return nil, err
	}
	return k, nil
}

// read returns an empty keyring for a file that is missing or damaged.
func (k *keyring) read() (storedKeyring, error) {
	name, err := rootfs.Resolve(k.fs, KeyringFile)
	var data []byte
	if err == nil {
		data, err = k.fs.ReadFile(name)
	}
	if err != nil && !rootfs.IsAbsent(err) {
		return storedKeyring{}, err
	}
	stored, err := format.DecodeJSON[storedKeyring](KeyringFile, data, keyringVersion)
	if format.IsNewer(err) {
		return storedKeyring{}, err
	}
	return stored, nil
}

// remember writes only if the Refs have changed.
func (k *keyring) remember(refs nodeconfig.Refs) error {
	if maps.Equal(refs, k.refs) {
		return nil
	}
	if err := k.write(refs); err != nil {
		return err
	}
	k.refs = refs
	return nil
}

func (k *keyring) write(refs nodeconfig.Refs) error {
	dir, err := rootfs.Follow(k.fs, machine.StateDir)
	if err == nil {
		err = k.fs.MkdirAll(path.Dir(dir), rootfs.ModeOnly(0o755))
	}
	if err == nil {
		err = k.fs.MkdirAll(dir, rootfs.ModeOnly(0o700))
	}
	if err == nil {
		stored := storedKeyring{Version: keyringVersion, Node: k.node, Seed: k.seed, Refs: refs}
		encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(stored) }
		err = k.fs.Put(path.Join(dir, path.Base(KeyringFile)), rootfs.ModeOnly(0o600), encode)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", KeyringFile, err)
	}
	return nil
}
