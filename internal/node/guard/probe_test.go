//go:build unix

package guard

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProbeCopiesHowTheServiceStartsAndNothingElse(t *testing.T) {
	options, _ := sandbox(t)
	units := filepath.Join(options.Root, unitDir)
	require.NoError(t, os.MkdirAll(units+"/simmer.service.d", 0o755))
	require.NoError(t, os.WriteFile(units+"/simmer.service", []byte(`[Unit]
Wants=other.service
OnFailure=other.service
ConditionPathExists=/etc/%N
[Service]
Type=exec
ExecStart=/old
ExecStartPost=/other
ExecStopPost=/other
Restart=always
[Install]
WantedBy=other.target
`), 0o644))
	dropin := "[Service]\nExecStart=\nExecStart=/new --name=%%n \\\n--cache-dir=%C/%p\n"
	require.NoError(t, os.WriteFile(units+"/simmer.service.d/new.conf", []byte(dropin), 0o644))

	service, err := NewHost(options, Command{}, slog.New(slog.DiscardHandler)).loadService()
	require.NoError(t, err)
	text := probeUnitText(service, time.Minute)
	assert.Contains(t, text, "\nConditionPathExists=/etc/simmer\n")
	assert.Contains(t, text, "[Service]\nExecStart=/old\nExecStart=\nExecStart=/new --name=%%n  --cache-dir=%C/simmer\nType=oneshot\n")
	assert.NotContains(t, text, "other")
	assert.NotContains(t, text, "Restart=")
}

func TestOnlyTheVariablesThatAProbeNeedsAreStored(t *testing.T) {
	options, _ := sandbox(t)
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(options.Root, commandFile)), 0o700))
	needed := []string{"SIMMER_REPO=x", "https_proxy=y", "HOME=/root"}
	command := Command{Program: "/simmer", Environment: append([]string{"CLOUD_SECRET=z"}, needed...)}
	host := NewHost(options, command, slog.New(slog.DiscardHandler))
	require.NoError(t, host.Arm(t.Context()))

	stored, err := host.readCommand()
	require.NoError(t, err)
	assert.Equal(t, needed, stored.Command.Environment)
	assert.Equal(t, options.Timeout, stored.Timeout)
}
