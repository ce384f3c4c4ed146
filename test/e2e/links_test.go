package e2e

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const readmePage = "../../README.md"

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	pageHeading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

// manualPages returns the path of each page under docs/.
func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	nested, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	return append(pages, nested...)
}

func readPage(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return string(text)
}

// anchorsOf returns the anchors that a forge makes of a page's headings.
func anchorsOf(t *testing.T, page string) []string {
	prose := codeBlock.ReplaceAllString(readPage(t, page), "")
	var anchors []string
	for _, heading := range pageHeading.FindAllStringSubmatch(prose, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheReadmeListsEachPage(t *testing.T) {
	t.Parallel()
	readme := readPage(t, readmePage)
	for _, page := range manualPages(t) {
		link := "(" + strings.TrimPrefix(page, "../../") + ")"
		assert.True(t, strings.Contains(readme, link), "the README has no link %s", link)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range append(manualPages(t), readmePage) {
		for _, link := range relativeLink.FindAllStringSubmatch(readPage(t, page), -1) {
			relative, anchor := link[1], link[2]
			target := page
			if relative != "" {
				target = filepath.Join(filepath.Dir(page), relative)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsOf(t, target), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestTheArchitectureNamesEachPackageAndOnlyFilesThatExist(t *testing.T) {
	t.Parallel()
	const top = "../../"
	page := readPage(t, top+"docs/architecture.md")
	require.NoError(t, fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || name != "." && strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".go" {
			assert.True(t, strings.Contains(page, "`"+path.Dir(name)+"`"), "the page does not name %s", path.Dir(name))
		}
		return err
	}))
	paths := regexp.MustCompile("`((?:cmd|hack|internal|policy|reconciler|schema|sources|test)/[\\w/.]*)`")
	for _, named := range paths.FindAllStringSubmatch(page, -1) {
		_, err := os.Stat(top + named[1])
		assert.NoError(t, err)
	}
}
