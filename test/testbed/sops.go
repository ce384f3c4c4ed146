package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const sopsPackages = "go-sops=3.13.1 age=1.3.1"

// SOPS runs the real sops and age-keygen, with none of the settings and keys of whoever runs the tests.
type SOPS struct {
	bin, home string
	t         testing.TB
}

// AgeKey is a file from age-keygen, and the public key that goes with it.
type AgeKey struct {
	File, Recipient string
}

// NewSOPS installs the programs, unless an earlier run has.
func NewSOPS(t testing.TB) *SOPS {
	t.Helper()
	SkipInShort(t, "sops")
	dir, err := Conda("sops", sopsPackages)
	if err != nil {
		t.Log(err)
		Unavailable(t, "the test needs micromamba on PATH, and "+sopsPackages+" from conda-forge")
	}
	return &SOPS{bin: filepath.Join(dir, "bin"), home: t.TempDir(), t: t}
}

// Path is the folder of the programs.
func (s *SOPS) Path() string { return s.bin }

// Dir is the folder with the programs, for a shell's PATH.
func (s *SOPS) Dir() string { return s.bin }

// NewKey runs age-keygen with the flags.
func (s *SOPS) NewKey(flags ...string) AgeKey {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "key.txt")
	keygen := filepath.Join(s.bin, "age-keygen")
	_, err := Output(exec.Command(keygen, append(flags, "-o", file)...))
	require.NoError(s.t, err)
	recipient, err := Output(exec.Command(keygen, "-y", file))
	require.NoError(s.t, err)
	return AgeKey{file, strings.TrimSpace(recipient)}
}

// Run runs sops in a folder that holds the files, with a key, which may be zero. It returns the standard output.
func (s *SOPS) Run(key AgeKey, files map[string]string, args ...string) (string, error) {
	s.t.Helper()
	return s.runIn(s.folderWith(files), key, args...)
}

// Encrypt returns a text as sops encrypts it in a file of that name. recipients are separated by commas.
func (s *SOPS) Encrypt(name, text, recipients string, flags ...string) string {
	s.t.Helper()
	args := append(append([]string{"encrypt", "--age", recipients}, flags...), name)
	encrypted, err := s.Run(AgeKey{}, map[string]string{name: text}, args...)
	require.NoError(s.t, err)
	return encrypted
}

// Edit returns an encrypted file as it is after a command that changes it in place, such as `set NAME PATH VALUE`.
func (s *SOPS) Edit(key AgeKey, name, encrypted string, args ...string) string {
	s.t.Helper()
	dir := s.folderWith(map[string]string{name: encrypted})
	_, err := s.runIn(dir, key, args...)
	require.NoError(s.t, err)
	edited, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(s.t, err)
	return string(edited)
}

func (s *SOPS) folderWith(files map[string]string) string {
	s.t.Helper()
	dir := s.t.TempDir()
	for name, text := range files {
		require.NoError(s.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func (s *SOPS) runIn(dir string, key AgeKey, args ...string) (string, error) {
	command := exec.Command(filepath.Join(s.bin, "sops"), args...)
	command.Dir = dir
	command.Env = []string{"HOME=" + s.home, "SOPS_DISABLE_VERSION_CHECK=1"}
	if key.File != "" {
		command.Env = append(command.Env, "SOPS_AGE_KEY_FILE="+key.File)
	}
	return Output(command)
}
