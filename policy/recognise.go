package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// mayBeOurs saves parsing the thousands of unrelated manifests of a cluster's repository.
func mayBeOurs(text []byte) bool {
	lower := bytes.ToLower(text)
	words := []string{
		"simmer", "pool", "disruption", "configs", "machineconf", "ignition",
		"variant", "fcos", "flatcar", "\nstorage:", "systemd", "passwd", "kernel", "boot_device", "grub",
	}
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(lower, []byte(word)) }) || bytes.HasPrefix(lower, []byte("storage:"))
}

// These tell, in a file that cannot be parsed, whether that is ours to report.
var (
	looksLikeObject = regexp.MustCompile(`(?mi)^[^#\n]*apiVersion\W{1,12}simmer\.dev/|` +
		`^(?:\s*"kind"|kind):\s*["']?MachineConfig(?:Pool|uration|List|PoolList)?["']?,?\s*(?:#.*)?$|` +
		`^(?:- |  - |    )apiVersion:\s*["']?machineconfiguration\.openshift\.io/`)
	looksLikeButane = regexp.MustCompile(`(?mi)^(?:variant|\{?\s*"variant"|\{\s*variant)\s*:[\s\x{A0}]*["']?(?:fcos|flatcar|openshift|r4e|fiot|rhcos|ENC\[|\{\{|\$\{)`)
	looksLikePool   = regexp.MustCompile(`kind["']?\s*:\s*["']?(?:MachineConfig)?Pool`)
)

// readFile reads the file that tree.Resolve has found for a name.
func readFile(fsys fs.FS, name, resolved string, info fs.FileInfo, cache *Cache) reading {
	data, err := tree.ReadResolved(fsys, resolved, info, yamldoc.MaxFileSize)
	if err != nil || cache == nil {
		return recognise(name, data, err)
	}
	return cache.reading(name, data)
}

func recognise(name string, data []byte, err error) (r reading) {
	text := yamldoc.Normalize(data)
	isButane := render.IsButaneFile(name)
	looksOurs := func() bool {
		return isButane || mayBeOurs(text) && (looksLikeButane.Match(text) || looksLikeObject.Match(text))
	}
	switch {
	case errors.Is(err, tree.ErrTooLarge) && !looksOurs():
		return r
	case err != nil:
		return unreadable(diag.Position{File: name, Line: 1}, err)
	case !isButane && !mayBeOurs(text):
		return r
	}
	if !isButane {
		documents, faults := yamldoc.Parse(name, text)
		if faults.HasErrors() && !looksOurs() {
			return r
		}
		if !faults.HasErrors() && len(documents) == 1 && documents[0].Text() != "" && looksOurs() {
			r = unreadable(documents[0].Position(), errors.New("YAML reads this as one text; put an ordinary space after each colon"))
			r.hidesPool = true
			return r
		}
		objects := yamldoc.Objects(documents)
		if r.faults = findNearMisses(objects); r.faults.HasErrors() {
			r.broken, r.hidesPool = true, true
			return r
		}
		r.objects = slices.DeleteFunc(objects, func(d yamldoc.Document) bool { return !isPolicyObject(d) })
	}
	r.sources, r.faults = render.ParseSources(name, text)
	r.broken = r.faults.HasErrors()
	r.seemsButane = r.broken && looksLikeButane.Match(text)
	r.hidesPool = r.broken && !isButane && looksLikePool.Match(text)
	return r
}

func isPolicyObject(d yamldoc.Document) bool {
	return d.Group() == groupSimmer || isEncryptedObject(d) ||
		d.Is(groupMachineConfig, kindMachineConfigPool) || d.Is(groupOperator, kindMachineConfiguration)
}

// isEncryptedObject tells a Pool or policy whose kind SOPS has hidden. It must be
// reported: without its Pool, a config would go to no node, or to every one.
func isEncryptedObject(d yamldoc.Document) bool {
	spec := d.Get("spec")
	return strings.HasPrefix(d.Get("kind").Text(), "ENC[") && (spec.Get("configs").IsList() || spec.Get("files").Exists() || spec.Get("units").Exists())
}
