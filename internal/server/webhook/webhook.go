// Package webhook receives a forge's word that something was pushed.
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

// Handler wakes the loop for each request that proves the secret. The payload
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
	} else if err != nil {
		http.Error(w, "the payload could not be read", http.StatusBadRequest)
		return
	}
	secret, err := h.Secret()
	if err != nil {
		h.Log.Error("the webhook's secret cannot be read", "error", err)
		http.Error(w, "the secret cannot be read", http.StatusServiceUnavailable)
		return
	}
	if !proves(r.Header, body, secret) {
		http.Error(w, "the signature or token is missing or wrong", http.StatusUnauthorized)
		return
	}
	if !isOwnPush(body) {
		h.Wake()
	}
	w.WriteHeader(http.StatusAccepted)
}

// proves takes the signatures of GitHub, Gitea and Forgejo, and GitLab's token.
func proves(header http.Header, body, secret []byte) bool {
	mac := hmac.New(sha256.New, secret)
	mac.Write(body)
	for _, name := range []string{"X-Hub-Signature-256", "X-Gitea-Signature", "X-Forgejo-Signature"} {
		if signature, err := hex.DecodeString(strings.TrimPrefix(header.Get(name), "sha256=")); err == nil && hmac.Equal(signature, mac.Sum(nil)) {
			return true
		}
	}
	// Digests, so that not even the secret's length can be timed.
	token, want := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256(secret)
	return hmac.Equal(token[:], want[:])
}

// isOwnPush tells the echo of a plan or a note, which holds nothing new.
func isOwnPush(body []byte) bool {
	var push struct {
		Ref string `json:"ref"`
	}
	return json.Unmarshal(body, &push) == nil && (strings.HasPrefix(push.Ref, "refs/heads/simmer/plans/") || strings.HasPrefix(push.Ref, "refs/notes/"))
}
