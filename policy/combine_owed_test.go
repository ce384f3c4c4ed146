package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestOwedActionDoesNotUndoTheChange(t *testing.T) {
	other := disruption.ParseAction("Restart a.service (user core)")
	for planned, undoing := range map[string]string{"Stop a.service": "Restart a.service", "Start a.service": "Stop a.service"} {
		owed := []disruption.Action{disruption.ParseAction(undoing), other}
		assert.Equal(t, []disruption.Action{other}, stillOwed(owed, []disruption.Action{disruption.ParseAction(planned)}), planned)
	}
}
