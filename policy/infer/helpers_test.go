package infer_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/infer"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// config has entries by their names, in a short form.
//
// A key is a path, or a unit's name after "+" (enabled), "-" (disabled), "!" (masked) or nothing. A key such as
// "a.service/x.conf" is a drop-in, and one that ends in "/" a directory. A text that starts with "-> " is a link,
// and one that starts with "https:" a remote file. In a text, "|" ends a line, "¦" is a bar, and "{{1>>2}}" is what
// the old and the new config have there. A key that starts with "old " or "new " is only in that config.
type config map[string]string

// with returns the entries of both.
func (c config) with(more config) config {
	both := maps.Clone(c)
	maps.Copy(both, more)
	return both
}

const (
	boot     = "|[Install]|WantedBy=multi-user.target"
	daemon   = "[Service]|ExecStart=/usr/bin/sleep infinity"
	oneshot  = "[Service]|Type=oneshot|"
	remains  = oneshot + "RemainAfterExit=yes|"
	image    = "[Container]|Image=example.com/web:1|"
	quadlets = "/etc/containers/systemd/"
	rootless = "/home/core/.config/containers/systemd/"
)

func side(text, which string) string {
	for {
		end := strings.Index(text, "}}")
		start := strings.LastIndex(text[:max(end, 0)], "{{")
		if end < 0 || start < 0 {
			return strings.NewReplacer("|", "\n", "¦", "|").Replace(text)
		}
		old, next, _ := strings.Cut(text[start+2:end], ">>")
		text = text[:start] + map[string]string{"old": old, "new": next}[which] + text[end+2:]
	}
}

type object = map[string]any

func (c config) butane(which string) string {
	lists := map[string][]object{"files": {{"path": "/etc/motd", "contents": object{"inline": "hello"}}}}
	units := map[string]object{}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		name := strings.TrimPrefix(key, which+" ")
		text := side(c[key], which)
		target, isLink := strings.CutPrefix(text, "-> ")
		switch {
		case strings.HasPrefix(name, "old ") || strings.HasPrefix(name, "new "):
		case name[0] != '/':
			addUnit(units, name, text)
		case strings.HasSuffix(name, "/"):
			lists["directories"] = append(lists["directories"], object{"path": strings.TrimSuffix(name, "/")})
		case isLink:
			lists["links"] = append(lists["links"], object{"path": name, "target": target})
		case strings.HasPrefix(text, "https:"):
			lists["files"] = append(lists["files"], object{"path": name, "contents": object{"source": text}})
		default:
			lists["files"] = append(lists["files"], object{"path": name, "contents": object{"inline": text}})
		}
	}
	document := object{"variant": "fcos", "version": "1.6.0", "storage": lists}
	if len(units) > 0 {
		document["systemd"] = object{"units": slices.Collect(maps.Values(units))}
	}
	text, _ := json.Marshal(document)
	return string(text)
}

func addUnit(units map[string]object, key, text string) {
	name, dropin, isDropin := strings.Cut(strings.TrimLeft(key, "+-!"), "/")
	if units[name] == nil {
		units[name] = object{"name": name}
	}
	unit := units[name]
	switch key[0] {
	case '+', '-':
		unit["enabled"] = key[0] == '+'
	case '!':
		unit["mask"] = true
	}
	if isDropin {
		unit["dropins"] = []object{{"name": dropin, "contents": text}}
	} else if text != "" {
		unit["contents"] = text
	}
}

func (c config) render(t testing.TB, which string) *render.Config {
	t.Helper()
	repository, faults := policy.Load(t.Context(), testbed.Tree(map[string]string{"a.bu": c.butane(which)}), policy.Options{})
	require.Empty(t, faults.Of(diag.Error).Strings())
	return repository.Pools[0].Config
}

func inferAll(to *render.Config, changes []render.Change) infer.Result {
	var keys []render.Key
	for _, change := range changes {
		keys = append(keys, change.Key)
	}
	return infer.Analyze(osfiles.FedoraCoreOS, to, changes).Infer(keys...)
}

func (c config) infer(t testing.TB) infer.Result {
	t.Helper()
	to := c.render(t, "new")
	changes := render.Diff(c.render(t, "old"), to)
	require.NotEmpty(t, changes)
	return inferAll(to, changes)
}

func actionsOf(steps []disruption.Step) string {
	var actions []string
	for _, step := range steps {
		actions = append(actions, step.String())
	}
	return strings.Join(actions, ", ")
}

// example is a change, and the actions that it must get.
type example struct {
	name   string
	config config
	want   string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			result := e.config.infer(t)
			assert.Equal(t, e.want, actionsOf(result.Steps), "%+v", result.Findings)

			// What the plan says of the entries must add up to what it says of the whole.
			level := disruption.LevelNone
			var listed []disruption.Action
			for _, finding := range result.Findings {
				assert.NotEmpty(t, finding.Why)
				level = level.Max(finding.Level)
				listed = append(listed, finding.Actions...)
			}
			whole := disruption.LevelNone
			for _, step := range result.Steps {
				assert.NotEmpty(t, step.Why)
				assert.Contains(t, listed, step.Action)
				whole = whole.Max(step.Level())
			}
			assert.Equal(t, whole, level)
		})
	}
}
