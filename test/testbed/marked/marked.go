// Package marked generates configs whose contents hold markers, and finds those in what Simmer publishes.
package marked

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// spellings are lines that hold a credential at §. Few of them can be told by their shape.
var spellings = []string{
	"§",
	"requirepass §",
	"APP_KEY=§",
	"password: |\n  §",
	"<password>§</password>",
	"url = https://hooks.example/services/T1/§",
	"podman login -p § registry.example",
	`{"dsn": "app:§/tcp(db)/app"}`,
	"§: on",
	"# was §",
	"user,§",
	"key = ${§}",
	"- §",
	"[§]",
	"*§",
	"naïve §",
}

var argumentSpellings = []string{
	"netroot=iscsi:user:§@10.0.0.1::::iqn.2026-01.example:disk",
	"§",
	"§=1",
	"rd.luks.key=§",
	"ip=a,§",
}

// Generator is not safe for concurrent use.
type Generator struct {
	random  *rand.Rand
	markers []string
}

// New returns a generator that gives the same configs for the same seed.
func New(seed uint64) *Generator { return &Generator{random: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// Marker returns a new word.
func (g *Generator) Marker() string {
	alphabet := pick(g, "bcdfghjkmnpqrstvwxz", "BCDFGHJKMNPQRSTVWXZ", "bcdfghjkBCDFGHJK23456789")
	word := []byte{'q'}
	for range 11 {
		word = append(word, pick(g, []byte(alphabet)...))
	}
	g.markers = append(g.markers, string(word))
	return string(word)
}

// Find returns the markers that a text holds, in any case, and also inside base64.
func (g *Generator) Find(text string) []string {
	lower := strings.ToLower(text)
	return slices.DeleteFunc(slices.Clone(g.markers), func(marker string) bool {
		// Whatever its offset in the encoded bytes, one of these parts starts a group of three.
		for offset := range 3 {
			if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker[offset:offset+9]))) {
				return false
			}
		}
		return !strings.Contains(lower, strings.ToLower(marker))
	})
}

func (g *Generator) spell(spelling string) string {
	return strings.Replace(spelling, "§", g.Marker(), 1)
}

// Text returns the contents of a file.
func (g *Generator) Text() string {
	var text strings.Builder
	for range 1 + g.random.IntN(4) {
		text.WriteString(g.spell(pick(g, spellings...)) + "\n")
	}
	return text.String()
}

// Argument returns a kernel argument.
func (g *Generator) Argument() string { return g.spell(pick(g, argumentSpellings...)) }

func (g *Generator) service() string {
	line := pick(
		g,
		"ExecStartPre=/usr/bin/podman login -p §",
		"Environment=A=§",
		"# §",
		"X-§=1",
		"ExecStart=/usr/bin/app /etc/app.conf §",
	)
	return "[Service]\n" + g.spell(line) + "\n"
}

// scalar writes text in one of YAML's styles, as the value of a key that is indented by depth.
func (g *Generator) scalar(text string, depth int) string {
	if pick(g, true, false, false) {
		return strconv.Quote(text)
	}
	indent := "\n" + strings.Repeat(" ", depth+2)
	return "|" + indent + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", indent)
}

func (g *Generator) resource(text string) string {
	return pick(g,
		"inline: "+g.scalar(text, 6),
		"inline: "+g.scalar(text, 6),
		"source: data:;base64,"+base64.StdEncoding.EncodeToString([]byte(text)),
		"source: data:,"+strings.ReplaceAll(url.QueryEscape(text), "+", "%20"))
}

