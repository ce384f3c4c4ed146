package hostinstall

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	receiptFile    = settingsDir + "/installed.json"
	receiptVersion = 1
)

// receipt lists the copies that install has made. Any other credential may be the only one, and uninstall leaves it.
type receipt struct {
	FormatVersion int `json:"formatVersion"`
	// Copies has the SHA-256 of each by its path, to tell if somebody has put another file there since.
	Copies map[string]string `json:"copies"`
	// Replaced has the SHA-256 of the copy that each has replaced. That is still there if the install was cut short.
	Replaced map[string]string `json:"replaced,omitempty"`
	// Folders are those that were given copies. Each goes once it is empty.
	Folders []string `json:"folders,omitempty"`
}

func digest(c contents) string { return fmt.Sprintf("%x", sha256.Sum256(c.data)) }

func (h *Host) readReceipt() (receipt, error) {
	text, err := h.readText(receiptFile)
	var r receipt
	if err == nil && text != "" {
		r, err = format.DecodeJSON[receipt](receiptFile, []byte(text), receiptVersion)
	}
	if err != nil {
		return r, fmt.Errorf("%w; if you delete %s, uninstall leaves the credentials to you", err, receiptFile)
	}
	if r.Copies == nil {
		r.Copies = map[string]string{}
	}
	if r.Replaced == nil {
		r.Replaced = map[string]string{}
	}
	return r, nil
}

// lists reports whether a path still holds the copy that install has put there.
func (r receipt) lists(name string, found contents) bool {
	return found.kind == rootfs.File && (r.Copies[name] == digest(found) || r.Replaced[name] == digest(found))
}

// withReceipt puts the receipt before the copies that are about to be written, if any of them is new.
func (h *Host) withReceipt(copies []file) ([]file, error) {
	r, err := h.readReceipt()
	if err != nil {
		return nil, err
	}
	hasChanged := false
	for _, f := range copies {
		found, err := h.read(f.path)
		if err != nil {
			return nil, err
		}
		if f.kind == rootfs.File && !found.holdsSame(f.contents) {
			if r.lists(f.path, found) {
				r.Replaced[f.path] = digest(found)
			}
			r.Copies[f.path] = digest(f.contents)
			hasChanged = true
		}
		if f.kind == rootfs.Directory && !slices.Contains(r.Folders, f.path) {
			r.Folders = append(r.Folders, f.path)
			hasChanged = true
		}
	}
	if !hasChanged {
		return copies, nil
	}
	r.FormatVersion = receiptVersion
	data, err := json.MarshalIndent(r, "", "  ")
	return append([]file{{receiptFile, regularFile(0o600, append(data, '\n'))}}, copies...), err
}
