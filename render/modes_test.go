package render_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

// chmodModes are the modes that people give to chmod.
const chmodModes = "400 440 444 500 540 544 550 555 600 604 640 644 660 664 666 700 710 711 740 744 750 751 754 755 770 771 774 775 777 " +
	"1770 1777 2750 2755 2770 2775 4750 4755"

func inMachineConfig(storage string) files {
	return files{"a.yaml": machineConfig + "spec: {config: {ignition: {version: 3.2.0}, storage: " + storage + "}}"}
}

func TestAModeWithoutItsZeroIsAnErrorInButane(t *testing.T) {
	for mode := range strings.FieldsSeq(chmodModes) {
		for _, storage := range []string{
			"{files: [{path: /a, mode: %s}]}", "{directories: [{path: /a, mode: %s}]}",
			"{trees: [{local: d, file_mode: %s}]}", "{trees: [{local: d, dir_mode: %s}]}",
		} {
			f := files{"a.bu": fcos + "storage: " + fmt.Sprintf(storage, mode), "d/a": "a"}
			faults := renderPool(t, f, render.Pool{}).Faults
			require.Len(t, faults, 1, f["a.bu"])
			assert.Equal(t, diag.Error, faults[0].Severity)
			assert.Equal(t, "a.bu:3", faults[0].Position.FileLine())
			assert.Contains(t, faults[0].Message, "write 0"+mode)
		}
	}
	for text, message := range map[string]string{
		openShift + file("mode: 700"):                          "the mode 700 is decimal, and gives 01274; write 0700, or 01274 if that is meant",
		fcos + "storage:\n files:\n - path: /a\n   mode: ${m}": "write 0640",
		fcos + file("mode: 0648"):                              "not octal",
	} {
		faults := renderPool(t, files{"a.bu": text}, render.Pool{Vars: map[string]string{"m": "640"}}).Faults.Of(diag.Error)
		require.Len(t, faults, 1, text)
		assert.Contains(t, faults[0].Message, message)
	}
}

func TestAModeWithoutItsZeroIsAWarningWhereDecimalsAreTheRule(t *testing.T) {
	for _, f := range []files{
		inMachineConfig("{files: [{path: /a, mode: 440}]}"),
		inMachineConfig("{directories: [{path: /a, mode: 440}]}"),
		{"a.bu": fcos + merges("b.ign"), "b.ign": `{"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/a", "mode": 440}]}}`},
	} {
		rendered := renderPool(t, f, render.Pool{})
		assert.NotNil(t, rendered.Config)
		assert.Contains(t, strings.Join(rendered.Faults.Strings(), "\n"), "the mode 440 is decimal, and gives 0670; for 0440, write 288")
	}
}

func TestModesThatAreWrittenRightPass(t *testing.T) {
	for digits := range strings.FieldsSeq(chmodModes + " 0 111 200 620 733") {
		mode, err := strconv.ParseInt(digits, 8, 64)
		require.NoError(t, err)
		for _, written := range []string{"0" + digits, "0o" + digits, strconv.FormatInt(mode, 10)} {
			// 0620 is 400, which stands for 0400 far more often.
			if written == "400" {
				continue
			}
			config := mustRender(t, files{"a.bu": fcos + file("mode: "+written)})
			assert.EqualValues(t, mode, *config.Entries[0].File.Mode)
			faults := renderPool(t, inMachineConfig("{files: [{path: /a, mode: "+written+"}]}"), render.Pool{}).Faults
			assert.NotContains(t, strings.Join(faults.Strings(), "\n"), "is decimal", written)
		}
	}
}
