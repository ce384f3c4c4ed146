package sops

import (
	"fmt"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
)

const (
	// dotenvPrefix starts the keys into which SOPS flattens its metadata.
	dotenvPrefix = "sops_"
	// maxDotenvValues is the limit that a mapping has in YAML.
	maxDotenvValues = 1000
)

// readDotenv takes all that follows the first = as the value, as SOPS does: it knows no quotes.
func (p *parser) readDotenv(text []byte, hadMark bool) {
	p.file.isDotenv = true
	flat := map[string]string{}
	at := diag.Position{File: p.name}
	for line := range strings.SplitSeq(string(text), "\n") {
		at.Line++
		key, value, isSetting := strings.Cut(line, "=")
		value = strings.ReplaceAll(value, `\n`, "\n")
		setting, isMetadata := strings.CutPrefix(key, dotenvPrefix)
		switch {
		case line == "" || line[0] == '#':
		case !isSetting:
			p.faults.Errorf(at, "%v", damaged("this line is not KEY=VALUE"))
			return
		case isMetadata:
			flat[setting] = value
		case len(p.file.Values) == maxDotenvValues:
			p.faults.Errorf(at, "this file passes the limit of %d values; split it", maxDotenvValues)
			return
		default:
			p.file.Values = append(p.file.Values, Value{
				Name:      key,
				Position:  at,
				Stored:    value,
				keys:      []string{key},
				hashed:    value,
				afterMark: hadMark && at.Line == 1,
			})
		}
	}
	p.file.metadata = unflatten(flat)
}

func unflatten(flat map[string]string) metadata {
	m := metadata{
		LastModified:            flat["lastmodified"],
		MAC:                     flat["mac"],
		MACOnlyEncrypted:        flat["mac_only_encrypted"] == "true",
		UnencryptedSuffix:       flat["unencrypted_suffix"],
		EncryptedSuffix:         flat["encrypted_suffix"],
		UnencryptedRegex:        flat["unencrypted_regex"],
		EncryptedRegex:          flat["encrypted_regex"],
		UnencryptedCommentRegex: flat["unencrypted_comment_regex"],
		EncryptedCommentRegex:   flat["encrypted_comment_regex"],
	}
	for key := range flat {
		if strings.HasPrefix(key, "key_groups__") {
			m.KeyGroups = []struct{}{{}}
		}
	}
	for i := 0; ; i++ {
		item := fmt.Sprintf("age__list_%d__map_", i)
		if flat[item+"recipient"] == "" {
			return m
		}
		m.Age = append(m.Age, wrappedKey{Recipient: flat[item+"recipient"], Armored: flat[item+"enc"]})
	}
}
