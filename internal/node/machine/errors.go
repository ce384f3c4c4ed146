package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

const longestCause = 1000

// about names an error by its entry. The resolved path goes: it comes from the
// node's links, and the text is bound for git.
func about(key render.Key, err error) error {
	if err == nil || key == (render.Key{}) {
		return err
	}
	err = withoutPath(err)
	switch {
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%s: %w; choose a path under /etc or /var", key, err)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%s: %w; free some on the node, and retry", key, err)
	default:
		return fmt.Errorf("%s: %w", key, err)
	}
}

func withoutPath(err error) error {
	if withPath, found := errors.AsType[*fs.PathError](err); found {
		return fmt.Errorf("cannot %s it: %w", withPath.Op, withPath.Err)
	}
	return err
}

// stalled is a failure to keep the journal or to read the boot ID. It says
// nothing about the config, so the change stays in flight.
type stalled struct{ error }

func (s stalled) Unwrap() error { return s.error }

// halts reports whether err ends this run rather than the change.
func halts(ctx context.Context, err error) bool {
	_, isStalled := errors.AsType[stalled](err)
	return err != nil && (isStalled || errors.Is(err, ErrRebooting) || ctx.Err() != nil)
}

// halt is what a run that halts returns.
func halt(ctx context.Context, err error) error {
	if errors.Is(err, ErrRebooting) {
		return err
	}
	return cmp.Or(ctx.Err(), err)
}

// publishable gives an error as one line without secrets.
func (r *run) publishable(err error) string {
	text := strings.ReplaceAll(r.mask(err.Error()), "\n", "; ")
	if len(text) > longestCause {
		text = strings.ToValidUTF8(text[:longestCause], "") + "..."
	}
	return text
}

// configs are the new config, and the old one if there is one.
func (r *run) configs() []*render.Config {
	configs := []*render.Config{r.journal.Assignment.To}
	if r.current.Config != nil {
		configs = append(configs, r.current.Config)
	}
	return configs
}

// maskOutput makes what a check said fit for the log. A program that tests a file tends to quote the line that is
// wrong, and that line can hold a secret.
func (r *run) maskOutput(check disruption.Check, text string) string {
	text = redact.Text(r.mask(text))
	for _, config := range r.configs() {
		text = config.RedactContents(text)
	}
	return redact.Echoes(text, slices.Concat(check.Command, []string{check.HTTP}), []string{check.Name()})
}

// mask takes out the secrets and password hashes of the old and the new config.
func (r *run) mask(text string) string {
	var values []string
	for _, config := range r.configs() {
		for _, secret := range config.Secrets {
			for line := range strings.Lines(string(secret)) {
				values = append(values, strings.TrimSpace(line))
			}
		}
		for _, entry := range config.Entries {
			if entry.User != nil {
				values = append(values, entry.User.PasswordHash)
			} else if entry.Group != nil {
				values = append(values, entry.Group.PasswordHash)
			}
		}
	}
	// One value can be a part of another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return redact.Values(text, values)
}
