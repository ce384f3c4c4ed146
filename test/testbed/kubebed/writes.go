package kubebed

import (
	"net/http"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// WriteLog lists the requests that a client has made, other than reads.
type WriteLog struct {
	mu       sync.Mutex
	requests []string
}

// LogWrites returns a copy of a config whose clients enter their writes in a log.
func LogWrites(config *rest.Config) (*rest.Config, *WriteLog) {
	log := &WriteLog{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return loggingTransport{next: next, log: log} })
	return config, log
}

// String has a line for each write.
func (l *WriteLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.requests, "\n")
}

type loggingTransport struct {
	next http.RoundTripper
	log  *WriteLog
}

func (t loggingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		t.log.mu.Lock()
		t.log.requests = append(t.log.requests, request.Method+" "+request.URL.Path)
		t.log.mu.Unlock()
	}
	return t.next.RoundTrip(request)
}
