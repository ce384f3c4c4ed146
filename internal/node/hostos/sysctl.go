//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/sysctl"
)

func (h *host) sysctlPath(key string) string { return filepath.Join(h.fs.Root, "/proc/sys", key) }

// applySysctls has systemd-sysctl read all files, so that the same one wins as at boot. It sets only the parameters of
// one file, since the kubelet or a network plugin may have set others on purpose since the boot.
func (h *host) applySysctls(ctx context.Context, file string) error {
	text, err := h.read(file)
	keys := sysctl.Keys(text)
	if err != nil || len(keys) == 0 {
		return err
	}
	args := []string{"/usr/lib/systemd/systemd-sysctl"}
	for _, key := range keys {
		args = append(args, "--prefix=/"+key)
	}
	return h.runUnquoted(ctx, args...)
}

func (h *host) Sysctls(_ context.Context, keys []string) (map[string]string, error) {
	values := map[string]string{}
	for _, key := range keys {
		// A parameter can be missing from this kernel, or only for writing.
		if value, err := os.ReadFile(h.sysctlPath(key)); err == nil {
			values[key] = string(value)
		}
	}
	return values, nil
}

func (h *host) RestoreSysctls(_ context.Context, values map[string]string) error {
	var failure error
	for _, key := range slices.Sorted(maps.Keys(values)) {
		now, err := os.ReadFile(h.sysctlPath(key))
		if err != nil || string(now) == values[key] {
			continue
		}
		err = os.WriteFile(h.sysctlPath(key), []byte(values[key]), 0o644)
		if pathError, failed := errors.AsType[*fs.PathError](err); failed {
			// The path is left out, since it quotes the file.
			failure = fmt.Errorf("the kernel did not take back the old value of a parameter: %w", pathError.Err)
		}
	}
	return failure
}
