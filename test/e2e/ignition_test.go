//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	butane "github.com/coreos/ignition/v2/butane/config"
	"github.com/coreos/ignition/v2/butane/config/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const defaultIgnitionSeeds = 24

// ignitionSeeds is how many configs are tried. SIMMER_TEST_CONFIGS asks for more.
func ignitionSeeds() int {
	if n, err := strconv.Atoi(os.Getenv("SIMMER_TEST_CONFIGS")); err == nil {
		return n
	}
	return defaultIgnitionSeeds
}

func TestSimmerDoesWhatIgnitionDoes(t *testing.T) {
	t.Parallel()
	oracle := newOracle(t)
	for seed := range ignitionSeeds() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := generateCase(seed, oracle.server)
			assert.Empty(t, oracle.disagreement(t, testbed.BuildSimmer(t), c), c.butane())
		})
	}
}

func TestADepartureFromIgnitionIsCaught(t *testing.T) {
	t.Parallel()
	oracle := newOracle(t)
	program := testbed.BuildFaultySimmer(t, "../../internal/node/machine/plan_access.go", "made.GID = parent.GID", "")
	for seed := range defaultIgnitionSeeds {
		if found := oracle.disagreement(t, program, generateCase(seed, oracle.server)); found != "" {
			assert.Contains(t, found, "the trees differ")
			return
		}
	}
	t.Error("no config showed the fault")
}

// oracle is the real Ignition, and the server of the configs' remote files.
type oracle struct{ ignitionApply, server string }

func newOracle(t *testing.T) oracle {
	programs := testbed.Ignition(t)
	if exec.CommandContext(t.Context(), "unshare", "--mount", "systemctl", "--version").Run() != nil {
		testbed.Unavailable(t, "the test needs root, unshare and systemctl")
	}
	return oracle{ignitionApply: filepath.Join(programs, "ignition-apply"), server: serveRemoteFiles(t)}
}

// withoutSystemd runs a command where it cannot reach this machine's systemd.
const withoutSystemd = `umask 022; if [ -d /run/systemd ]; then mount -t tmpfs none /run/systemd; fi; exec "$@"`

// firstBoot gives a new sandbox node the OS image, applies an Ignition config to it, and then the presets, as systemd
// would. It is the only caller of ignition-apply, which writes to / unless it is given --root.
func (o oracle) firstBoot(t *testing.T, repo *gitbed.Repo, c *ignitionCase, config []byte) (_ *sandbox, refusal string) {
	s, root := nodeWithImage(t, repo, c, "adopted")
	file := filepath.Join(t.TempDir(), "config.ign")
	require.NoError(t, os.WriteFile(file, config, 0o600))

	output, err := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", withoutSystemd, "sh",
		o.ignitionApply, "--root", root, file).CombinedOutput()
	if strings.Contains(string(output), "not designed to run on a host system") {
		testbed.Unavailable(t, "ignition-apply runs only in a container")
	}
	// If the config names an instance, Ignition's last step is to ask systemd for its version, for a warning.
	onlyLacksSystemd := strings.Contains(string(output), "failed to create units: dial unix /run/systemd/private")
	if err != nil && !onlyLacksSystemd {
		return s, fmt.Sprintf("%v\n%s", err, output)
	}
	output, err = exec.CommandContext(t.Context(), "sh", "-ec", `umask 022; exec "$@"`, "sh",
		"systemctl", "--root", root, "preset-all", "--preset-mode=enable-only").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return s, ""
}

// nodeWithImage returns a reconciler of that name with one node, and the node's root.
func nodeWithImage(t *testing.T, repo *gitbed.Repo, c *ignitionCase, name string) (*sandbox, string) {
	s := sandboxOn(t, repo, "n1")
	s.Name = name
	root := rootOfNode(s)
	writeImage(t, root, c.hasVendorEtc)
	return s, root
}

func rootOfNode(s *sandbox) string { return filepath.Join(s.Dir, "n1", "root") }

// disagreement returns the first thing in which a simmer and Ignition differ on a case, or "".
func (o oracle) disagreement(t *testing.T, program string, c *ignitionCase) string {
	repo := gitbed.New(t)
	repo.Commit("Configure", files{"config.bu": c.butane()})
	rendering := testbed.Start(t, program, nil, "render", repo.Work)
	if valid := rendering.Status() == 0; valid == c.invalid {
		return fmt.Sprintf("Simmer finds the config valid: %t\n%s", valid, rendering.Output())
	}
	if c.invalid {
		return o.acceptance(t, repo, c)
	}

	adopted, refusal := o.firstBoot(t, repo, c, []byte(rendering.Stdout.String()))
	fresh, root := nodeWithImage(t, repo, c, "fresh")
	fresh.Program = program
	adopted.Program = program
	image := c.describe(t, root)
	run := fresh.Start("--once")
	switch refused := run.Status() != 0; {
	case refused != c.impossible || (refusal != "") != c.impossible:
		return fmt.Sprintf("the config is impossible: %t\nIgnition: %s\nSimmer: %s", c.impossible, refusal, run.Output())
	case refused:
		return differenceOf("a refused config has changed the node", image, c.describe(t, root))
	}
	return cmp.Or(
		differenceOf("the trees differ", c.describe(t, rootOfNode(adopted)), c.describe(t, root)),
		adoptionFault(t, adopted),
		removalFault(t, c, adopted, image),
	)
}

