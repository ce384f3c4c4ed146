package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	read := func(name string) string {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		return string(text)
	}
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	nested, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	pages = append(pages, nested...)
	for _, page := range pages {
		assert.Contains(t, read("../../README.md"), "("+strings.TrimPrefix(page, "../../")+")", "the README lists each page")
	}
	for _, page := range append(pages, "../../README.md") {
		for _, found := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || found[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(read(target), -1) {
				anchors = append(anchors, strings.NewReplacer(" ", "-", "`", "", ",", "", ":", "", "'", "").Replace(strings.ToLower(title[1])))
			}
			assert.Contains(t, anchors, found[2], page)
		}
	}
}
