package render

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// brokenOctal starts as an octal number does, and has an 8 or a 9. YAML reads it as a decimal.
var brokenOctal = regexp.MustCompile(`^0[0-9]*[89][0-9]*$`)

// checkButaneModes refuses the modes that lack their leading zero.
func (c *compilation) checkButaneModes(root yamldoc.Node) {
	for _, mode := range writtenModes(root) {
		if brokenOctal.MatchString(mode.Text()) {
			c.errorf(mode.Position(), "the mode %s is not octal, which has the digits 0 to 7", mode.Text())
		}
		if got, meant, isMistake := readDecimalMode(mode.Text()); isMistake {
			c.errorf(mode.Position(), "the mode %d is decimal, and gives %#o; write %#o, or %#[2]o if that is meant",
				got, got, meant)
		}
	}
}

// checkMachineConfigModes only warns: decimals are the rule there, and OpenShift takes them all.
func (c *compilation) checkMachineConfigModes(config yamldoc.Node) {
	for _, mode := range writtenModes(config) {
		if brokenOctal.MatchString(mode.Text()) {
			c.result.faults.Warnf(mode.Position(), "the mode %s is not octal, which has the digits 0 to 7", mode.Text())
		}
		c.warnOfDecimalMode(mode.Text(), mode.Position())
	}
}

// checkIgnitionModes reads the JSON again, as parsing has masked the special bits.
func (c *compilation) checkIgnitionModes(data []byte, at diag.Position) {
	var config struct {
		Storage struct{ Files, Directories []struct{ Mode int } }
	}
	if c.fail(at, json.Unmarshal(data, &config)) {
		return
	}
	for _, entry := range slices.Concat(config.Storage.Files, config.Storage.Directories) {
		c.warnOfDecimalMode(strconv.Itoa(entry.Mode), at)
	}
}

func (c *compilation) warnOfDecimalMode(text string, at diag.Position) {
	if got, meant, isMistake := readDecimalMode(text); isMistake {
		c.result.faults.Warnf(at, "the mode %d is decimal, and gives %#o; for %#o, write %[3]d", got, got, meant)
	}
}

// writtenModes lists the modes in Butane, or in a MachineConfig's Ignition config.
func writtenModes(config yamldoc.Node) []yamldoc.Node {
	storage := config.Get("storage")
	var modes []yamldoc.Node
	for _, entry := range slices.Concat(storage.Get("files").Items(), storage.Get("directories").Items()) {
		modes = append(modes, entry.Get("mode"))
	}
	for _, tree := range storage.Get("trees").Items() {
		modes = append(modes, tree.Get("file_mode"), tree.Get("dir_mode"))
	}
	return modes
}

var octalDigits = regexp.MustCompile(`^[1-7][0-7]{2,3}$`)

// readDecimalMode reads a mode as decimal and as octal. It counts as a mistake if only
// the octal reading makes sense: 700 is a mistake, and 420, which is 0644, is not.
func readDecimalMode(text string) (decimal, octal int64, isMistake bool) {
	if !octalDigits.MatchString(text) {
		return 0, 0, false
	}
	// The pattern has checked the digits.
	decimal, _ = strconv.ParseInt(text, 10, 64)
	octal, _ = strconv.ParseInt(text, 8, 64)
	return decimal, octal, ownerHasMost(octal) && !isUsualMode(decimal)
}

const (
	mayRead    = 4
	mayWrite   = 2
	mayExecute = 1
)

func rightsOf(mode int64) (owner, group, others int64) { return mode >> 6 & 7, mode >> 3 & 7, mode & 7 }

func ownerHasMost(mode int64) bool {
	owner, group, others := rightsOf(mode)
	return owner != 0 && (group|others)&^owner == 0
}

// isUsualMode is true if the owner can read, each class has no more rights than the one
// before it, and whoever can write can also read, and can execute if the owner can.
func isUsualMode(mode int64) bool {
	owner, group, others := rightsOf(mode)
	if mode > 0o7777 || owner&mayRead == 0 || group&^owner != 0 || others&^group != 0 {
		return false
	}
	needed := mayRead | owner&mayExecute
	return !slices.ContainsFunc([]int64{group, others}, func(rights int64) bool {
		return rights&mayWrite != 0 && rights&needed != needed
	})
}
