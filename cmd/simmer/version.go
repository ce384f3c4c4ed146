package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the commit that it was built from",
		Example: "  simmer version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Fprintf(c.stdout, "simmer %s %s %s/%s\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			if info, ok := debug.ReadBuildInfo(); ok {
				fmt.Fprint(c.stdout, describeSource(info.Settings))
			}
		},
	}
}

// buildVersion is the module's version, which Go derives from the tag or commit that was built.
func buildVersion() string {
	const unknown = "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, unknown)
	}
	return unknown
}

// describeSource gives a line on the commit that was built, if the build was in a git checkout.
func describeSource(settings []debug.BuildSetting) string {
	values := map[string]string{}
	for _, setting := range settings {
		values[setting.Key] = setting.Value
	}
	if values["vcs.revision"] == "" {
		return ""
	}
	line := fmt.Sprintf("commit %s of %s", values["vcs.revision"], values["vcs.time"])
	if values["vcs.modified"] == "true" {
		line += ", with uncommitted changes"
	}
	return line + "\n"
}
