// Package format reads the versioned documents that Simmer stores. One that a
// newer Simmer wrote is refused, so that it is neither misread nor overwritten.
package format

import (
	"encoding/json"
	"errors"
	"fmt"
)

// NewerError means that a later Simmer wrote a document.
type NewerError struct {
	// What names the document, as the subject of a sentence.
	What    string
	Version int
}

func (e NewerError) Error() string {
	return fmt.Sprintf("%s has format version %d, which a newer Simmer wrote; upgrade this one", e.What, e.Version)
}

// IsNewer reports whether err holds a NewerError.
func IsNewer(err error) bool {
	_, newer := errors.AsType[NewerError](err)
	return newer
}

// Check returns a NewerError if the version that was found is above the known one.
func Check(what string, found, known int) error {
	if found > known {
		return NewerError{What: what, Version: found}
	}
	return nil
}

// DecodeJSON reads a document whose version is in its field formatVersion or version.
// The version is checked first, since a newer document may have another shape.
func DecodeJSON[T any](what string, data []byte, known int) (T, error) {
	var document T
	var header struct {
		FormatVersion int `json:"formatVersion"`
		Version       int `json:"version"`
	}
	_ = json.Unmarshal(data, &header) // Decoding the document reports what is wrong with it.
	if err := Check(what, max(header.FormatVersion, header.Version), known); err != nil {
		return document, err
	}
	if err := json.Unmarshal(data, &document); err != nil {
		var empty T
		return empty, err
	}
	return document, nil
}
