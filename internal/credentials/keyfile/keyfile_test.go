package keyfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
)

func valueOf(t *testing.T, saved string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	value, err := keyfile.Value("--secret-file", path)
	return string(value), err
}

func TestAValueIsTheSameHoweverItIsSaved(t *testing.T) {
	for _, saved := range []string{"ok", "ok\n", "\ufeffok\r\n", "\xff\xfeo\x00k\x00\r\x00\n\x00", "\xfe\xff\x00o\x00k"} {
		value, err := valueOf(t, saved)
		require.NoError(t, err, "%q", saved)
		assert.Equal(t, "ok", value, "%q", saved)
	}
}

func TestBadValues(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeff\r\n":                    "is empty",
		"o\x00k\x00":                    "save it as UTF-8",
		"\xff\xfe\x00\x00o\x00\x00\x00": "save it as UTF-8",
	} {
		_, err := valueOf(t, saved)
		assert.ErrorContains(t, err, want, "%q", saved)
		assert.ErrorContains(t, err, "--secret-file")
	}
}
