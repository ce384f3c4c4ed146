package render

import "github.com/simmer-gitops/simmer/diag"

// IgnitionFile is a committed Ignition file that a Pool names, or that a config merges or is replaced by.
type IgnitionFile struct {
	Name string
	// MergedAt is the place that merges it or, if IsInPool, its own start.
	MergedAt diag.Position
	// IsInPool is set if it is one of the Pool's configs.
	IsInPool bool

	fragments []*fragment
	// config is set in place of fragments if IsInPool.
	config *Config
}

// NewIgnitionFile describes an Ignition file that a Pool names, and that has rendered to config by itself.
func NewIgnitionFile(source *Source, config *Config) IgnitionFile {
	return IgnitionFile{Name: source.Position.File, MergedAt: source.Position, IsInPool: true, config: config}
}

// IgnitionFiles lists those that the pool's configs merge.
// It returns nil if one of the configs did not compile.
func (r Rendered) IgnitionFiles() []IgnitionFile {
	var files []IgnitionFile
	for _, result := range r.results {
		files = append(files, result.ignitions...)
	}
	return files
}

// Config is what the file means by itself.
func (f IgnitionFile) Config() *Config {
	if f.IsInPool {
		return f.config
	}
	return mergeFragments(f.fragments...).config(&Pool{})
}
