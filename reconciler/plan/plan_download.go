package plan

import (
	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy"
)

// Download is a remote file and the digest that nodes hold it to.
type Download struct {
	Path string `json:"path"`
	// URL has only the scheme and the host, as a path can be a credential.
	URL string `json:"url"`
	// ID stands for the whole URL.
	ID     string `json:"id"`
	Digest string `json:"digest,omitempty"`
	// Pinned is set if the config declares no hash.
	Pinned bool `json:"pinned,omitempty"`
}

// same leaves out URL, which only describes what ID identifies.
func (d Download) same(other Download) bool {
	d.URL = other.URL
	return d == other
}

func downloadsOf(pool *policy.Pool) []Download {
	var downloads []Download
	for _, config := range pool.Configs() {
		for _, download := range config.Downloads() {
			remote := download.Remote
			downloads = append(downloads, Download{
				Path:   download.Entry.Name,
				URL:    redact.URL(remote.Symbolic()),
				ID:     remote.ID(),
				Digest: remote.Digest(),
				Pinned: remote.Hash == "",
			})
		}
	}
	return dedupe.InOrder(downloads)
}
