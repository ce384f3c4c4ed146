package main

import (
	"io"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachSystemRefusesWhatCannotWorkThere(t *testing.T) {
	const all, unix, linux = "linux darwin windows", "linux darwin", "linux"
	for line, systems := range map[string]string{
		"validate": all, "init": all, "version": all, "status": all, "pause": all, "plan --base HEAD": all,
		"plan --base HEAD --fleet host": all, "plan --fleet kubernetes": all,
		"demo": unix, "render": unix, "approve --base HEAD": unix, "run --fleet kubernetes": unix, "agent --sandbox a": unix,
		"plan --fleet sandbox:a": unix, "status --fleet sandbox:a": unix,
		"agent": linux, "guard": linux, "settle": linux, "run --fleet host": linux, "plan --fleet host": linux,
		"install": linux, "uninstall": linux,
	} {
		command, flags, err := newRootCommand(&console{stdout: io.Discard, stderr: io.Discard}).Find(strings.Fields(line))
		require.NoError(t, err)
		require.NoError(t, command.ParseFlags(flags))
		for system := range strings.FieldsSeq(all) {
			if err := checkSystem(system, command); strings.Contains(systems, system) {
				assert.NoError(t, err, line)
			} else {
				assert.ErrorContains(t, err, "does not work on "+system, line)
			}
		}
	}
}

func TestVersionNamesTheCommit(t *testing.T) {
	settings := []debug.BuildSetting{{Key: "vcs.revision", Value: "91be"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: "true"}}
	assert.Equal(t, "commit 91be of 2026-01-02T03:04:05Z, with uncommitted changes\n", describeSource(settings))
	assert.Equal(t, "commit 91be of 2026-01-02T03:04:05Z\n", describeSource(settings[:2]))
	assert.Empty(t, describeSource(nil))
}
