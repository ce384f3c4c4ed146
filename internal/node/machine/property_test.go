package machine

import (
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/simmer-gitops/simmer/render"
)

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "") }

func drawPath(t *rapid.T, name string) []render.Entry {
	text, mode := pick(t, "", "a\n", "b\n", "a\nb\n", "os\n"), pick(t, nil, new(0o700), new(0o750))
	switch pick(t, "none", "file", "kept", "link", "hard", "directory", "parent") {
	case "file":
		return []render.Entry{fileWith(name, pick(t, 0o600, 0o644), data(text))}
	case "kept":
		if name != "/etc/os-link" {
			return []render.Entry{kept(name, mode, data(text))}
		}
	case "link":
		return []render.Entry{link(name, pick(t, "x", "/y"))}
	case "hard":
		return []render.Entry{hardLink(name, "/etc/shared")}
	case "directory":
		if len(name) > len("/etc/os-file") {
			return []render.Entry{directory(name, mode)}
		}
		return append(drawPath(t, name+"/child"), directory(name, mode))
	case "parent":
		if name == "/etc/new" || name == "/etc/os-dir" {
			return drawPath(t, name+"/made/child")
		}
	}
	return nil
}

func drawUnit(t *rapid.T, name string, contents ...string) []render.Entry {
	u := render.Unit{Name: name, Contents: pick(t, contents...), Enabled: pick(t, nil, new(true), new(false)), Mask: pick(t, nil, nil, new(true), new(false))}
	if dropin := pick(t, "", "[Install]\nWantedBy=\nWantedBy=c.target", "[Unit]"); dropin != "" {
		u.Dropins = []render.Dropin{{Name: "d.conf", Contents: dropin}}
	}
	return pick(t, nil, []render.Entry{unit(u)})
}

func drawConfig(t *rapid.T) *render.Config {
	installs := []string{"", service("WantedBy=a.target"), service("WantedBy=b.target\nAlias=alias.service"), service("Also=vendor.service")}
	keys := pick(t, nil, []string{"k1"}, []string{"k1", "k2"})
	return config(slices.Concat(
		drawPath(t, "/etc/new"), drawPath(t, "/etc/os-file"), drawPath(t, "/etc/os-link"), drawPath(t, "/etc/os-dir"),
		[]render.Entry{fileWith("/etc/shared", pick(t, 0o600, 0o644), data(pick(t, "a\n", "b\n")))},
		drawUnit(t, "own.service", installs...), drawUnit(t, "vendor.service", installs[:2]...),
		drawUnit(t, "each@.service", service("WantedBy=a.target"), service("WantedBy=b.target")),
		pick(t, nil, []render.Entry{enabled("each@one.service", "")}),
		pick(t, nil, []render.Entry{user(render.User{Name: "core", SSHKeys: keys})}),
	)...)
}

func stockBox(t tester) *box {
	b := newBox(t)
	b.put("/etc/os-file", "os\n", 0o640)
	b.symlink("/etc/os-link", "os-file")
	b.mkdir("/etc/os-dir", "/home/core")
	b.put("/usr/lib/systemd/system/vendor.service", service("WantedBy=multi-user.target"), 0o644)
	b.symlink("/etc/systemd/system/multi-user.target.wants/vendor.service", "/usr/lib/systemd/system/vendor.service")
	b.apply(config())
	return b
}

func TestHistoryLeavesNoTrace(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "50"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		configs := rapid.SliceOfN(rapid.Custom(drawConfig), 2, 4).Draw(t, "configs")
		through, direct := stockBox(t), stockBox(t)
		stock := through.files()
		for _, c := range configs {
			through.apply(c)
		}
		direct.apply(configs[len(configs)-1])
		require.Equal(t, direct.files(), through.files())

		through.apply(config())
		require.Equal(t, stock, through.files())
		require.Empty(t, through.archived()["/etc/os-file"])
	})
}
