package yamldoc

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
)

// Objects returns documents with each Kubernetes List replaced by its items.
func Objects(documents []Document) []Document {
	var objects []Document
	for _, document := range documents {
		if !strings.HasSuffix(document.Get("kind").Text(), "List") {
			objects = append(objects, document)
			continue
		}
		for _, item := range document.Get("items").Items() {
			objects = append(objects, Document{item, document.Faults})
		}
	}
	return objects
}

// Group is the API group of a Kubernetes object.
func (d Document) Group() string {
	group, _, _ := strings.Cut(d.Get("apiVersion").Text(), "/")
	return group
}

// Is reports whether the document is a Kubernetes object of that group and kind.
func (d Document) Is(group, kind string) bool {
	return d.Group() == group && d.Get("kind").Text() == kind
}

// Check returns what keeps an object from being read as that API version.
func (d Document) Check(apiVersion string) diag.List {
	faults := slices.Concat(d.Faults, d.CheckNotEncrypted())
	if version := d.Get("apiVersion"); version.Text() != apiVersion {
		faults.Errorf(version.Position(), "unknown apiVersion %q; use %s", version.Text(), apiVersion)
	}
	return faults
}

// CheckNotEncrypted refuses a document that SOPS has encrypted.
func (d Document) CheckNotEncrypted() (faults diag.List) {
	at := d.Position()
	if field, found := d.Field("sops"); found && field.Value.IsMapping() {
		at = field.Key.Position()
	} else if !strings.HasPrefix(d.Get("variant").Text(), "ENC[") {
		return nil
	}
	faults.Errorf(at, "this file is encrypted with SOPS, which Simmer decrypts only for a Pool's secretFiles; "+
		"commit it in the clear with ${name} for each secret, and move the values to such a file")
	return faults
}
