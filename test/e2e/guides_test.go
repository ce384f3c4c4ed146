package e2e

// The examples in the manual are run as a reader would type them.
//
// A page under docs/ opts in with one of these lines. The second form first runs another page, named by its path from
// this one, and goes on in the shell and the folder that it leaves.
//
//	<!-- test: run -->
//	<!-- test: run after sandbox.md -->
//
// All console blocks of the page then run in one bash, which starts in an empty folder with simmer on its PATH. The
// variable CHECKOUT names the top of this repository. A block that needs a real machine is left out by this line
// directly above it:
//
//	<!-- test: skip -->
//
// A command starts with "$ ", and goes on after a backslash and through a here-document. The lines up to the next
// command are its output, stdout and stderr together, and must match the real output. Commit IDs, times and the
// width of table columns may differ. The starting folder shows as /tmp/simmer, and git's user is ops <ops@example.com>.
// A line of "..." stands for any number of lines, and "..." at the end of a line for the rest of it. The address
// 127.0.0.1:8080 is replaced by a free one, and jobs that were started with "&" are stopped at the end.

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	// exampleAddress is where the examples listen.
	exampleAddress = "127.0.0.1:8080"
	// endOfOutput separates the output of one command from that of the next. It is ASCII's record separator.
	endOfOutput = "\x1e"
	// pageTimeout ends an example that waits in a loop for something that never comes.
	pageTimeout = 5 * time.Minute
)

var (
	optIn        = regexp.MustCompile(`(?m)^<!-- test: run(?: after (\S+))? -->$`)
	consoleBlock = regexp.MustCompile("(?ms)(<!-- test: skip -->\n+)?^( *)```console\n(.*?)^ *```$")
	hereDocument = regexp.MustCompile(`<<\s*['"]?(\w+)`)

	commitID     = regexp.MustCompile(`\b([0-9a-f]{40}|[0-9a-f]{12})\b`)
	gitsShortID  = regexp.MustCompile(`(?m)^(\[\S+( \(root-commit\))? )?[0-9a-f]{7}\b`)
	pointInTime  = regexp.MustCompile(`\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?|\d\d:\d\d:\d\d|\d{8}T\d{6}\.\d+Z`)
	lengthOfTime = regexp.MustCompile(`\b(\d+m)?\d+s\b`)
	columnGap    = regexp.MustCompile(`(\S) {2,}`)
	endOfLine    = regexp.MustCompile(`(?m)[ \r]+$`)
)

// example is a command on a page, with the output that the page shows for it.
type example struct {
	page, command, output string
}

func TestGuidesRun(t *testing.T) {
	t.Parallel()
	tested := 0
	for _, page := range manualPages(t) {
		if !optIn.MatchString(readPage(t, page)) {
			continue
		}
		tested++
		t.Run(strings.TrimPrefix(page, "../../docs/"), func(t *testing.T) {
			t.Parallel()
			examples := examplesOf(t, page)
			for i, output := range runExamples(t, examples) {
				shown := examples[i]
				assert.True(t, outputMatches(shown.output, output), "%s\n$ %s\nThe page shows:\n%s\nThe command prints:\n%s",
					shown.page, shown.command, shown.output, output)
			}
		})
	}
	assert.Positive(t, tested, "no page opts in")
}

func TestGuideOutputIsComparedStrictly(t *testing.T) {
	t.Parallel()
	const output = "09:30:01 n1: updated  config=rendered-a-0123456789abcdef\n0123456789ab Succeeded: 2 nodes\n"
	for shown, matches := range map[string]bool{
		"23:59:59 n1: updated  config=rendered-a-0123456789abcdef\nba9876543210 Succeeded: 2 nodes\n": true,
		"...\nba9876543210 Succeeded: 2 nodes\n":                                                      true,
		"23:59:59 n1: ...\n...\n":                                                                     true,
		"23:59:59 n1: ...\n":                                                                          false,
		"23:59:59 n1: updated  config=rendered-a-fedcba9876543210\n...\n":                             false,
		"...\nba9876543210 Succeeded: 3 nodes\n":                                                      false,
		"":                                                                                            false,
	} {
		assert.Equal(t, matches, outputMatches(shown, output), shown)
	}
}

// examplesOf returns the examples of a page that opts in, after those of the page that it continues.
func examplesOf(t *testing.T, page string) []example {
	text := readPage(t, page)
	directive := optIn.FindStringSubmatch(text)
	require.NotNil(t, directive, "%s does not opt in", page)

	var own []example
	for _, block := range consoleBlock.FindAllStringSubmatch(text, -1) {
		skipped, indent, body := block[1] != "", block[2], block[3]
		if skipped {
			continue
		}
		var lines []string
		for line := range strings.Lines(body) {
			lines = append(lines, strings.TrimPrefix(strings.TrimSuffix(line, "\n"), indent))
		}
		own = append(own, parseConsole(t, page, lines)...)
	}
	require.NotEmpty(t, own, "%s has no console block", page)

	if earlier := directive[1]; earlier != "" {
		return append(examplesOf(t, filepath.Join(filepath.Dir(page), earlier)), own...)
	}
	return own
}

