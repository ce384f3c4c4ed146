package forge

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRateLimitHeaders(t *testing.T) {
	now := time.Unix(1000, 0)
	date := func(second int64) []string { return []string{time.Unix(second, 0).UTC().Format(http.TimeFormat)} }
	for want, got := range map[time.Duration]apiResponse{
		7 * time.Second:  {status: 429, header: http.Header{"Retry-After": {"7"}}},
		9 * time.Second:  {status: 429, header: http.Header{"Retry-After": date(1009)}},
		21 * time.Second: {status: 403, header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"1020"}}},
		31 * time.Second: {status: 429, header: http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"530"}, "Date": date(500)}},
		time.Minute:      {status: 403, body: []byte(`{"message": "You have exceeded a secondary rate limit"}`)},
		0:                {status: 403, header: http.Header{"X-Ratelimit-Remaining": {"12"}, "X-Ratelimit-Reset": {"1020"}}},
	} {
		wait, limited := got.rateLimit(now)
		assert.Equal(t, want, wait)
		assert.Equal(t, want != 0, limited)
	}
}

func TestAddressesComeFromTheRemote(t *testing.T) {
	token := func() (string, error) { return "token", nil }
	for at, want := range map[Location]string{
		{Kind: GitHub, Remote: "git@github.com:o/r.git"}:                                             "https://api.github.com/repos/o/r",
		{Kind: GitHub, Remote: "ssh://git@ssh.github.com:443/o/r"}:                                   "https://api.github.com/repos/o/r",
		{Kind: GitHub, Remote: "https://corp.ghe.com/o/r"}:                                           "https://api.corp.ghe.com/repos/o/r",
		{Kind: GitHub, Remote: "https://u:marker@example.com:8443/o/r.git/"}:                         "https://example.com:8443/api/v3/repos/o/r",
		{Kind: GitLab, Remote: "ssh://git@example.com:2222/g/sub/r.git"}:                             "https://example.com/api/v4/projects/g%2Fsub%2Fr",
		{Kind: GitLab, Remote: "https://example.com/lab/g/r", API: "https://example.com/lab/api/v4"}: "https://example.com/lab/api/v4/projects/g%2Fr",
		{Kind: Gitea, Remote: "http://[::1]:3000/tea/o/r.git"}:                                       "http://[::1]:3000/tea/api/v1/repos/o/r",
		{Kind: Gitea, Remote: "/srv/r.git", API: "https://example.com/api/v1/", Project: "o/r"}:      "https://example.com/api/v1/repos/o/r",
	} {
		project, err := Open(at, token)
		require.NoError(t, err, at)
		assert.Equal(t, want, project.endpoint().String())
	}
	for at, want := range map[Location]string{
		{Kind: GitHub, Remote: "/srv/r.git"}:                                "names no forge",
		{Kind: GitHub, Remote: "https://example.com/r"}:                     "OWNER/REPOSITORY",
		{Kind: GitHub, API: "https://example.com", Project: "../r"}:         "OWNER/REPOSITORY",
		{Kind: GitHub, API: "https://u:marker@example.com", Project: "o/r"}: "no credentials",
	} {
		_, err := Open(at, token)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "marker")
	}
}
