package render

import (
	"bytes"
	"errors"
	"regexp"
)

var errSOPS = errors.New("SOPS has encrypted it, so nodes would get the ciphertext; " +
	"list it in a Pool's secretFiles and use its keys as placeholders or, if nodes decrypt it themselves, inline it")

// sopsMAC is the checksum that SOPS adds to YAML, JSON, INI and dotenv files. It stores a binary file as JSON.
const sopsMAC = `(?m)(?:^[ \t]*(?:sops_)?mac|[\s{,]"mac")[ \t]*[:=][ \t]*["']?ENC\[AES256_GCM,data:`

func checkNotEncrypted(data []byte) error {
	mayBeEncrypted := bytes.Contains(data, []byte("ENC[AES256_GCM,")) && bytes.Contains(data, []byte("sops"))
	// Few files get this far, so the pattern is not worth memory in every agent.
	if mayBeEncrypted && regexp.MustCompile(sopsMAC).Match(data) {
		return errSOPS
	}
	return nil
}
