package sources

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const (
	pgpKeyStart       = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpKeyEnd         = "-----END PGP PUBLIC KEY BLOCK-----"
	pgpSignatureStart = "-----BEGIN PGP SIGNATURE-----"
	sshSignatureStart = "-----BEGIN SSH SIGNATURE-----"
	gitNamespace      = "git"
)

// signers are the keys that may sign a commit.
type signers struct {
	pgp openpgp.EntityList
	ssh []sshSigner
}

type sshSigner struct {
	key           ssh.PublicKey
	notForGit     bool
	after, before time.Time
}

// parseSigners reads armored PGP blocks and SSH lines in any order. An error
// starts with the line's number and quotes nothing, as it may be a private key.
func parseSigners(text string) (signers, error) {
	var found signers
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		switch line, number := strings.TrimSpace(lines[i]), i+1; {
		case line == "" || line[0] == '#':
		case line == pgpKeyStart:
			var block strings.Builder
			for ; i < len(lines) && strings.TrimSpace(lines[i]) != pgpKeyEnd; i++ {
				block.WriteString(strings.TrimSpace(lines[i]) + "\n")
			}
			keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(block.String() + pgpKeyEnd))
			if err != nil || i == len(lines) || strings.Count(block.String(), pgpKeyStart) > 1 {
				return found, fmt.Errorf("%d: this PGP key is damaged or of an unsupported kind: write it again with `gpg --armor --export`", number)
			}
			found.pgp = append(found.pgp, keys...)
		default:
			signer, err := parseSSHSigner(line)
			if err != nil {
				return found, fmt.Errorf("%d: %w", number, err)
			}
			found.ssh = append(found.ssh, signer)
		}
	}
	if len(found.pgp)+len(found.ssh) == 0 {
		return found, errors.New("1: there is no key in the file")
	}
	return found, nil
}

// parseSSHSigner reads a line of allowed_signers, which is one of
// authorized_keys with principals in front.
func parseSSHSigner(line string) (sshSigner, error) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	hasPrincipals := err != nil
	if hasPrincipals {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(withoutFirstField(line)))
	}
	// A marker of known_hosts, such as @revoked, must not pass for a principal.
	if err != nil || line[0] == '@' {
		return sshSigner{}, errors.New("this is no armored PGP public key, and no line of allowed_signers or authorized_keys")
	}
	signer := sshSigner{key: key}
	// Principals that stand alone look like options, and are passed over like those of authorized_keys.
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		switch value = strings.Trim(value, `"`); strings.ToLower(name) {
		case "cert-authority":
			err = errors.New("cert-authority is not supported: list the signers' own keys")
		case "namespaces":
			signer.notForGit = !matchesPatternList(value, gitNamespace)
		case "valid-after":
			signer.after, err = parseSSHTime(value)
		case "valid-before":
			signer.before, err = parseSSHTime(value)
		default:
			if hasPrincipals {
				err = errors.New("unknown option: use namespaces, valid-after or valid-before")
			}
		}
		if err != nil {
			return signer, err
		}
	}
	return signer, nil
}

func withoutFirstField(line string) string {
	quoted := false
	for i, c := range line {
		if c == '"' {
			quoted = !quoted
		} else if !quoted && (c == ' ' || c == '\t') {
			return line[i:]
		}
	}
	return ""
}

// matchesPatternList follows PATTERNS in ssh_config(5).
func matchesPatternList(list, name string) (matched bool) {
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(pattern, name); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}

func parseSSHTime(value string) (time.Time, error) {
	zone := time.Local
	value, isUTC := strings.CutSuffix(value, "Z")
	if isUTC {
		zone = time.UTC
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if parsed, err := time.ParseInLocation(layout, value, zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, errors.New("write the time as YYYYMMDD[Z] or YYYYMMDDHHMM[SS][Z]")
}

// fault says what is wrong with a signature, as the rest of "the commit ...", or "".
// Keys must be valid now: a commit's own date is whatever its signer likes.
func (s signers) fault(payload []byte, signature string, now time.Time) string {
	switch {
	case signature == "":
		return "is not signed"
	case strings.HasPrefix(signature, sshSignatureStart):
		return s.sshFault(payload, signature, now)
	case strings.HasPrefix(signature, pgpSignatureStart):
		return s.pgpFault(payload, signature, now)
	}
	return "has a signature that is neither PGP nor SSH"
}

const badSignature = "does not match its signature"

func (s signers) sshFault(payload []byte, armored string, now time.Time) string {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil || sshsig.Verify(bytes.NewReader(payload), signature, signature.PublicKey, signature.HashAlgorithm, gitNamespace) != nil {
		return badSignature
	}
	fault := "is not in --verify-keys"
	for _, signer := range s.ssh {
		switch {
		case !bytes.Equal(signer.key.Marshal(), signature.PublicKey.Marshal()):
		case signer.notForGit:
			fault = "--verify-keys does not allow in the namespace git"
		case now.Before(signer.after):
			fault = "is not valid yet"
		case !signer.before.IsZero() && now.After(signer.before):
			fault = "has expired"
		default:
			return ""
		}
	}
	return fmt.Sprintf("is signed by the SSH key %s, which %s", ssh.FingerprintSHA256(signature.PublicKey), fault)
}

func (s signers) pgpFault(payload []byte, armored string, now time.Time) string {
	issuer, ok := pgpIssuer(armored)
	if !ok {
		return badSignature
	}
	// A key may be listed twice, and only its later copy be revoked.
	for _, key := range s.pgp.KeysById(issuer) {
		if key.Revoked(now) || key.Entity.Revoked(now) {
			return fmt.Sprintf("is signed by the PGP key %016X, which is revoked", issuer)
		}
	}
	config := &packet.Config{Time: func() time.Time { return now }}
	_, err := openpgp.CheckArmoredDetachedSignature(s.pgp, bytes.NewReader(payload), strings.NewReader(armored), config)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Sprintf("is signed by the PGP key %016X, which is not in --verify-keys", issuer)
	case errors.Is(err, pgperrors.ErrKeyRevoked), errors.Is(err, pgperrors.ErrKeyExpired):
		return fmt.Sprintf("is signed by the PGP key %016X, which has expired or is revoked", issuer)
	case errors.Is(err, pgperrors.ErrSignatureExpired):
		return "has a signature that has expired, or is dated later than this machine's clock"
	}
	return badSignature
}

func pgpIssuer(armored string) (uint64, bool) {
	block, err := armor.Decode(strings.NewReader(armored))
	if err != nil {
		return 0, false
	}
	first, err := packet.Read(block.Body)
	signature, ok := first.(*packet.Signature)
	if err != nil || !ok || signature.IssuerKeyId == nil {
		return 0, false
	}
	return *signature.IssuerKeyId, true
}
