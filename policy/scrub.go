package policy

import (
	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

// Scrubber takes credentials out of text, among them the secrets of one repository.
type Scrubber struct {
	secrets []string
	configs []*render.Config
}

// NewScrubber takes the secrets of a repository, which may be nil.
func NewScrubber(repository *Repository) Scrubber {
	var s Scrubber
	if repository != nil {
		for _, pool := range repository.Pools {
			s.configs = append(s.configs, pool.Configs()...)
			s.secrets = append(s.secrets, pool.secretValues()...)
		}
	}
	return s
}

// secretValues lists once each secret that one of the pool's configs holds.
func (p *Pool) secretValues() []string {
	var values []string
	seen := map[string]bool{}
	for _, config := range p.Configs() {
		for name, value := range config.Secrets {
			if !seen[name] {
				seen[name] = true
				values = append(values, string(value))
			}
		}
	}
	return values
}

// Text scrubs the contents of a config.
func (s Scrubber) Text(text string) string { return redact.Text(s.Message(text)) }

// Output scrubs what another program said, which may quote any part of a config.
func (s Scrubber) Output(text string) string {
	text = s.Text(text)
	for _, config := range s.configs {
		text = config.RedactContents(text)
	}
	return text
}

// Message scrubs one of Simmer's own messages, which were written to quote no
// credential: Text would garble a sentence that only mentions a password.
func (s Scrubber) Message(text string) string { return redact.Values(text, s.secrets) }
