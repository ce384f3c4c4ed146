package capool_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/simmer-gitops/simmer/internal/credentials/capool"
)

func TestABundleIsTrustedHoweverItIsSaved(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	certificate := server.Certificate()
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})

	system, err := capool.SystemWith()
	require.NoError(t, err)
	_, err = certificate.Verify(x509.VerifyOptions{Roots: system})
	require.Error(t, err)

	for _, codec := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		saved, err := codec.NewEncoder().Bytes(bundle)
		require.NoError(t, err)
		pool, err := capool.SystemWith(saved)
		require.NoError(t, err, codec)
		_, err = certificate.Verify(x509.VerifyOptions{Roots: pool})
		assert.NoError(t, err, codec)
	}

	_, err = capool.SystemWith(bundle, []byte("not a certificate"))
	assert.ErrorContains(t, err, "no certificate in PEM form")
}
