package forge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSiteOfALocation(t *testing.T) {
	for pages, at := range map[string]Location{
		"https://github.com/o/r/blob/":             {Remote: "git@github.com:o/r.git"},
		"https://github.com/o/token/blob/":         {Remote: "https://x:marker@github.com/o/token.git?marker=1"},
		"https://gitlab.com/a/b/r/-/blob/":         {Remote: "ssh://git@gitlab.com:22/a/b/r.git"},
		"https://codeberg.org/o/r/src/commit/":     {Remote: "https://codeberg.org/o/r"},
		"https://git.example/o/r/blob/":            {Kind: GitHub, Remote: "git@git.example:o/r.git"},
		"https://git.example/tea/o/r/src/commit/":  {Kind: Gitea, Remote: "https://git.example/tea/o/r.git"},
		"https://git.example:8443/lab/o/r/-/blob/": {Kind: GitLab, Remote: "/srv/r.git", API: "https://git.example:8443/lab/api/v4", Project: "o/r"},
		"https://git.example/o/r/-/blob/":          {Kind: GitLab, Remote: "git@git.example:o/r.git", Project: "42"},
	} {
		site := at.Site()
		require.NotNil(t, site, pages)
		assert.Equal(t, pages+"91be/a%20%28b%29%23.bu#L3", site.Address("91be", "a (b)#.bu", 3))
	}
	for _, remote := range []string{"", "/srv/r.git", "git@git.example:o/r.git", "https://github.com.example/o/r"} {
		assert.Nil(t, Location{Remote: remote}.Site(), remote)
	}
}
