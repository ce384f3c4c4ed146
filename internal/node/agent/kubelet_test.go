package agent

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestKubeletMustBeHeardFrom(t *testing.T) {
	earlier, later := time.Unix(1, 0), time.Unix(2, 0)
	first := pulse{lease: earlier, status: earlier, boot: "this", ready: true}
	for name, c := range map[string]struct {
		now  pulse
		want error
	}{
		"ready but silent":     {first, errSilent},
		"lease renewed":        {pulse{later, earlier, "this", true}, nil},
		"status renewed":       {pulse{earlier, later, "this", true}, nil},
		"clock set back":       {pulse{time.Unix(0, 0), earlier, "this", true}, nil},
		"not ready":            {pulse{later, later, "this", false}, errNotReady},
		"ready in an old boot": {pulse{later, earlier, "last", true}, errOtherBoot},
	} {
		assert.Equal(t, c.want, c.now.doubt(first, "this"), name)
	}
}
