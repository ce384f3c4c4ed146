// Package webhook receives a forge's push events.
package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
)

// MaxBody is the largest payload that is read.
const MaxBody = 5 << 20

// Handler wakes the loop for each request that is authenticated with the secret. The payload
// is never trusted for more: the loop asks the remote itself.
type Handler struct {
	// Secret is read for each request, so that it can be rotated.
	Secret func() ([]byte, error)
	Wake   func()
	Log    *slog.Logger
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the payload is larger than 5 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		http.Error(w, "the payload could not be read", http.StatusBadRequest)
		return
	}
	secret, err := h.Secret()
	if err != nil {
		h.Log.Error("the webhook's secret cannot be read", "error", err)
		http.Error(w, "the secret cannot be read", http.StatusServiceUnavailable)
		return
	}
	if !isAuthentic(r.Header, body, secret) {
		http.Error(w, "the signature or token is missing or wrong", http.StatusUnauthorized)
		return
	}
	if !isOwnPush(body) {
		h.Wake()
	}
	w.WriteHeader(http.StatusAccepted)
}

// isAuthentic checks the signature of GitHub, Gitea or Forgejo, or the token of GitLab.
func isAuthentic(header http.Header, body, secret []byte) bool {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	for _, name := range []string{"X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature"} {
		signature, err := hex.DecodeString(strings.TrimPrefix(header.Get(name), "sha256="))
		if err == nil && hmac.Equal(signature, mac.Sum(nil)) {
			return true
		}
	}
	// Digests are compared, so that timing does not even reveal the secret's length.
	token := sha256.Sum256([]byte(header.Get("X-Gitlab-Token")))
	want := sha256.Sum256(secret)
	return hmac.Equal(token[:], want[:])
}

// isOwnPush reports whether the event is for a plan or a note, which gives the loop nothing to do.
func isOwnPush(body []byte) bool {
	var push struct {
		Ref string `json:"ref"`
	}
	if err := json.Unmarshal(body, &push); err != nil {
		return false
	}
	return strings.HasPrefix(push.Ref, "refs/heads/simmer/plans/") || strings.HasPrefix(push.Ref, "refs/notes/")
}
