package fleetlock

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	maxBody = 4 << 10
	// patience is how long a request is kept waiting. A drain that
	// takes longer goes on, and a later request gets the lock.
	patience = 20 * time.Second
)

// problem is the protocol's error.
type problem struct {
	status int
	Kind   string `json:"kind"`
	Value  string `json:"value"`
}

func denied(why string) *problem { return &problem{http.StatusLocked, "failed_lock", why} }

func unavailable(why string) *problem {
	return &problem{http.StatusServiceUnavailable, "unavailable", why}
}

func malformed(why string) *problem { return &problem{http.StatusBadRequest, "bad_request", why} }

// Routes adds the protocol's endpoints.
func (q *Queue) Routes(mux *http.ServeMux) {
	for _, operation := range []operation{lock, unlock} {
		mux.HandleFunc("POST /v1/"+string(operation), func(w http.ResponseWriter, r *http.Request) {
			if answer := q.handle(w, r, operation); answer != nil {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(answer.status)
				_ = json.NewEncoder(w).Encode(answer) // The client is gone, and will ask again.
			}
		})
	}
}

func (q *Queue) handle(w http.ResponseWriter, r *http.Request, operation operation) *problem {
	if r.Header.Get("fleet-lock-protocol") != "true" {
		return malformed("the header `fleet-lock-protocol: true` is missing")
	}
	// The client's group is passed over: its node's pool is the group.
	var body struct {
		Client struct {
			ID string `json:"id"`
		} `json:"client_params"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body)
	if err != nil || body.Client.ID == "" {
		return malformed("the body must be JSON with client_params.id")
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	return q.ask(ctx, operation, body.Client.ID)
}

// zincatiID is what Zincati calls the machine with that ID: systemd's application-specific ID. It is "" without one.
func zincatiID(machineID string) string {
	const application = "\xde\x35\x10\x6b\x6e\xc2\x46\x88\xb6\x3a\xfd\xda\xa1\x56\x67\x9b"
	key, err := hex.DecodeString(strings.TrimSpace(machineID))
	if err != nil || len(key) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(application))
	id := mac.Sum(nil)[:16]
	// The marks of a version 4 UUID.
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return hex.EncodeToString(id)
}
