package e2e

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// startChild is for a hook. The child runs until the test ends, and removes any file named "ping".
const startChild = `(while [ -d "$PWD" ]; do rm -f ping; sleep 0.05; done) >/dev/null 2>&1 &
echo $! >child
`

func (c *cloud) has(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

func TestAKillDoesNotCutTheProvidersConfigShort(t *testing.T) {
	c := newCloud(t, 1)
	var moreThanAPipeHolds strings.Builder
	for moreThanAPipeHolds.Len() < 200_000 {
		moreThanAPipeHolds.WriteString(rand.Text())
	}
	c.Commit("Grow", files{"a.bu": strings.Replace(onDisk("xfs"), `"1"`, strconv.Quote(moreThanAPipeHolds.String()), 1)})
	c.hookOnce("before-create", `setsid sh -c 'kill -9 $0; until [ -f read ]; do sleep 0.05; done; cat >part; mv part given' $PPID; exit 1`)
	c.Once(killed)

	driver.WriteFile(t, filepath.Join(c.dir, "read"), "")
	c.Await("the config to be read", func() bool { return c.has("given") })
	given := driver.ReadFile(c.t, filepath.Join(c.dir, "given"))
	assert.Greater(t, len(given), 100_000)
	assert.True(t, json.Valid([]byte(given)))
}

func TestTheChildrenOfARunningProviderDieWithSimmer(t *testing.T) {
	for name, wrapper := range map[string]string{"plain": "", "in a group that it makes itself": "timeout 600"} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, 1)
			c.reformat()
			c.hookOnce("before-create", "exec "+wrapper+" sh -c '"+startChild+"kill -9 $0; wait' $PPID")
			c.Once(killed)

			require.Len(t, c.lines("child"), 1)
			c.Await("the child to end", func() bool {
				// Not every init reaps an orphan.
				stat, err := os.ReadFile(filepath.Join("/proc", c.lines("child")[0], "stat"))
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		})
	}
}

func TestTheNoteSaysWhyAProviderCannotBeStarted(t *testing.T) {
	c := newCloud(t, 1)
	commit := c.reformat()
	testbed.WriteProgram(t, c.provider(), "echo there is no first line\n")
	c.Once(1)
	assert.Contains(t, c.Note(commit).Reason, "it cannot be started: exec format error")
	assert.Equal(t, c.old, c.present())
}

func TestTheChildOfAFinishedCallOutlivesSimmer(t *testing.T) {
	c := newCloud(t, 1)
	c.reformat()
	c.hookOnce("after-create", startChild)
	c.hookOnce("before-delete", "kill -9 $PPID; exit 1")
	c.Once(killed)

	driver.WriteFile(t, filepath.Join(c.dir, "ping"), "")
	c.Await("the child to answer", func() bool { return !c.has("ping") })
}
