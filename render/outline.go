package render

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
)

// Outline is what one config declares, together with the configs that it merges.
type Outline struct {
	Source *Source
	// Declarations are its paths, units, users and storage devices, in key order.
	Declarations []Declaration
}

// Declaration is an entry, and a place that declares it.
type Declaration struct {
	Key
	Position diag.Position
}

// Outlines describes each of the pool's configs as it was before the merge.
// It returns nil if one of them did not compile.
func (r Rendered) Outlines() []Outline {
	var outlines []Outline
	for i, result := range r.results {
		origins := map[Key]diag.Position{}
		for _, f := range result.fragments {
			for _, key := range f.keys() {
				origins[key] = f.origin(key)
			}
		}
		outline := Outline{Source: r.sources[i]}
		for _, key := range slices.SortedFunc(maps.Keys(origins), Key.Compare) {
			outline.Declarations = append(outline.Declarations, Declaration{key, origins[key]})
		}
		outlines = append(outlines, outline)
	}
	return outlines
}

func (f *fragment) keys() []Key {
	keys := slices.Collect(maps.Keys(pathKeys(&f.config)))
	keys = slices.AppendSeq(keys, maps.Keys(storageDevices(&f.config)))
	for _, unit := range f.config.Systemd.Units {
		keys = append(keys, newKey(KindUnit, unit.Name))
	}
	for _, user := range f.config.Passwd.Users {
		keys = append(keys, newKey(KindUser, user.Name))
	}
	return keys
}
