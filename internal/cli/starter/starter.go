// Package starter writes the files of a new config repository.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/simmer-gitops/simmer/sources"
)

//go:embed files
var embedded embed.FS

// Write puts the starter files into dir and returns their paths. If one of
// them exists, it writes nothing. Outside a git repository it makes dir one.
func Write(dir string) ([]string, error) {
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(files, "*")
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
		if _, err := os.Lstat(names[i]); err == nil {
			return nil, fmt.Errorf("%s exists already, so nothing was written; name a new folder", names[i])
		}
	}
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	if _, err := sources.OpenCheckout(dir); err == nil {
		return names, nil
	}
	options := git.InitOptions{DefaultBranch: plumbing.Main}
	_, err = git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: options})
	if errors.Is(err, git.ErrRepositoryAlreadyExists) {
		err = nil
	}
	return names, err
}