// acceptance says if Ignition accepts a config that Simmer does not render.
func (o oracle) acceptance(t *testing.T, repo *gitbed.Repo, c *ignitionCase) string {
	config, _, err := butane.TranslateBytes([]byte(c.butane()), common.TranslateBytesOptions{})
	if err != nil {
		return ""
	}
	if _, refusal := o.firstBoot(t, repo, c, config); refusal == "" {
		return "Simmer finds the config invalid, and Ignition applies it"
	}
	return ""
}

// adoptionFault says if adopting Ignition's tree finds a difference, writes or acts, or is followed by drift.
func adoptionFault(t *testing.T, s *sandbox) string {
	before := stampsOf(t, rootOfNode(s))
	for range 2 {
		run := s.Start("--once", "--adopt", "Hold")
		if run.Status() != 0 || !strings.Contains(run.Stdout.String(), "Succeeded") || strings.Contains(run.Output(), "drift") {
			return "Simmer does not adopt Ignition's tree:\n" + run.Output()
		}
	}
	if actions := s.Actions("n1"); len(actions) > 0 {
		return fmt.Sprint("adoption has acted: ", actions)
	}
	return differenceOf("adoption has written", before, stampsOf(t, rootOfNode(s)))
}

// removalFault says if the image's paths in /etc fail to come back when an adopted config is emptied.
func removalFault(t *testing.T, c *ignitionCase, s *sandbox, image map[string]string) string {
	if !c.hasVendorEtc {
		return ""
	}
	s.Commit("Remove everything", files{"config.bu": specialModesHeader})
	if run := s.Start("--once"); run.Status() != 0 {
		return "the removal failed:\n" + run.Output()
	}
	after := c.describe(t, rootOfNode(s))
	image = maps.Clone(image)
	maps.DeleteFunc(image, func(name, _ string) bool { return !strings.HasPrefix(name, "/etc/") })
	maps.DeleteFunc(after, func(name, _ string) bool { return image[name] == "" })
	return differenceOf("the image's paths have not come back", image, after)
}

func differenceOf(what string, want, got map[string]string) string {
	both := maps.Clone(want)
	maps.Copy(both, got)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if want[name] != got[name] {
			lines = append(lines, fmt.Sprintf("%s\n  want %s\n  got  %s", name, want[name], got[name]))
		}
	}
	if lines == nil {
		return ""
	}
	return what + ":\n" + strings.Join(lines, "\n")
}

// walkNode visits the paths of a node, by their names there, apart from Simmer's state.
func walkNode(t *testing.T, root string, visit func(name string, info fs.FileInfo, stat *syscall.Stat_t)) {
	require.NoError(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if name == root+"/var/lib/simmer" {
			return filepath.SkipDir
		}
		visit(strings.TrimPrefix(name, root), info, info.Sys().(*syscall.Stat_t))
		return nil
	}))
}

// stampsOf differs after any write. /var/lib is left out, as it gains Simmer's state.
func stampsOf(t *testing.T, root string) map[string]string {
	stamps := map[string]string{}
	walkNode(t, root, func(name string, _ fs.FileInfo, stat *syscall.Stat_t) { stamps[name] = fmt.Sprint(stat.Ino, stat.Ctim) })
	delete(stamps, "/var/lib")
	return stamps
}

// describe gives each path's kind, mode, owners, bytes or target, and the first name of its inode. It leaves out all
// in which the two trees may differ.
func (c *ignitionCase) describe(t *testing.T, root string) map[string]string {
	tree := map[string]string{}
	firstNames := map[uint64]string{}
	walkNode(t, root, func(name string, info fs.FileInfo, stat *syscall.Stat_t) {
		firstNames[stat.Ino] = cmp.Or(firstNames[stat.Ino], name)
		owners := fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
		var inside string
		switch {
		case info.Mode().IsRegular():
			inside = driver.ReadFile(t, root+name)
		case !info.IsDir():
			inside, _ = os.Readlink(root + name)
			// Ignition gives a link the owners of its target, if it has made that by then. Among paths of one depth
			// its order is arbitrary.
			if slices.Contains(c.unorderedTargets, inside) {
				owners = "anybody"
			}
		case strings.HasSuffix(name, ".wants"):
			// `systemctl disable` also removes such a directory if it leaves it empty.
			return
		}
		tree[name] = fmt.Sprintf("%s %s %q, the same file as %s", info.Mode(), owners, inside, firstNames[stat.Ino])
	})
	// Simmer makes the links that enable units itself, and needs no preset.
	delete(tree, "/etc/systemd/system-preset")
	delete(tree, "/etc/systemd/system-preset/20-ignition.preset")
	return tree
}
