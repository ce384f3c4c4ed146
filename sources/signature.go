package sources

import (
	"bytes"
	"errors"
	"fmt"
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
	pgpSignatureStart = "-----BEGIN PGP SIGNATURE-----"
	sshSignatureStart = "-----BEGIN SSH SIGNATURE-----"
)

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
	if err != nil {
		return badSignature
	}
	err = sshsig.Verify(bytes.NewReader(payload), signature, signature.PublicKey, signature.HashAlgorithm, gitNamespace)
	if err != nil {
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
