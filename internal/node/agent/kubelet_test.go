package agent

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestKubeletMustBeHeardFrom(t *testing.T) {
	earlier, later := time.Unix(1, 0), time.Unix(2, 0)
	first := heartbeat{lease: earlier, status: earlier, boot: "this", ready: true}
	for name, c := range map[string]struct {
		now  heartbeat
		want error
	}{
		"ready but silent":     {first, errSilent},
		"lease renewed":        {heartbeat{later, earlier, "this", true}, nil},
		"status renewed":       {heartbeat{earlier, later, "this", true}, nil},
		"clock set back":       {heartbeat{time.Unix(0, 0), earlier, "this", true}, nil},
		"not ready":            {heartbeat{later, later, "this", false}, errNotReady},
		"ready in an old boot": {heartbeat{later, earlier, "last", true}, errOtherBoot},
	} {
		assert.Equal(t, c.want, c.now.check(first, "this"), name)
	}
}
