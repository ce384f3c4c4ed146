package render

import (
	"bytes"
	"errors"
	"regexp"
)

var errSOPS = errors.New("SOPS has encrypted it, and Simmer decrypts nothing, so nodes would get the ciphertext; " +
	"write its text inline with placeholders for a Pool's secrets or, if nodes decrypt it themselves, inline it as it is")

// sopsMAC is the checksum that SOPS adds to YAML, JSON, INI and dotenv files. It stores a binary file as JSON.
var sopsMAC = regexp.MustCompile(`(?m)(?:^[ \t]*(?:sops_)?mac|[\s{,]"mac")[ \t]*[:=][ \t]*["']?ENC\[AES256_GCM,data:`)

func checkNotEncrypted(data []byte) error {
	if bytes.Contains(data, []byte("ENC[AES256_GCM,")) && bytes.Contains(data, []byte("sops")) && sopsMAC.Match(data) {
		return errSOPS
	}
	return nil
}
