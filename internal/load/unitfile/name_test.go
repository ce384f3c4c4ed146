package unitfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFromQuadlet(t *testing.T) {
	for file, want := range map[string]Name{
		"web.container": "web.service", "sub/app.kube": "app.service", "data.volume": "data-volume.service",
		"web@.container": "web@.service", "data@.volume": "data-volume@.service", "web.container.d/10.conf": "",
	} {
		assert.Equal(t, want, FromQuadlet(file, "[Unit]\nServiceName=no"), file)
	}
	assert.Equal(t, Name("site.service"), FromQuadlet("web.pod", "[Pod]\nServiceName=site"))
}

func TestValid(t *testing.T) {
	for name, want := range map[Name]bool{
		"a.service": true, `var-a\x2db.mount`: true, "a@.timer": true, "a@b:c@d.socket": true,
		"a": false, ".service": false, "@a.service": false, "a/b.service": false, "%H.target": false, "a.service\n": false,
	} {
		assert.Equal(t, want, name.Valid(), name)
	}
}
