package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/simmer-gitops/simmer/internal/credentials/capool"
	"github.com/simmer-gitops/simmer/render"
)

const maxCertificates = 4 << 20

// newTransport applies a config's proxy and certificate authorities.
func newTransport(ctx context.Context, network render.Network) (*http.Transport, error) {
	transport := &http.Transport{Proxy: proxyOf(network), ForceAttemptHTTP2: true}
	if len(network.CertificateAuthorities) == 0 {
		return transport, nil
	}
	bundles, err := certificateBundles(ctx, network)
	if err != nil {
		return nil, err
	}
	roots, err := capool.SystemWith(bundles...)
	if err != nil {
		return nil, fmt.Errorf("an entry of ignition.security.tls.certificate_authorities %w", err)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// proxyOf returns the config's proxy, or the environment's if the config names none.
func proxyOf(network render.Network) func(*http.Request) (*url.URL, error) {
	if network.HTTPProxy == "" && network.HTTPSProxy == "" {
		return http.ProxyFromEnvironment
	}
	settings := httpproxy.Config{
		HTTPProxy:  network.HTTPProxy,
		HTTPSProxy: cmp.Or(network.HTTPSProxy, network.HTTPProxy),
		NoProxy:    strings.Join(network.NoProxy, ","),
	}
	choose := settings.ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
}

// certificateBundles returns the PEM of each authority. A remote one is fetched with only the system's authorities.
func certificateBundles(ctx context.Context, network render.Network) ([][]byte, error) {
	withoutAuthorities := network
	withoutAuthorities.CertificateAuthorities = nil
	var bundles [][]byte
	for _, authority := range network.CertificateAuthorities {
		if authority.Remote == nil {
			bundles = append(bundles, authority.Data)
			continue
		}
		bundle, err := Bytes(ctx, authority.Remote, withoutAuthorities, maxCertificates)
		if err != nil {
			return nil, fmt.Errorf("fetching a certificate authority: %w", err)
		}
		bundles = append(bundles, bundle)
	}
	return bundles, nil
}
