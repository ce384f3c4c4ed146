// Package gitconfig reads the settings that git would use in a repository, without running git.
package gitconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// Config holds settings in the order of their precedence, lowest first.
// Keys are asked for with section and name in lower case, as in "core.autocrlf".
type Config struct {
	settings []setting
	gitDir   string
	// remotes are the URLs that an includeIf may ask about.
	remotes []string
}

// Load reads the system's, the user's, the repository's and the work tree's files with
// what they include, and then GIT_CONFIG_KEY_n. commonDir is the folder that linked work trees share.
func Load(gitDir, commonDir string) (*Config, error) {
	// A file may be included for the sake of a remote that a later file names.
	first := &Config{gitDir: gitDir}
	if err := first.readAll(commonDir); err != nil {
		return nil, err
	}
	c := &Config{gitDir: gitDir}
	for _, remote := range first.Subsections("remote") {
		c.remotes = append(c.remotes, first.Text("remote."+remote+".url"))
	}
	return c, c.readAll(commonDir)
}

func (c *Config) readAll(commonDir string) error {
	var files []string
	if !isTrue(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
		files = append(files, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), SystemFile("gitconfig")))
	}
	if global, isSet := os.LookupEnv("GIT_CONFIG_GLOBAL"); isSet {
		files = append(files, global)
	} else {
		files = append(files, UserFile("config"), expandHome("~/.gitconfig"))
	}
	for _, file := range files {
		// As git does, for a user who may not enter the home folder that HOME names.
		if err := c.read(file, 0); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	if err := c.read(filepath.Join(commonDir, "config"), 0); err != nil {
		return err
	}
	if c.Bool("extensions.worktreeconfig", false) {
		if err := c.read(filepath.Join(c.gitDir, "config.worktree"), 0); err != nil {
			return err
		}
	}
	c.readEnvironment()
	return nil
}

func (c *Config) readEnvironment() {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // Unset is none.
	for i := range count {
		parts := strings.Split(os.Getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)), ".")
		last := len(parts) - 1
		// A subsection keeps its case.
		parts[0] = strings.ToLower(parts[0])
		parts[last] = strings.ToLower(parts[last])
		value := os.Getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
		c.settings = append(c.settings, setting{strings.Join(parts, "."), value})
	}
}

func (c *Config) read(file string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: the includes form a loop; remove one", file)
	}
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return err
	}
	settings, err := parse(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, s := range settings {
		c.settings = append(c.settings, s)
		if !c.includes(s.key, file) {
			continue
		}
		if err := c.read(resolvePath(s.value, filepath.Dir(file)), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// includes reports whether a key of a file names another file to read here.
func (c *Config) includes(key, file string) bool {
	condition, isConditional := strings.CutPrefix(key, "includeif.")
	condition, isPath := strings.CutSuffix(condition, ".path")
	if !isConditional || !isPath {
		return key == "include.path"
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch kind {
	case "gitdir":
		return doublestar.MatchUnvalidated(gitDirPattern(pattern, file), filepath.ToSlash(c.gitDir))
	case "gitdir/i":
		lowerPattern := strings.ToLower(gitDirPattern(pattern, file))
		return doublestar.MatchUnvalidated(lowerPattern, strings.ToLower(filepath.ToSlash(c.gitDir)))
	case "onbranch":
		head, err := os.ReadFile(filepath.Join(c.gitDir, "HEAD"))
		branch, onBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
		return err == nil && onBranch && doublestar.MatchUnvalidated(pattern, branch)
	case "hasconfig":
		pattern, isURL := strings.CutPrefix(pattern, "remote.*.url:")
		matches := func(url string) bool { return doublestar.MatchUnvalidated(pattern, url) }
		return isURL && slices.ContainsFunc(c.remotes, matches)
	}
	return false
}

func gitDirPattern(pattern, file string) string {
	if strings.HasPrefix(pattern, "~/") || strings.HasPrefix(pattern, "./") {
		start := resolvePath(pattern[:2], filepath.Dir(file))
		if resolved, err := filepath.EvalSymlinks(start); err == nil {
			start = resolved
		}
		return filepath.ToSlash(filepath.Join(start, pattern[2:]))
	}
	if filepath.IsAbs(pattern) {
		return pattern
	}
	return "**/" + pattern
}

func (c *Config) lookup(key string) (value string, isSet bool) {
	for _, s := range slices.Backward(c.settings) {
		if s.key == key {
			return s.value, true
		}
	}
	return "", false
}

// Subsections returns the names below a section, such as those of the remotes, sorted.
func (c *Config) Subsections(section string) []string {
	var names []string
	for _, s := range c.settings {
		rest, inSection := strings.CutPrefix(s.key, section+".")
		if end := strings.LastIndex(rest, "."); inSection && end >= 0 {
			names = append(names, rest[:end])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Text returns a key's value, or "" if it is not set.
func (c *Config) Text(key string) string {
	value, _ := c.lookup(key)
	return value
}

// Bool returns a key's truth, or fallback if it is not set.
func (c *Config) Bool(key string, fallback bool) bool {
	if value, isSet := c.lookup(key); isSet {
		return isTrue(value)
	}
	return fallback
}

// Path returns the file that a key names from dir, or fallback if it is not set.
func (c *Config) Path(key, dir, fallback string) string {
	if value, isSet := c.lookup(key); isSet {
		return resolvePath(value, dir)
	}
	return fallback
}

func isTrue(value string) bool {
	if number, err := strconv.Atoi(value); err == nil {
		return number != 0
	}
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
}

// UserFile returns the path of a file in the user's git folder, such as ~/.config/git/ignore.
func UserFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expandHome("~/.config")), "git", name)
}

// SystemFile returns the path of one of git's files for all users, such as /etc/gitconfig.
func SystemFile(name string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramFiles"), "Git", "etc", name)
	}
	return filepath.Join("/etc", name)
}

func resolvePath(name, dir string) string {
	name = expandHome(name)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func expandHome(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return filepath.Join(cmp.Or(os.Getenv("HOME"), os.Getenv("USERPROFILE"), "/"), rest)
	}
	return name
}
