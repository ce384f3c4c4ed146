package nodeconfig

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// Namespace holds the configs and nothing else, since every agent can read its Secrets.
	Namespace = "simmer-configs"
	// RefLabel gives the Ref of the config that a Secret holds part of.
	RefLabel = "simmer.dev/ref"

	formatVersion = 1
	// partSize leaves room for the other fields in a Secret's 1 MiB.
	partSize = 900 << 10
)

// ErrDamaged means that Secrets do not hold the config that they are named for.
var ErrDamaged = errors.New("damaged")

// Ref names a revision of a config, and tells nothing of it.
type Ref string

// SecretName is the name of the config's first Secret, which names any others.
func (r Ref) SecretName() string { return "config-" + string(r) }

// Key turns revisions into Refs.
type Key []byte

// Ref returns "" for no revision, and if there is no key.
func (k Key) Ref(revision string) Ref {
	if len(k) == 0 || revision == "" {
		return ""
	}
	return Ref(k.sum([]byte(revision))[:32])
}

// Refer names a config.
func (k Key) Refer(config *render.Config) Reference {
	return Reference{config.ID, k.Ref(config.Revision())}
}

func (k Key) sum(data []byte) string {
	mac := hmac.New(sha256.New, k)
	mac.Write(data)
	return hex.EncodeToString(mac.Sum(nil))
}

// Bundle is what a config's Secrets hold.
type Bundle struct {
	Config *render.Config
	Key    Key
}

// Ref names the bundle.
func (b *Bundle) Ref() Ref { return b.Key.Ref(b.Config.Revision()) }

// Secrets encodes the bundle. Create them in order: the config is whole once the last is there.
func (b *Bundle) Secrets() ([]*corev1.Secret, error) {
	config := *b.Config
	config.FirstBootOnly = nil
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zipper).Encode(&config), zipper.Close()); err != nil {
		return nil, err
	}
	ref := b.Ref()
	secret := func(name string, part []byte) *corev1.Secret {
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: Namespace, Labels: map[string]string{RefLabel: string(ref)}},
			Type:       "simmer.dev/config",
			Immutable:  new(true),
			Data:       map[string][]byte{"part": part},
		}
	}
	parts := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	var secrets []*corev1.Secret
	var names []string
	for _, part := range parts[1:] {
		// One revision can have several encodings, whose parts must not mix.
		name := ref.SecretName() + "-" + b.Key.sum(part)[:16]
		secrets = append(secrets, secret(name, part))
		names = append(names, name)
	}
	first := secret(ref.SecretName(), parts[0])
	first.Data["formatVersion"] = []byte(strconv.Itoa(formatVersion))
	first.Data["key"] = b.Key
	first.Data["more"] = []byte(strings.Join(names, " "))
	return append(secrets, first), nil
}

// SecretGetter is the part of a client for the Secrets in Namespace that Load needs.
type SecretGetter interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Secret, error)
}

// Load reads a config from its Secrets. If one is gone, the error is the API's NotFound.
func Load(ctx context.Context, secrets SecretGetter, ref Ref) (*Bundle, error) {
	first, err := secrets.Get(ctx, ref.SecretName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if err := checkVersion(first); err != nil {
		return nil, err
	}
	packed := slices.Clone(first.Data["part"])
	for name := range strings.FieldsSeq(string(first.Data["more"])) {
		next, err := secrets.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		packed = append(packed, next.Data["part"]...)
	}
	bundle := &Bundle{Config: &render.Config{}, Key: first.Data["key"]}
	// The cause is left out, since it could quote the config.
	if unpack(packed, bundle.Config) != nil || bundle.Ref() != ref {
		return nil, fmt.Errorf("the Secret %s/%s is %w; delete it, and the controller writes it again",
			Namespace, first.Name, ErrDamaged)
	}
	return bundle, nil
}

func checkVersion(first *corev1.Secret) error {
	version, err := strconv.Atoi(string(first.Data["formatVersion"]))
	if err != nil || version < 1 {
		// It is not ErrDamaged, since the controller must not write over a format that it does not know.
		return fmt.Errorf("the Secret %s has the format %q, which this Simmer does not know; upgrade it",
			first.Name, first.Data["formatVersion"])
	}
	return format.Check("the Secret "+first.Name, version, formatVersion)
}

func unpack(packed []byte, config *render.Config) error {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	data, err := io.ReadAll(unzipper)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, config)
}

// Resolve spells an assignment out for a machine that is on current, which is nil if it
// is first-seen. It returns node.ErrMismatch if that is not where the assignment starts.
func (b *Bundle) Resolve(assignment *Assignment, current *render.Config) (node.Assignment, error) {
	if assignment.To.Ref != b.Ref() {
		return node.Assignment{}, fmt.Errorf("the assignment is for %s, which is not the config that was loaded",
			assignment.To.ID)
	}
	resolved, to := assignment.Assignment, *b.Config
	to.FirstBootOnly = assignment.FirstBootOnly
	resolved.From, resolved.To = "", &to
	if current != nil {
		resolved.From = current.Revision()
	}
	if b.Key.Ref(resolved.From) != assignment.FromRef() {
		return node.Assignment{}, node.ErrMismatch
	}
	return resolved, nil
}
