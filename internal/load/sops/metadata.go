package sops

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// metadata is what SOPS stores beside the values. It leaves out the recipients that are not age's.
type metadata struct {
	Age              []wrappedKey `yaml:"age"`
	KeyGroups        []struct{}   `yaml:"key_groups"`
	LastModified     string       `yaml:"lastmodified"`
	MAC              string       `yaml:"mac"`
	MACOnlyEncrypted bool         `yaml:"mac_only_encrypted"`

	// A file has at most one of these, which say what is encrypted.
	UnencryptedSuffix       string `yaml:"unencrypted_suffix"`
	EncryptedSuffix         string `yaml:"encrypted_suffix"`
	UnencryptedRegex        string `yaml:"unencrypted_regex"`
	EncryptedRegex          string `yaml:"encrypted_regex"`
	UnencryptedCommentRegex string `yaml:"unencrypted_comment_regex"`
	EncryptedCommentRegex   string `yaml:"encrypted_comment_regex"`
}

// wrappedKey is the file's data key, encrypted to one recipient.
type wrappedKey struct {
	Recipient string `yaml:"recipient"`
	Armored   string `yaml:"enc"`
}

// isNative reports whether the recipient is a key from age-keygen, and not that of SSH or of a plugin.
// In Bech32 the last 1 ends the prefix, and a plugin has its name there.
func (w wrappedKey) isNative() bool {
	prefix := w.Recipient[:strings.LastIndex(w.Recipient, "1")+1]
	return prefix == "age1" || prefix == "age1pq1"
}

func (m *metadata) check() error {
	const addKey = "add a key from age-keygen to .sops.yaml, and run `sops updatekeys`"
	_, errMAC := parseCiphertext(m.MAC)
	_, errTime := time.Parse(time.RFC3339, m.LastModified)
	switch {
	case errMAC != nil || errTime != nil:
		return damaged("SOPS's mac or lastmodified is missing or malformed")
	case len(m.KeyGroups) > 0:
		return errors.New("this file's key is split among key groups, which Simmer does not join; " +
			"put all recipients into one group in .sops.yaml, and run `sops updatekeys`")
	case len(m.Age) == 0:
		return errors.New("this file has no age recipient, and Simmer uses no PGP, KMS or Vault; " + addKey)
	case !slices.ContainsFunc(m.Age, wrappedKey.isNative):
		return errors.New("this file's age recipients are all SSH keys or plugins, which Simmer does not use; " + addKey)
	}
	return nil
}

// rule reports whether SOPS encrypts a value.
type rule func(*Value) bool

func (m *metadata) rule() (rule, error) {
	switch {
	case m.UnencryptedCommentRegex != "" || m.EncryptedCommentRegex != "":
		// The comments decide. It is enough to go by the value, since the MAC counts each one that is encrypted.
		return func(v *Value) bool { return strings.HasPrefix(v.Stored, ciphertextPrefix) }, nil
	case m.EncryptedSuffix != "":
		return func(v *Value) bool { return hasSuffix(v.keys, m.EncryptedSuffix) }, nil
	case m.EncryptedRegex == "" && m.UnencryptedRegex == "":
		return func(v *Value) bool { return !hasSuffix(v.keys, m.UnencryptedSuffix) }, nil
	}
	const longest = 1000
	text := cmp.Or(m.EncryptedRegex, m.UnencryptedRegex)
	if len(text) > longest {
		return nil, errors.New("the regex in this file's metadata passes the limit of 1000 characters; shorten it")
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, errors.New("the regex in this file's metadata is not valid; correct it, and encrypt the file anew")
	}
	encryptsMatches := m.EncryptedRegex != ""
	return func(v *Value) bool { return slices.ContainsFunc(v.keys, pattern.MatchString) == encryptsMatches }, nil
}

func hasSuffix(keys []string, suffix string) bool {
	return suffix != "" && slices.ContainsFunc(keys, func(key string) bool { return strings.HasSuffix(key, suffix) })
}
