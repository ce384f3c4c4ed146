package sources

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"
)

const (
	pgpKeyStart  = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpKeyEnd    = "-----END PGP PUBLIC KEY BLOCK-----"
	gitNamespace = "git"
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
		line := strings.TrimSpace(lines[i])
		switch {
		case line == "" || line[0] == '#':
		case line == pgpKeyStart:
			keys, lineCount, err := parsePGPBlock(lines[i:])
			if err != nil {
				return found, fmt.Errorf("%d: %w", i+1, err)
			}
			found.pgp = append(found.pgp, keys...)
			i += lineCount - 1
		default:
			signer, err := parseSSHSigner(line)
			if err != nil {
				return found, fmt.Errorf("%d: %w", i+1, err)
			}
			found.ssh = append(found.ssh, signer)
		}
	}
	if len(found.pgp)+len(found.ssh) == 0 {
		return found, errors.New("1: there is no key in the file")
	}
	return found, nil
}

// parsePGPBlock reads the armored block that lines start with, and says how many lines it has.
func parsePGPBlock(lines []string) (keys openpgp.EntityList, lineCount int, err error) {
	errDamaged := errors.New("this PGP key is damaged or of an unsupported kind: " +
		"write it again with `gpg --armor --export`")
	end := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == pgpKeyEnd })
	if end < 0 {
		return nil, 0, errDamaged
	}
	var block strings.Builder
	for _, line := range lines[:end] {
		block.WriteString(strings.TrimSpace(line) + "\n")
	}
	keys, err = openpgp.ReadArmoredKeyRing(strings.NewReader(block.String() + pgpKeyEnd))
	if err != nil || strings.Count(block.String(), pgpKeyStart) > 1 {
		return nil, 0, errDamaged
	}
	return keys, end + 1, nil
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
		value = strings.Trim(value, `"`)
		switch strings.ToLower(name) {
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
		ok, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		if ok && negated {
			return false
		}
		matched = matched || ok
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