// entries returns files and units that every variant takes.
// Each call gives /etc/app.conf new contents, and has some of the rest.
func (g *Generator) entries(moreStorage string) string {
	config := "storage:\n  files:\n  - path: /etc/app.conf\n    contents:\n      " + g.resource(g.Text()) + "\n"
	optional := []string{
		"/etc/motd",
		"/etc/redis/redis.conf",
		"/usr/local/bin/job.sh",
		"/etc/containers/registries.conf.d/a.conf",
	}
	for _, path := range optional {
		if pick(g, true, true, false) {
			mode := pick(g, "0644", "0755", "0600")
			config += fmt.Sprintf("  - path: %s\n    mode: %s\n    contents:\n      %s\n", path, mode, g.resource(g.Text()))
		}
	}
	config += "  - path: /etc/containers/systemd/web.container\n    contents:\n      " + g.resource(g.service()) + "\n"
	config += moreStorage
	unit := g.scalar(g.service()+"[Install]\nWantedBy=multi-user.target\n", 4)
	config += "systemd:\n  units:\n  - name: app.service\n    enabled: true\n    contents: " + unit + "\n"
	if pick(g, true, true, false) {
		config += "    dropins:\n    - name: more.conf\n      contents: " + g.scalar(g.service(), 6) + "\n"
	}
	const user = "passwd:\n  users:\n  - name: core\n    password_hash: %s\n    ssh_authorized_keys: [ssh-ed25519 %s]\n"
	return config + fmt.Sprintf(user, g.Marker(), g.Marker())
}

// Butane returns a Fedora CoreOS config.
// It reads the file local.txt, and downloads from the server at an http:// address.
func (g *Generator) Butane(server string) string {
	host := strings.TrimPrefix(server, "http://")
	download := fmt.Sprintf("http://user:%s@%s/%s?token=%s", g.Marker(), host, g.Marker(), g.Marker())
	storage := "  - path: /etc/local.conf\n    contents: {local: local.txt}\n" +
		"  - path: /etc/appended\n    append:\n    - " + g.resource(g.Text()) + "\n" +
		"  - path: /opt/download\n    contents:\n      source: " + download + "\n" +
		"      http_headers: [{name: X-Tenant, value: " + g.Marker() + "}]\n" +
		"  links:\n  - {path: /etc/link, target: /run/" + g.Marker() + "}\n"
	const section = "kernel_arguments:\n  should_exist: [%q, %q]\n  should_not_exist:\n  - %s\n"
	arguments := fmt.Sprintf(section, g.Argument(), g.Argument(), g.Argument())
	return "variant: fcos\nversion: 1.6.0\n" + g.entries(storage) + arguments
}

// OpenShift returns the Butane of a MachineConfig.
func (g *Generator) OpenShift(name, role string) string {
	header := fmt.Sprintf(`variant: openshift
version: 4.20.0
metadata:
  name: %s
  labels:
    machineconfiguration.openshift.io/role: %s
`, name, role)
	return header + g.entries("") + fmt.Sprintf("openshift:\n  kernel_arguments: [%q]\n", g.Argument())
}

// MachineConfig returns one as it is written by hand.
func (g *Generator) MachineConfig() string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: by-hand, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  kernelArguments:
  - %s
  config:
    ignition: {version: 3.4.0}
    storage:
      files:
      - {path: /etc/a, contents: {source: "data:text/plain;charset=utf-8,%s"}}
    systemd:
      units:
      - name: a.service
        contents: %s
`, g.Argument(), g.Marker(), g.scalar(g.service()+g.spell("§: a=b\n"), 8))
}

// Break makes one slip of the hand on a line that holds a marker. The config may still be valid.
func (g *Generator) Break(config string) string {
	lines := strings.Split(config, "\n")
	i := g.random.IntN(len(lines))
	for len(g.Find(lines[i])) == 0 {
		i = g.random.IntN(len(lines))
	}
	line, marker := lines[i], g.Find(lines[i])[0]
	text := strings.TrimLeft(line, " ")
	sign := pick(g, `"`, "'", ",", ", ", ": ", "%", "*", "&", "!", "!!", "!!int ",
		"{", "[", "}", "]", `\`, "\t", "\n", "\x01", ";", "{{ ", "${")
	switch g.random.IntN(6) {
	case 0:
		lines[i] = strings.Repeat(" ", g.random.IntN(10)) + text
	case 1:
		outdented := strings.Repeat(" ", 2*g.random.IntN(4)) + text
		lines[i] = outdented + "\n" + outdented
	case 2:
		lines[i] = strings.ReplaceAll(line, `"`, "")
	case 3:
		lines[i-1] = strings.TrimSuffix(lines[i-1], "|")
	case 4:
		lines[i] = strings.Replace(line, marker, sign+marker, 1)
	default:
		lines[i] = strings.Replace(line, marker, marker+sign, 1)
	}
	return strings.Join(lines, "\n")
}
