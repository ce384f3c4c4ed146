package sources

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

var (
	revisionSyntax = regexp.MustCompile(`^([^~^]+)((?:[~^][0-9]{0,9})*)$`)
	parentStep     = regexp.MustCompile(`([~^])([0-9]*)`)
	abbreviatedID  = regexp.MustCompile(`^[0-9a-f]{4,40}$`)
)

// resolve follows git rather than go-git's ResolveRevision, which takes a
// branch named "cafe" for an ID and passes over syntax that it does not know.
func (c *Checkout) resolve(revision string) (Commit, error) {
	parts := revisionSyntax.FindStringSubmatch(revision)
	if parts == nil || strings.Contains(revision, "@{") {
		return "", errors.New("give a branch, a tag or a commit ID, with ~N or ^N if you like")
	}
	commit, err := c.resolveName(parts[1])
	if err != nil {
		return "", err
	}
	for _, step := range parentStep.FindAllStringSubmatch(parts[2], -1) {
		number, err := strconv.Atoi(cmp.Or(step[2], "1"))
		if err != nil {
			return "", err
		}
		// ~N goes back N first parents. ^N goes to the Nth parent, and ^0 stays.
		generations := number
		parent := 1
		if step[1] == "^" {
			generations = min(number, 1)
			parent = number
		}
		for range generations {
			commit, err = c.objects.parent(commit, parent)
			if err != nil {
				return "", err
			}
		}
	}
	return commit, nil
}

func (c *Checkout) resolveName(name string) (Commit, error) {
	if name == "@" {
		name = "HEAD"
	}
	for _, rule := range plumbing.RefRevParseRules {
		ref := plumbing.ReferenceName(fmt.Sprintf(rule, name))
		if ref != plumbing.HEAD && (!strings.HasPrefix(ref.String(), "refs/") || ref.Validate() != nil) {
			continue
		}
		if hash, err := c.refTarget(ref); err == nil {
			return c.objects.peel(hash)
		}
	}
	commits, err := c.objects.commitsStartingWith(strings.ToLower(name))
	switch {
	case err != nil:
		return "", err
	case len(commits) == 0:
		return "", errors.New("no branch, tag or commit has that name (git branch --all lists the branches)")
	case len(commits) > 1:
		return "", errors.New("several commits start with it: give more digits")
	}
	return commits[0], nil
}

func (c *Checkout) refTarget(name plumbing.ReferenceName) (hash plumbing.Hash, err error) {
	err = c.objects.locked(func() error {
		ref, err := storer.ResolveReference(c.objects.store, name)
		if err == nil {
			hash = ref.Hash()
		}
		return err
	})
	return hash, err
}

func (o *objectStore) commitsStartingWith(digits string) ([]Commit, error) {
	if !abbreviatedID.MatchString(digits) {
		return nil, nil
	}
	wholeBytes, err := hex.DecodeString(digits[:len(digits)/2*2])
	if err != nil {
		return nil, err
	}
	hashes := []plumbing.Hash{plumbing.NewHash(digits)}
	if !plumbing.IsHash(digits) {
		err = o.locked(func() error {
			hashes, err = o.store.HashesWithPrefix(wholeBytes)
			return err
		})
	}
	var commits []Commit
	for _, hash := range hashes {
		commit, err := o.peel(hash)
		if err == nil && strings.HasPrefix(hash.String(), digits) && !slices.Contains(commits, commit) {
			commits = append(commits, commit)
		}
	}
	return commits, err
}

// peel follows annotated tags to a commit.
func (o *objectStore) peel(hash plumbing.Hash) (Commit, error) {
	var tag object.Tag
	if o.read(plumbing.TagObject, hash, tag.Decode) == nil {
		return o.peel(tag.Target)
	}
	_, err := o.commit(commitOf(hash))
	return commitOf(hash), err
}

// parent returns a commit's parent, counted from 1.
func (o *objectStore) parent(id Commit, number int) (Commit, error) {
	commit, err := o.commit(id)
	if err != nil {
		return "", err
	}
	if number > len(commit.ParentHashes) {
		return "", fmt.Errorf("commit %s has no such parent", id.Short())
	}
	return o.peel(commit.ParentHashes[number-1])
}
