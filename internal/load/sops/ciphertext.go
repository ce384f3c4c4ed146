package sops

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
)

const (
	ciphertextPrefix = "ENC[AES256_GCM,"
	// SOPS encrypts and hashes booleans as Python spells them.
	hashedTrue  = "True"
	hashedFalse = "False"
)

// ciphertext is ENC[AES256_GCM,data:BASE64,iv:BASE64,tag:BASE64,type:TYPE].
type ciphertext struct {
	data, iv, tag []byte
	kind          string
}

func parseCiphertext(text string) (ciphertext, error) {
	var c ciphertext
	malformed := errors.New("malformed ciphertext")
	rest, opens := strings.CutPrefix(text, ciphertextPrefix)
	rest, closes := strings.CutSuffix(rest, "]")
	fields := strings.SplitN(rest, ",", 4)
	if !opens || !closes || len(fields) != 4 {
		return c, malformed
	}
	for i, part := range []struct {
		label string
		bytes *[]byte
	}{{"data:", &c.data}, {"iv:", &c.iv}, {"tag:", &c.tag}} {
		encoded, isLabelled := strings.CutPrefix(fields[i], part.label)
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if !isLabelled || err != nil || len(decoded) == 0 {
			return c, malformed
		}
		*part.bytes = decoded
	}
	c.kind = strings.TrimPrefix(fields[3], "type:")
	if !slices.Contains([]string{"str", "bytes", "int", "float", "bool", "time"}, c.kind) {
		return c, malformed
	}
	return c, nil
}

// open decrypts with the file's data key. context is what the ciphertext was bound to.
func (c ciphertext) open(dataKey []byte, context string) ([]byte, error) {
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(c.iv))
	if err != nil {
		return nil, err
	}
	return gcm.Open(nil, c.iv, slices.Concat(c.data, c.tag), []byte(context))
}
