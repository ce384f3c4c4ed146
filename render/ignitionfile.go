package render

import "github.com/simmer-gitops/simmer/diag"

// IgnitionFile is a committed Ignition file that a config merges or is replaced by.
type IgnitionFile struct {
	Name string
	// MergedAt is the place that names it.
	MergedAt diag.Position

	fragments []*fragment
}

// IgnitionFiles lists those of the pool's configs. It returns nil if one of the configs did not compile.
func (r Rendered) IgnitionFiles() []IgnitionFile {
	var files []IgnitionFile
	for _, result := range r.results {
		files = append(files, result.ignitions...)
	}
	return files
}

// Config is what the file means by itself.
func (f IgnitionFile) Config() *Config {
	return mergeFragments(f.fragments...).config(&Pool{})
}
