//go:build unix

package hostinstall

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

func TestNoPowerCutPairsATokenWithAnotherServer(t *testing.T) {
	const from, to = "https://a.example/r", "https://b.example/r"
	tokenOf := map[string]string{from: "for a", to: "for b"}
	move := []Setting{repository(to), token(t, tokenOf[to])}
	for cut, finished := 0, false; !finished; cut++ {
		h, _ := coreOS(t)
		require.NoError(t, prepare(t, h, "one", repository(from), token(t, tokenOf[from])).Apply(t.Context(), 0))
		renames := 0
		h.fs.Before = func(op rootfs.Op) error {
			if op == rootfs.OpRename {
				renames++
			}
			if renames > cut {
				return errors.New("the power is cut")
			}
			return nil
		}
		finished = prepare(t, h, "one", move...).Apply(t.Context(), 0) == nil
		h.fs.Before = nil

		settings := host.Settings(h.fs.Root)
		stored, err := h.readText("/etc/simmer/token")
		require.NoError(t, err)
		if h.exists(units()[1].link()) || settings["SIMMER_TOKEN_FILE"] != "" {
			require.Equal(t, "/etc/simmer/token", settings["SIMMER_TOKEN_FILE"], cut)
			require.Equal(t, tokenOf[settings[repoVariable]], stored, cut)
		}

		require.NoError(t, prepare(t, h, "one", move...).Apply(t.Context(), 0), "the same command finishes the move")
		assert.Equal(t, map[string]string{repoVariable: to, "SIMMER_TOKEN_FILE": "/etc/simmer/token"}, host.Settings(h.fs.Root))
		assert.True(t, h.exists(units()[1].link()))
	}
}
