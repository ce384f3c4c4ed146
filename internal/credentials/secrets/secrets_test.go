package secrets_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/simmer-gitops/simmer/internal/credentials/secrets"
)

func read(t *testing.T, codec encoding.Encoding, text string) (string, error) {
	t.Helper()
	saved, err := codec.NewEncoder().String(text)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(saved), 0o600))
	value, err := secrets.Dir(dir).Read("token")
	return string(value), err
}

func TestTextMeansTheSameHoweverItIsSaved(t *testing.T) {
	for name, codec := range map[string]encoding.Encoding{
		"UTF-8":           unicode.UTF8,
		"UTF-8 with mark": unicode.UTF8BOM,
		"UTF-16LE":        unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			for _, end := range []string{"", "\n", "\r\n", "\n\n", "\r\n\r\n\r\n", "\n \t\n", "\n  "} {
				for _, line := range []string{"hunter2", " two words ", "пароль😀"} {
					value, err := read(t, codec, line+end)
					require.NoError(t, err)
					assert.Equal(t, line, value, "%q", end)
				}
			}
			for _, lines := range []string{"a\nb", "a\nb\n", "a\n\nb\n\n", "a\r\nb\r\n"} {
				value, err := read(t, codec, lines)
				require.NoError(t, err)
				assert.Equal(t, lines, value)
			}
			for _, blank := range []string{"", "\n", "\r\n\r\n"} {
				_, err := read(t, codec, blank)
				assert.ErrorContains(t, err, "empty")
			}
		})
	}
}

func TestBinarySecretsAreNotDecoded(t *testing.T) {
	for _, key := range []string{
		"\x00\x01\x80\xff", "\x00\x00\x00\x00", "\x01\x9c\n\n",
		"\xff\xfe\x01\x00\x9c\x41", "\xfe\xff\xd8\x00\x41\x41", "\xff\xfe\x41\x41\x41",
	} {
		value, err := read(t, encoding.Nop, key)
		require.NoError(t, err)
		assert.Equal(t, key, value)
	}
}

func TestOtherWideEncodingsAreRefused(t *testing.T) {
	for _, codec := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		_, err := read(t, codec, "hunter2\r\n")
		assert.ErrorContains(t, err, "save it as UTF-8", codec)
	}
}
