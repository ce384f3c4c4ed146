//go:build linux

package hostos

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAToolsInputNeedsNoWriter(t *testing.T) {
	for _, size := range []int{0, 1, 4097, 200_000} {
		pipe, err := filledPipe(strings.Repeat("k", size))
		require.NoError(t, err)
		given, err := io.ReadAll(pipe)
		require.NoError(t, err)
		assert.Len(t, given, size)
		require.NoError(t, pipe.Close())
	}
}
