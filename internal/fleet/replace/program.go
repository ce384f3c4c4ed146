package replace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/simmer-gitops/simmer/internal/text/inert"
)

// Program is the Provider that runs a program of the user's. A binary that uses it calls LaunchIfAsked first in main.
type Program struct {
	Path string
	// Timeout is for each call.
	Timeout time.Duration
}

// Create runs `PROGRAM create POOL`, whose last line of output is the node's name.
func (p Program) Create(ctx context.Context, order Order) (string, error) {
	variables := []string{"SIMMER_REQUEST_ID=" + order.RequestID, "SIMMER_NODE_NAME=" + order.SuggestedName}
	name, err := p.run(ctx, "create", order.Pool, order.Ignition, variables...)
	if err == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", programError{
			message: "the provider's create must print the node's name as its last line, and printed ",
			output:  strconv.Quote(quotable(name, order.Ignition)),
		}
	}
	return name, err
}

// Delete runs `PROGRAM delete NODE`.
func (p Program) Delete(ctx context.Context, pool, node string) error {
	_, err := p.run(ctx, "delete", node, nil, "SIMMER_NODE_POOL="+pool)
	return err
}

// run returns the last line of the program's output.
func (p Program) run(ctx context.Context, verb, subject string, input []byte, variables ...string) (string, error) {
	tooSlow := fmt.Errorf("did not finish within --provider-timeout (%s)", p.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, p.Timeout, tooSlow)
	defer cancel()
	stdout := lastLine{counts: unicode.IsGraphic}
	// A tool's error can end in a line that has only a brace or a frame.
	stderr := lastLine{counts: unicode.IsLetter}
	command := exec.CommandContext(ctx, p.Path, verb, subject)
	command.Env = append(os.Environ(), variables...)
	command.Stdout = &stdout
	command.Stderr = &stderr
	// Output that is unread after the delay is lost, so that has to outlast a stall of this process.
	command.WaitDelay = 10 * time.Second
	err := runWithInput(command, input)
	// A program may well leave a child, such as a virtual machine, that holds its output open.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return stdout.String(), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	err = fmt.Errorf("the provider's `%s %s` failed: %w", verb, subject, err)
	if said := quotable(stderr.String(), input); said != "" {
		return "", programError{message: err.Error() + ": ", output: said}
	}
	return "", err
}

// programError keeps the program's output apart from Simmer's own message, as only the output can repeat a config.
type programError struct{ message, output string }

func (e programError) Error() string { return e.message + e.output }

// runWithInput writes the input down before the program starts. Through a pipe, this process's death
// would look to the reader like the end of the config, and a machine would be made from a part of it.
func runWithInput(command *exec.Cmd, input []byte) error {
	file, discard, err := scratchFile()
	if err == nil {
		defer discard()
		_, err = file.WriteAt(input, 0)
	}
	if err != nil {
		return fmt.Errorf("preparing its input: %w", err)
	}
	command.Stdin = file
	return runTethered(command)
}

// embedded matches what may be a part of the Ignition config,
// which holds secrets in encodings that redaction cannot see through.
var embedded = regexp.MustCompile(`\{\s*\\*"(ignition|storage|passwd|systemd)\\*".*|` +
	`"(contents|source|passwordHash|value)":.*|data:\S*,\S*|[A-Za-z0-9+/=%]{60,}`)

// quotable makes a line of the program's fit for a note.
func quotable(line string, config []byte) string {
	const longest = 300
	// The config may have been printed with other spacing, or in another order.
	squeezed := func(text string) string { return strings.Trim(strings.Join(strings.Fields(text), ""), ",") }
	if line != "" && strings.Contains(squeezed(string(config)), squeezed(line)) {
		return "(data)"
	}
	line = embedded.ReplaceAllLiteralString(line, "(data)")
	if len(line) > longest {
		// The word that is cut could be a secret, which would no longer be recognised.
		line = line[:strings.LastIndexByte(line[:longest], ' ')+1] + "..."
	}
	return inert.Line(line)
}

// lastLine keeps the start of the last line that has a character which counts.
type lastLine struct {
	counts        func(rune) bool
	last, current []byte
}

func (l *lastLine) Write(p []byte) (int, error) {
	const longest = 4096
	for part := range bytes.Lines(p) {
		l.current = append(l.current, part[:min(len(part), longest-len(l.current))]...)
		if part[len(part)-1] == '\n' {
			l.last = []byte(l.String())
			l.current = l.current[:0]
		}
	}
	return len(p), nil
}

func (l *lastLine) String() string {
	if line := bytes.TrimSpace(l.current); bytes.ContainsFunc(line, l.counts) {
		return string(line)
	}
	return string(l.last)
}
