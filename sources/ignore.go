package sources

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreRule is one line of a .gitignore file. go-git's matcher lets a negated
// folder ("!*/") bring back every file below it, which git does not.
type ignoreRule struct {
	folder     string // where the rule stands, from the top: "" or with a final slash
	glob       string
	negated    bool
	folderOnly bool
}

func parseIgnoreRules(folder, text string) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && glob != line {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		rule := ignoreRule{folder: folder}
		glob, rule.negated = strings.CutPrefix(glob, "!")
		glob, rule.folderOnly = strings.CutSuffix(glob, "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		// To doublestar, "a/**" also matches a, and braces hold alternatives.
		if strings.HasSuffix(glob, "/**") {
			glob += "/*"
		}
		literalBraces := strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
		rule.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/"))
		rules = append(rules, rule)
	}
	return rules
}

// ignores reports what the last matching rule says of a path from the top.
func ignores(rules []ignoreRule, name string, isFolder bool) bool {
	for _, rule := range slices.Backward(rules) {
		matched, err := doublestar.Match(rule.glob, strings.TrimPrefix(name, rule.folder))
		if err == nil && matched && (isFolder || !rule.folderOnly) {
			return !rule.negated
		}
	}
	return false
}

// Ignored reports whether git would leave a path, given from the checkout's
// folder, out of a commit: a .gitignore file or .git/info/exclude ignores it,
// and neither it nor anything below it is in the index.
func (c *Checkout) Ignored(name string) bool {
	name = path.Join(c.dir, filepath.ToSlash(name))
	if name == "." || !filepath.IsLocal(name) {
		return false
	}
	isFolder := func() bool {
		info, err := os.Lstat(filepath.Join(c.top, name))
		return err == nil && info.IsDir()
	}

	// Nothing can be brought back from below an ignored folder.
	var rules []ignoreRule
	folder := ""
	for part := range strings.SplitSeq(name, "/") {
		rules = append(rules, c.rulesIn(folder)...)
		step := folder + part
		if len(rules) > 0 && ignores(rules, step, step != name || isFolder()) {
			return !c.isTracked()(name)
		}
		folder = step + "/"
	}
	return false
}

func (c *Checkout) rulesIn(folder string) []ignoreRule {
	c.mu.Lock()
	defer c.mu.Unlock()
	rules, ok := c.ignoreRules[folder]
	if !ok {
		text := readIgnoreFile(filepath.Join(c.top, folder, ".gitignore"), os.Lstat)
		if folder == "" {
			text = readIgnoreFile(filepath.Join(c.commonDir, "info", "exclude"), os.Stat) + "\n" + text
		}
		rules = parseIgnoreRules(folder, text)
		c.ignoreRules[folder] = rules
	}
	return rules
}

// readIgnoreFile passes over what it cannot read, as git does. With os.Lstat,
// that includes a symbolic link.
func readIgnoreFile(name string, stat func(string) (fs.FileInfo, error)) string {
	if info, err := stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(string(content), "\ufeff")
}

// loadTracked returns a test for the index's files and their folders. go-git
// cannot read a split or sparse index, so there HEAD stands in for it.
func (c *Checkout) loadTracked() func(string) bool {
	tracked := map[string]bool{}
	err := c.objects.locked(func() error {
		index, err := c.objects.store.Index()
		if err != nil {
			return err
		}
		for _, entry := range index.Entries {
			for name := entry.Name; !tracked[name]; name = path.Dir(name) {
				tracked[name] = true
			}
		}
		return nil
	})
	if err != nil {
		return c.isInHead
	}
	return func(name string) bool { return tracked[name] }
}

func (c *Checkout) isInHead(name string) bool {
	head, err := c.Head()
	if err != nil {
		return false
	}
	snapshot, err := c.objects.snapshot(head, ".")
	if err != nil {
		return false
	}
	_, err = fs.Lstat(snapshot.Tree, name)
	return err == nil
}
