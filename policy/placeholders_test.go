package policy_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/diag"
)

func TestAMergedIgnitionFileIsALocalFile(t *testing.T) {
	for _, entries := range []string{
		`"systemd": {"units": [{"name": "a.service", "contents": "[Service]\nUser=@"}]}`,
		`"storage": {"files": [{"path": "/etc/a", "contents": {"source": "data:,#"}}]}`,
	} {
		with := func(plain, encoded, templates string) files {
			return files{
				"a.bu":   fcos + "ignition: {config: {merge: [{local: x.ign}]}}\n",
				"x.ign":  `{"ignition": {"version": "3.4.0"}, ` + strings.NewReplacer("@", plain, "#", encoded).Replace(entries) + "}",
				"p.yaml": pool("p", "{configs: [a.bu], nodes: [n], nodeVars: {n: {token: abc}}"+templates+"}"),
			}
		}
		id := func(f files) string { return onlyPool(t, f).ConfigOf("n").ID }
		const plain, encoded = "${token}", "%24%7Btoken%7D"
		_, faults := load(t, with(plain, encoded, ""))
		assert.Contains(t, strings.Join(faults.Of(diag.Error).Strings(), "\n"), "x.ign:1: this local file holds ${token}")
		filled := id(with("abc", "abc", ""))
		assert.Equal(t, filled, id(with(plain, encoded, ", templates: [x.ign]")))
		assert.NotEqual(t, filled, id(with(plain, encoded, ", templates: []")))
	}
}

func TestANearMissInAUnitGetsAWarning(t *testing.T) {
	for line, meant := range map[string]string{
		"PublishPort=${addrss}:80":                              "address",
		"PublishPort=${prot}:80":                                "port",
		"HostName=${node_name}":                                 "node.name",
		"Environment=tokn=${tokn}":                              "token",
		"Exec=a ${PORT} ${HOME} ${i}":                           "",
		"Exec=a ${db_port} ${other}":                            "",
		"Environment=ports=1\nExec=${ports}":                    "",
		"Exec=sh -c 'for tokens in a; do echo ${tokens}; done'": "",
	} {
		text := "[Container]\nImage=a\n" + line + "\n"
		for _, contents := range []string{"inline: " + strconv.Quote(text), "local: t"} {
			_, faults := load(t, files{
				"a.bu": fcos + "storage: {files: [{path: /etc/containers/systemd/a.container, contents: {" + contents + "}}]}",
				"t":    text,
				"p.yaml": pool("p", "{configs: [a.bu], templates: [t], secrets: [token], "+
					"vars: {address: 1, port: 2, ip: 3, db_host: 4}}"),
			})
			warnings := strings.Join(faults.Strings(), "\n")
			if meant == "" {
				assert.NotContains(t, warnings, "not filled in", line)
			} else {
				assert.Contains(t, warnings, "as it stands; did you mean "+strconv.Quote(meant), line)
			}
		}
	}
}

func TestTheAdviceForAnUnknownNameOffersOnlyANearOne(t *testing.T) {
	const add = "add it to the vars, nodeVars, secrets or secretFiles of the Pool p"
	for name, want := range map[string]string{"addrss": `stands; did you mean "address"? If not, ` + add, "other": "stands; " + add} {
		_, faults := load(t, files{
			"a.bu":   fcos + fileAt("/etc/a", `"${`+name+`} ${address}"`),
			"p.yaml": pool("p", "{configs: [a.bu], vars: {address: 1}}"),
		})
		if assert.Len(t, faults, 1) {
			assert.True(t, strings.HasSuffix(faults[0].Message, want), faults[0].Message)
		}
	}
}
