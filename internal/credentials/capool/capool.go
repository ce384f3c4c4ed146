// Package capool builds the set of certificate authorities that a TLS client trusts.
package capool

import (
	"crypto/x509"
	"errors"

	"github.com/simmer-gitops/simmer/internal/text/utf"
)

// SystemWith returns the system's authorities together with those in the PEM bundles.
// It fails if a bundle holds none. The error reads as the rest of a sentence that names the bundle.
func SystemWith(bundles ...[]byte) (*x509.CertPool, error) {
	pool, err := x509.SystemCertPool()
	if err != nil {
		// The bundles are still of use on a machine that has no authorities of its own.
		pool = x509.NewCertPool()
	}
	for _, bundle := range bundles {
		if !pool.AppendCertsFromPEM(utf.Decode(bundle)) {
			return nil, errors.New("holds no certificate in PEM form")
		}
	}
	return pool, nil
}
