package nodeconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/format"
)

const (
	// Namespace holds the configs. Agents can get its ConfigMaps, and none of its Secrets.
	Namespace = "simmer-configs"
	// RefLabel gives the Ref of the config that an object holds part of.
	RefLabel = "simmer.dev/ref"

	// partSize leaves room for the other fields in an object's 1 MiB.
	partSize = 900 << 10
)

// ErrDamaged means that objects do not hold the config that they are named for.
var ErrDamaged = errors.New("damaged")

// encoding is a way to store a config in objects of one kind.
type encoding struct {
	kind    string
	version int
}

// part is what one of those objects holds.
type part struct {
	meta metav1.ObjectMeta
	data map[string][]byte
}

// split returns the part that bears the config's name last, so that the config is whole once that one is there.
func (e encoding) split(b *Bundle, whole []byte) []part {
	ref := b.Ref()
	newPart := func(name string, chunk []byte) part {
		labels := map[string]string{RefLabel: string(ref)}
		return part{metav1.ObjectMeta{Name: name, Namespace: Namespace, Labels: labels}, map[string][]byte{"part": chunk}}
	}
	chunks := slices.Collect(slices.Chunk(whole, partSize))
	var parts []part
	var names []string
	for _, chunk := range chunks[1:] {
		// One revision can be encoded in several ways, whose parts must not mix.
		name := ref.ObjectName() + "-" + b.Key.sum(chunk)[:16]
		parts = append(parts, newPart(name, chunk))
		names = append(names, name)
	}
	first := newPart(ref.ObjectName(), chunks[0])
	first.data["formatVersion"] = []byte(strconv.Itoa(e.version))
	first.data["more"] = []byte(strings.Join(names, " "))
	return append(parts, first)
}

// join returns what split was given, and the fields of the part that bears the config's name.
func (e encoding) join(ref Ref, get func(name string) (map[string][]byte, error)) ([]byte, map[string][]byte, error) {
	first, err := get(ref.ObjectName())
	if err != nil {
		return nil, nil, err
	}
	if err := e.checkVersion(ref, first["formatVersion"]); err != nil {
		return nil, nil, err
	}
	whole := slices.Clone(first["part"])
	for name := range strings.FieldsSeq(string(first["more"])) {
		next, err := get(name)
		if err != nil {
			return nil, nil, err
		}
		whole = append(whole, next["part"]...)
	}
	return whole, first, nil
}

func (e encoding) checkVersion(ref Ref, text []byte) error {
	what := "the " + e.kind + " " + ref.ObjectName()
	version, err := strconv.Atoi(string(text))
	if err != nil || version < 1 {
		// It is not ErrDamaged, since the controller must not write over a format that it does not know.
		return fmt.Errorf("%s has the format %q, which this Simmer does not know; upgrade it", what, text)
	}
	return format.Check(what, version, e.version)
}

func (e encoding) damaged(ref Ref) error {
	return fmt.Errorf("the %s %s/%s is %w; delete it, and the controller writes it again",
		e.kind, Namespace, ref.ObjectName(), ErrDamaged)
}
