package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simmer-gitops/simmer/internal/cli/hostinstall"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
)

// serviceFlags are the flags of `simmer run` as install takes them, to store them for simmer.service.
type serviceFlags struct {
	flags *pflag.FlagSet
	// refusals says, by name, why a flag cannot be one of the service's.
	refusals map[string]string
}

func newServiceFlags() serviceFlags {
	s := serviceFlags{
		flags: new(runFlags).flagSet(),
		refusals: map[string]string{
			"fleet":     "it installs Simmer for --fleet host",
			"once":      "the service keeps running",
			"cache-dir": "the service keeps its cache in /var/cache/simmer",
		},
	}
	cluster := &cobra.Command{Use: "run"}
	addNonHostFlags(cluster, &factory.Settings{})
	cluster.Flags().VisitAll(func(flag *pflag.Flag) { s.refusals[flag.Name] = "it is of no use on a host" })
	s.refusals["token"] = "that is the token for a cluster; give the repository's with --token-file"
	for name := range s.refusals {
		s.flags.Lookup(name).Hidden = true
	}
	s.flags.Lookup(ageKeyFlagName).Usage = "file of the age keys for the pools' secretFiles; SOPS's variables do not count"
	s.flags.VisitAll(func(flag *pflag.Flag) { flag.Usage = strings.TrimPrefix(flag.Usage, "with --fleet host: ") })
	return s
}

// given returns the flags that are set, on the command line or by a variable.
func (s serviceFlags) given() (settings []hostinstall.Setting, err error) {
	s.flags.VisitAll(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.TrimSuffix(strings.TrimPrefix(value, "["), "]")
		}
		switch why, isRefused := s.refusals[flag.Name]; {
		case !flag.Changed, flag.Name == "fleet" && value == "host":
		case isRefused:
			err = errors.Join(err, fmt.Errorf("install does not take --%s or %s, as %s", flag.Name, variableOf(flag), why))
		default:
			settings = append(settings,
				hostinstall.Setting{Flag: flag.Name, Variable: variableOf(flag), Kind: kindOf(flag), Value: value})
		}
	})
	return settings, err
}

// kindOf goes by the marks that markFiles and addSecretsFlag set.
func kindOf(flag *pflag.Flag) hostinstall.Kind {
	if _, marked := flag.Annotations[cobra.BashCompFilenameExt]; marked {
		return hostinstall.File
	}
	if _, marked := flag.Annotations[cobra.BashCompSubdirsInDir]; marked {
		return hostinstall.Folder
	}
	return hostinstall.Text
}
