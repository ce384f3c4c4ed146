package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/internal/yamldoc"
)

const (
	approvalVersion = "1"
	// firstSeen stands in an approval's file for nodes that are on no config yet.
	firstSeen = "first-seen"
)

// Urgency is the longest that an approval lifts windows and blackouts.
const Urgency = 24 * time.Hour

// Approval lets the nodes of a pool go from some configs to one other, at a level or below.
type Approval struct {
	// From holds config IDs, and "" for first-seen nodes.
	From  []string
	To    string
	Level Level
	// Until, if set, also lifts windows and blackouts up to that time, for Reason.
	Until  time.Time
	Reason string
}

// ApprovalFile is where the approval of a pool is kept, from the top of the config tree.
func ApprovalFile(pool string) string { return ".simmer/approvals/" + pool + ".yaml" }

// YAML gives the contents of the approval's file.
func (a Approval) YAML() []byte {
	document := struct {
		From   []string  `yaml:"from"`
		To     string    `yaml:"to"`
		Level  Level     `yaml:"level"`
		Until  time.Time `yaml:"until,omitempty"`
		Reason string    `yaml:"reason,omitempty"`
	}{slices.Clone(a.From), a.To, a.Level, a.Until.UTC().Truncate(time.Second), a.Reason}
	if i := slices.Index(document.From, ""); i >= 0 {
		document.From[i] = firstSeen
	}
	out := bytes.NewBufferString("# Written by `simmer approve`. It covers this one transition, and no later edit.\nformatVersion: " + approvalVersion + "\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	_ = encoder.Encode(document) // It holds nothing that YAML cannot.
	return out.Bytes()
}

// readApproval returns the zero Approval, which covers nothing, if the pool has none.
func readApproval(fsys fs.FS, pool string) (approval Approval, faults diag.List) {
	file := ApprovalFile(pool)
	at := diag.Position{File: file, Line: 1}
	data, err := tree.Read(fsys, file, yamldoc.MaxFileSize)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			faults.Errorf(at, "%v", err)
		}
		return approval, faults
	}
	documents, faults := yamldoc.Parse(file, yamldoc.Normalize(data))
	if len(documents) == 0 {
		return approval, faults
	}
	document := documents[0]
	if version := document.Get("formatVersion").Text(); version != approvalVersion || len(documents) > 1 {
		faults.Errorf(at, "an approval is one document with formatVersion %s; run `simmer approve` again, or upgrade this Simmer if a newer one wrote it", approvalVersion)
		return approval, faults
	}
	var stored struct {
		FormatVersion string    `yaml:"formatVersion"`
		From          []string  `yaml:"from"`
		To            string    `yaml:"to"`
		Level         threshold `yaml:"level"`
		Until         moment    `yaml:"until"`
		Reason        string    `yaml:"reason"`
	}
	faults = slices.Concat(faults, document.Faults, yamldoc.Decode(document.Node, &stored))
	if !stored.Until.value.IsZero() && stored.Reason == "" {
		faults.Errorf(at, "an approval that lifts windows and blackouts needs a reason; run `simmer approve --now --reason TEXT`")
	}
	if i := slices.Index(stored.From, firstSeen); i >= 0 {
		stored.From[i] = ""
	}
	return Approval{stored.From, stored.To, stored.Level.or(LevelUnchanged), stored.Until.value, stored.Reason}, faults
}
