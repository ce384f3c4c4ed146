package main

import (
	"regexp"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/cli/hostinstall"
)

// This catches a new flag of run that install would store although it is of no use, or whose file it would not copy.
func TestInstallKnowsWhatToDoWithEachFlagOfRun(t *testing.T) {
	namesFile := regexp.MustCompile(`^(file|folder) |this file|-file$|-dir$`)
	forOtherFleets := regexp.MustCompile(`^with --(fleet (kubernetes|openshift|sandbox)[a-z ]*|provider \w+):`)
	service := newServiceFlags()
	service.flags.VisitAll(func(flag *pflag.Flag) {
		if service.refusals[flag.Name] != "" {
			return
		}
		assert.NotRegexp(t, forOtherFleets, flag.Usage, "add --%s in addNonHostFlags", flag.Name)
		isPath := namesFile.MatchString(flag.Usage) || namesFile.MatchString(flag.Name)
		assert.Equal(t, isPath, kindOf(flag) != hostinstall.Text, "pass --%s to markFiles if it names a file", flag.Name)
	})
}
