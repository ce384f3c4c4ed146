package layout

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// maxBytesRead bounds what is read beside the configs. The loader takes no more of local files either.
const maxBytesRead = 64 << 20

// text returns what a file holds, or "" if it is binary or cannot be read. The loader reports that where it matters.
func (s *survey) text(name string) string {
	if text, known := s.texts[name]; known || s.bytesRead > maxBytesRead {
		return text
	}
	data, err := tree.Read(s.Tree, name, yamldoc.MaxFileSize)
	s.bytesRead += len(data)
	data = yamldoc.Normalize(data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		data = nil
	}
	if s.texts == nil {
		s.texts = map[string]string{}
	}
	s.texts[name] = string(data)
	return s.texts[name]
}

func (s *survey) exists(name string) bool {
	_, _, err := tree.Resolve(s.Tree, name)
	return err == nil
}

// filesAt returns the file of that name, or the files below the folder of that name.
func (s *survey) filesAt(name string) []string {
	resolved, info, err := tree.Resolve(s.Tree, name)
	if err != nil {
		return nil
	}
	if !info.IsDir() {
		return []string{resolved}
	}
	var files []string
	// Of a tree that cannot be walked to its end, the loader reports the fault.
	_ = tree.Walk(s.Tree, resolved, func(file string, entry fs.DirEntry) error {
		if entry.Type().IsRegular() {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// basesOf returns the folders from which a relative path leads to a file or a folder.
func (s *survey) basesOf(relative string) []string {
	if s.byBase == nil {
		s.byBase = map[string][]string{}
		seen := map[string]bool{".": true}
		for _, file := range s.Files {
			for name := file; !seen[name]; name = path.Dir(name) {
				seen[name] = true
				s.byBase[path.Base(name)] = append(s.byBase[path.Base(name)], name)
			}
		}
	}
	var bases []string
	for _, name := range s.byBase[path.Base(relative)] {
		if base, found := strings.CutSuffix("./"+name, "/"+relative); found {
			bases = append(bases, path.Clean(base))
		}
	}
	return bases
}

// upwards lists a folder and those above it.
func upwards(folder string) []string {
	folders := []string{folder}
	for folder != "." && path.Base(folder) != ".." {
		folder = path.Dir(folder)
		folders = append(folders, folder)
	}
	return folders
}

// likeness counts the names that two folders share at their start and at their end. It is high for a folder
// nearby, and for one in a mirrored tree, as butane/motd is for ignition/motd.
func likeness(one, other string) int {
	a, b := strings.Split(one, "/"), strings.Split(other, "/")
	shared := func() int {
		count := 0
		for count < min(len(a), len(b)) && a[count] == b[count] {
			count++
		}
		return count
	}
	start := shared()
	slices.Reverse(a)
	slices.Reverse(b)
	return start + shared()
}

// stem is a file's name up to the first dot.
func stem(file string) string {
	stem, _, _ := strings.Cut(path.Base(file), ".")
	return stem
}
