package diag_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/diag"
)

func TestList(t *testing.T) {
	var faults diag.List
	faults.Warnf(diag.Position{File: "a", Line: 10, Column: 2}, "%d%%", 5)
	faults.Warnf(diag.Position{File: "b"}, "file")
	faults.Warnf(diag.Position{File: "b"}, "file")
	assert.False(t, faults.HasErrors())

	faults.Errorf(diag.Position{File: "a", Line: 9}, "line")
	faults.Errorf(diag.Position{}, "nowhere")
	assert.True(t, faults.HasErrors())
	assert.Equal(t, []string{"a:9: line", "nowhere"}, faults.Of(diag.Error).Strings())
	assert.Equal(t, []string{"nowhere", "a:9: line", "a:10:2: 5%", "b: file"}, faults.Sorted().Strings())
	assert.Len(t, faults, 5, "the list itself stays as it was")
}
