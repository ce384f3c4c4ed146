package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
)

// takeSOPSKeys makes the keys of SOPS's variables the service's --age-key-file. It leaves a service that has a key
// alone, or else an upgrade from an admin's shell would put that person's key in the place of the host's.
// The caller calls release when the key has been copied.
func takeSOPSKeys(
	flags *pflag.FlagSet, getenv func(string) string, service map[string]string,
) (release func(), err error) {
	release = func() {}
	flag := flags.Lookup(ageKeyFlagName)
	read := sopsKeyReader(getenv)
	if flag.Changed || read == nil || service[variableOf(flag)] != "" || sopsKeyReader(lookIn(service)) != nil {
		return release, nil
	}
	if getenv(ageKeyVariable) == "" {
		return release, flags.Set(ageKeyFlagName, getenv(ageKeyFileVariable))
	}
	keys, err := read()
	if err != nil {
		return release, err
	}
	// Install copies files. This one loses its name before it gets the key, so that a kill leaves nothing behind.
	file, err := os.CreateTemp("", "simmer-")
	if err != nil {
		return release, err
	}
	release = func() { _ = file.Close() }
	if err := os.Remove(file.Name()); err != nil {
		return release, err
	}
	_, err = file.Write(keys)
	return release, errors.Join(err, flags.Set(ageKeyFlagName, fmt.Sprintf("/proc/self/fd/%d", file.Fd())))
}

// lookIn is os.Getenv for other variables than those of this process.
func lookIn(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}
