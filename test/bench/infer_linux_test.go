package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const unitsPerConfig = 50

// linkedUnits is one of the configs of a chain of units. Each unit requires the one before it, and wants the one at half
// its number. It reads a file that its config shares, and one that all share. Everything differs with the version.
func linkedUnits(number, version int) string {
	var config strings.Builder
	config.WriteString("variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n")
	const file = "  - {path: /etc/app/%v.env, mode: 0644, contents: {inline: VERSION=%d}}\n"
	fmt.Fprintf(&config, file, number, version)
	if number == 0 {
		fmt.Fprintf(&config, file, "all", version)
	}
	config.WriteString("systemd:\n  units:\n")
	for i := range unitsPerConfig {
		unit := number*unitsPerConfig + i
		lines := []string{"[Unit]"}
		if unit > 0 {
			lines = append(lines,
				fmt.Sprintf("Requires=app-%d.service", unit-1),
				fmt.Sprintf("Wants=app-%d.service", unit/2),
				fmt.Sprintf("After=app-%d.service app-%d.service", unit-1, unit/2))
		}
		lines = append(lines,
			"[Service]",
			"EnvironmentFile=/etc/app/all.env",
			fmt.Sprintf("EnvironmentFile=/etc/app/%d.env", number),
			fmt.Sprintf("ExecStart=/usr/bin/sleep %dd", version),
			"[Install]",
			"WantedBy=multi-user.target")
		fmt.Fprintf(&config, "  - {name: app-%d.service, enabled: true, contents: %q}\n", unit, strings.Join(lines, "\n"))
	}
	return config.String()
}

// cloneWithChangedUnits is a fresh clone of so many units, all of which have been edited.
func cloneWithChangedUnits(b *testing.B, units int) string {
	repo := gitbed.New(b)
	clone := b.TempDir()
	write := func(dir string, version int) {
		for i := range units / unitsPerConfig {
			require.NoError(b, os.WriteFile(filepath.Join(dir, configName(i)), []byte(linkedUnits(i, version)), 0o644))
		}
	}
	write(repo.Work, 1)
	repo.Commit("Add the units", nil)
	repo.Git("clone", "--quiet", "--no-local", repo.URL, clone)
	write(clone, 2)
	return clone
}

func BenchmarkInference(b *testing.B) {
	const (
		units  = 500
		rounds = 3
	)
	simmer := testbed.BuildSimmer(b)
	plan := func(units int) func() cost {
		clone := cloneWithChangedUnits(b, units)
		return func() cost {
			return measure(func() {
				output, _ := run(b, clone, simmer, "plan", "--base", "HEAD")
				require.True(b, strings.HasPrefix(output, "Restart: "), "%.1000s", output)
				require.Equal(b, units, strings.Count(output, "~ unit app-"))
			})
		}
	}
	costs := inTurn(rounds, plan(units), plan(10*units))
	table(b, "\twall\tCPU",
		fmt.Sprintf("simmer plan, %d changed units\t%s", units, costs[0]),
		fmt.Sprintf("simmer plan, %d changed units\t%s", 10*units, costs[1]),
		fmt.Sprintf("ten times the units (goal: about 10)\t%s", costs[1].over(costs[0])))
}
