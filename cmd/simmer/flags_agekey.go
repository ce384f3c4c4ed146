package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/policy"
)

const (
	ageKeyFlagName = "age-key-file"
	// These are SOPS's own variables.
	ageKeyFileVariable = "SOPS_AGE_KEY_FILE"
	ageKeyVariable     = "SOPS_AGE_KEY"
)

// ageKeyFlag is --age-key-file. The file is read at each use, so that it can come or change without a restart.
type ageKeyFlag struct {
	file string
	keys *policy.AgeKeys
}

func addAgeKeyFlag(command *cobra.Command, keys *policy.AgeKeys) {
	command.Flags().Var(&ageKeyFlag{keys: keys}, ageKeyFlagName,
		"file of the age keys for the pools' secretFiles (default those of SOPS_AGE_KEY_FILE and SOPS_AGE_KEY)")
	markFiles(command, ageKeyFlagName)
}

func (f *ageKeyFlag) String() string { return f.file }

func (f *ageKeyFlag) Type() string { return "string" }

func (f *ageKeyFlag) Set(file string) error {
	f.file = file
	*f.keys = policy.AgeKeys{File: file}
	if file != "" {
		f.keys.Read = func() ([]byte, error) { return keyfile.Read("--"+ageKeyFlagName, file) }
		f.keys.Required = true
	}
	return nil
}

// ageKeysFromEnvironment falls back on SOPS's variables. Their keys are not required to open a file,
// as a person's shell may have them for another repository.
func ageKeysFromEnvironment(flags *pflag.FlagSet, getenv func(string) string) {
	flag := flags.Lookup(ageKeyFlagName)
	if flag == nil || flag.Changed {
		return
	}
	if value, ok := flag.Value.(*ageKeyFlag); ok && value.keys.Read == nil {
		value.keys.Read = sopsKeyReader(getenv)
		value.keys.File = getenv(ageKeyFileVariable)
	}
}

// sopsKeyReader reads the keys of both of SOPS's variables, as SOPS does. It is nil if neither is set.
func sopsKeyReader(getenv func(string) string) func() ([]byte, error) {
	file, key := getenv(ageKeyFileVariable), getenv(ageKeyVariable)
	if file == "" && key == "" {
		return nil
	}
	return func() ([]byte, error) {
		if file == "" {
			return []byte(key), nil
		}
		text, err := keyfile.Read(ageKeyFileVariable, file)
		if err != nil && key == "" {
			return nil, err
		}
		return fmt.Appendf(text, "\n%s", key), nil
	}
}

// withholdAgeKey takes SOPS_AGE_KEY out of the environment, so that no program that Simmer starts inherits it.
// It returns an os.Getenv that still has the key.
func withholdAgeKey() (getenv func(string) string, err error) {
	key := os.Getenv(ageKeyVariable)
	if key == "" {
		return os.Getenv, nil
	}
	if err := os.Unsetenv(ageKeyVariable); err != nil {
		return nil, err
	}
	getenv = func(name string) string {
		if name == ageKeyVariable {
			return key
		}
		return os.Getenv(name)
	}
	return getenv, os.Setenv(guard.WithheldKeyVariable, "1")
}
