package sops

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
)

const dataKeySize = 32

// ErrNoKey means that a file is encrypted to none of the keys.
var ErrNoKey = errors.New("it is not encrypted to any of the age keys")

// Decrypt returns the plain text of each of the Values, once it has verified the file's MAC.
// Any error but ErrNoKey is a fault of the file.
func (f *File) Decrypt(keys Keys) ([][]byte, error) {
	dataKey, err := f.dataKey(keys)
	if err != nil {
		return nil, err
	}
	mac := sha512.New()
	if f.metadata.MACOnlyEncrypted {
		// SOPS starts with this, so that a file's MAC does not hold with the option switched.
		seed := sha256.Sum256([]byte("sops"))
		mac.Write(seed[:])
	}
	plain := make([][]byte, len(f.Values))
	for i, value := range f.Values {
		var hashed []byte
		plain[i], hashed, err = value.decrypt(dataKey)
		if err != nil {
			return nil, damaged(fmt.Sprintf("the value on line %d does not decrypt", value.Position.Line))
		}
		if !value.Clear || !f.metadata.MACOnlyEncrypted {
			mac.Write(hashed)
		}
		if f.isDotenv {
			// SOPS takes the CR of a line end for part of the value.
			plain[i] = bytes.TrimSuffix(plain[i], []byte("\r"))
		}
	}
	if !f.hasMAC(dataKey, mac.Sum(nil)) {
		return nil, damaged("this file's MAC is wrong")
	}
	return plain, nil
}

func (f *File) dataKey(keys Keys) ([]byte, error) {
	err := f.noKey(keys)
	for _, wrapped := range f.metadata.Age {
		identity := keys.byRecipient[wrapped.Recipient]
		if identity == nil {
			continue
		}
		if dataKey := unwrap(wrapped.Armored, identity); len(dataKey) == dataKeySize {
			return dataKey, nil
		}
		err = damaged("this file's data key does not decrypt")
	}
	return nil, err
}

// unwrap returns nil if it fails.
func unwrap(armored string, identity age.Identity) []byte {
	reader, err := age.Decrypt(armor.NewReader(strings.NewReader(armored)), identity)
	if err != nil {
		return nil
	}
	dataKey, err := io.ReadAll(io.LimitReader(reader, dataKeySize+1))
	if err != nil {
		return nil
	}
	return dataKey
}

// decrypt gives the value as a secret has it, and as the MAC counts it.
func (v Value) decrypt(dataKey []byte) (plain, hashed []byte, err error) {
	if v.Clear || v.Stored == "" {
		return []byte(v.Stored), []byte(v.hashed), nil
	}
	sealed, err := parseCiphertext(v.Stored)
	if err != nil {
		return nil, nil, err
	}
	context := strings.Join(v.keys, ":") + ":"
	hashed, err = sealed.open(dataKey, context)
	if err != nil && v.afterMark {
		hashed, err = sealed.open(dataKey, byteOrderMark+context)
	}
	switch {
	case err != nil || sealed.kind != "bool":
		return hashed, hashed, err
	case string(hashed) != hashedTrue && string(hashed) != hashedFalse:
		// Nothing authenticates the type.
		return nil, nil, errors.New("not a boolean")
	}
	return bytes.ToLower(hashed), hashed, nil
}

// hasMAC compares a hash of the values with the one that is stored, which is bound to the time of the last change.
func (f *File) hasMAC(dataKey, sum []byte) bool {
	// Parse has checked both.
	sealed, _ := parseCiphertext(f.metadata.MAC)
	modified, _ := time.Parse(time.RFC3339, f.metadata.LastModified)
	stored, err := sealed.open(dataKey, modified.Format(time.RFC3339))
	return err == nil && subtle.ConstantTimeCompare(stored, fmt.Appendf(nil, "%X", sum)) == 1
}
