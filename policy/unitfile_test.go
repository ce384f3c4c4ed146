package policy_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/render"
)

func TestAQuadletsServiceIsReadAsSystemdReadsAUnit(t *testing.T) {
	for name, test := range map[string]struct{ contents, service string }{
		"no name":              {"[Container]\nImage=a\n", "web"},
		"a name":               {"[Container]\n  ServiceName = site \n", "site"},
		"podman adds .service": {"[Container]\nServiceName=site.service\n", "site.service"},
		"the last one wins":    {"[Container]\nServiceName=old\nServiceName=new\n", "new"},
		"an empty last one":    {"[Container]\nServiceName=old\nServiceName=\n", "web"},
		"another section":      {"[Service]\nServiceName=other\n[Container]\nImage=a\n", "web"},
		"a section reopened":   {"[Container]\n[Unit]\nServiceName=other\n[Container]\nServiceName=site\n", "site"},
		"comments":             {"[Container]\n#ServiceName=a\n; ServiceName=b\n", "web"},
		"a continued value":    {"[Container]\nExec=env \\\nServiceName=argument\n", "web"},
		"a continued name":     {"[Container]\nServiceName=\\\n# why\n  site\n", "site"},
		"as Windows saves it":  {"\ufeff[Container]\r\nServiceName=site\r\n", "site"},
		"not a unit's name":    {"[Container]\nServiceName=two words\n", "web"},
		"the node's name":      {"[Container]\nServiceName=site-${node.name}\n", "site-${node.name}"},
	} {
		p := onlyPool(t, files{
			"a.bu":   fcos + fileAt("/etc/containers/systemd/web.container", strconv.QuoteToASCII(test.contents)),
			"r.yaml": rules("r", "{units: [{name: web.container, actions: [{type: Restart}]}]}"),
		})
		want := []string{"DaemonReload", "Restart " + test.service + ".service"}
		assert.Equal(t, want, outcome(p.Decide(render.Diff(nil, p.Config))), name)
	}
}