// parseConsole splits the lines of a console block into commands and their output.
func parseConsole(t *testing.T, page string, lines []string) []example {
	var examples []example
	for len(lines) > 0 {
		require.True(t, strings.HasPrefix(lines[0], "$ "), "%s: a console block starts with a command, not %q", page, lines[0])
		length := 1
		for length < len(lines) && strings.HasSuffix(lines[length-1], `\`) {
			length++
		}
		if delimiter := hereDocument.FindStringSubmatch(lines[length-1]); delimiter != nil {
			length = slices.Index(lines, delimiter[1]) + 1
			require.Positive(t, length, "%s: the here-document of %q has no end", page, lines[0])
		}
		next := example{page: page, command: strings.TrimPrefix(strings.Join(lines[:length], "\n"), "$ ")}
		lines = lines[length:]
		for len(lines) > 0 && !strings.HasPrefix(lines[0], "$ ") {
			next.output += lines[0] + "\n"
			lines = lines[1:]
		}
		examples = append(examples, next)
	}
	return examples
}

// runExamples runs the commands in one shell, and returns the output of each.
func runExamples(t *testing.T, examples []example) []string {
	// endOfCommand keeps the exit status, for an example that goes on with "echo $?".
	script := fmt.Sprintf("trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\nendOfCommand() { printf %s; return $1; }\n", endOfOutput)
	for _, next := range examples {
		script += next.command + "\nendOfCommand $?\n"
	}
	programs := []string{"bash"}
	if strings.Contains(script, "curl ") {
		programs = append(programs, "curl")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testbed.Unavailable(t, "the examples need "+program)
		}
	}

	folders := []string{filepath.Dir(testbed.BuildSimmer(t)), os.Getenv("PATH")}
	if strings.Contains(script, "sops ") {
		folders = append([]string{testbed.NewSOPS(t).Dir()}, folders...)
	}

	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	address := unusedAddress(t)
	ctx, cancel := context.WithTimeout(t.Context(), pageTimeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", strings.ReplaceAll(script, exampleAddress, address))
	// Unlike the default SIGKILL, this lets the shell stop its jobs.
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	shell.WaitDelay = time.Minute
	shell.Dir = t.TempDir()
	shell.Env = []string{
		"PATH=" + strings.Join(folders, string(os.PathListSeparator)),
		"HOME=" + t.TempDir(),
		"TMPDIR=" + t.TempDir(),
		"TZ=UTC",
		"CHECKOUT=" + checkout,
		"GIT_AUTHOR_NAME=ops", "GIT_AUTHOR_EMAIL=ops@example.com",
		"GIT_COMMITTER_NAME=ops", "GIT_COMMITTER_EMAIL=ops@example.com",
	}
	// The shell's status is that of the last command, which may be meant to fail.
	printed, _ := shell.CombinedOutput()
	asShown := strings.NewReplacer(address, exampleAddress, shell.Dir, "/tmp/simmer")
	outputs := strings.Split(asShown.Replace(string(printed)), endOfOutput)
	require.Len(t, outputs, len(examples)+1, "the shell stopped early:\n%s", printed)
	return outputs[:len(examples)]
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// outputMatches reports whether what a page shows is a fair picture of what a command printed.
func outputMatches(shown, printed string) bool {
	pattern := ""
	for line := range strings.Lines(withoutWhatVaries(shown)) {
		start, isCut := strings.CutSuffix(line, "...\n")
		switch {
		case isCut && strings.TrimSpace(start) == "":
			pattern += `(.*\n)*`
		case isCut:
			pattern += regexp.QuoteMeta(strings.TrimRight(start, " ")) + `.*\n`
		default:
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile("^" + pattern + "$").MatchString(withoutWhatVaries(printed))
}

// withoutWhatVaries masks what differs from one run of a command to the next.
func withoutWhatVaries(output string) string {
	output = commitID.ReplaceAllString(output, "COMMIT")
	output = gitsShortID.ReplaceAllString(output, "${1}COMMIT")
	output = pointInTime.ReplaceAllString(output, "TIME")
	output = lengthOfTime.ReplaceAllString(output, "DURATION")
	output = columnGap.ReplaceAllString(output, "$1  ")
	output = endOfLine.ReplaceAllString(output, "")
	if output == "" {
		return ""
	}
	return strings.TrimRight(output, "\n") + "\n"
}
