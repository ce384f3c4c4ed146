package render

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// nodeName is the one built-in placeholder.
const nodeName = "node.name"

// A mark stands for a value that is filled in last. Unlike ${name} it is valid
// inside URLs, paths and unit names, and scripts do not hold one by chance.
const markPrefix = "simmer~fill~"

var markPattern = regexp.MustCompile(markPrefix + `([A-Za-z_][A-Za-z0-9_.-]*)~`)

func mark(name string) string { return markPrefix + name + "~" }

func replaceMarks(text string, value func(name string) string) string {
	if !strings.Contains(text, markPrefix) {
		return text
	}
	return markPattern.ReplaceAllStringFunc(text, func(m string) string {
		return value(m[len(markPrefix) : len(m)-1])
	})
}

// unmark writes marks as the placeholders that the author typed.
func unmark(text string) string {
	return replaceMarks(text, func(name string) string { return "${" + name + "}" })
}

// Symbolic returns the entry with its secrets and the node's name as
// placeholders, for showing to people.
func (e *Entry) Symbolic() Entry { return e.mapText(unmark) }

// Placeholders returns the sorted names of the secrets that the entry uses, and
// "node.name" if it uses that.
func (e *Entry) Placeholders() []string {
	return marksIn(func(visit textMap) { e.mapText(visit) })
}

// marksIn returns the sorted names of the marks in the text that walk visits.
func marksIn(walk func(visit textMap)) []string {
	var names []string
	walk(func(text string) string {
		return replaceMarks(text, func(name string) string {
			names = append(names, name)
			return ""
		})
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// FillName puts a node's name into the name of a Key or of a unit in an action.
func FillName(name, node string) string {
	return strings.ReplaceAll(name, "${"+nodeName+"}", node)
}

// Fill returns the entry as it is written on one node. Its Key stays the same.
func (c *Config) Fill(e *Entry, node string) (Entry, error) {
	f := filler{config: c, node: node}
	filled := e.mapText(f.fill)
	return filled, f.err
}

// filler replaces marks, and remembers the first that it has no value for.
type filler struct {
	config *Config
	node   string
	err    error
}

func (f *filler) fill(text string) string {
	return replaceMarks(text, func(name string) string {
		value, known := f.config.Secrets[name]
		switch {
		case name == nodeName && f.node != "":
			return f.node
		case known || f.err != nil:
		case name == nodeName:
			f.err = fmt.Errorf("the config uses ${%s}: name the node with --node", nodeName)
		default:
			f.err = fmt.Errorf("the secret %q has no value: put a file of that name in --secrets-dir, "+
				"or if it is in secretFiles, pass --age-key-file", name)
		}
		return string(value)
	})
}

// mapText copies the entry with change applied to all of its text but the Key.
func (e *Entry) mapText(change textMap) Entry {
	out := Entry{Key: e.Key, Origins: e.Origins, Settings: change.list(e.Settings)}
	switch {
	case e.File != nil:
		out.File = &File{
			Path:          change(e.File.Path),
			Access:        change.access(e.File.Access),
			KeepsExisting: e.File.KeepsExisting,
			Parts:         change.parts(e.File.Parts),
		}
	case e.Directory != nil:
		out.Directory = &Directory{change(e.Directory.Path), change.access(e.Directory.Access)}
	case e.Link != nil:
		l := e.Link
		out.Link = &Link{change(l.Path), change(l.Target), l.Hard, change.owner(l.User), change.owner(l.Group)}
	case e.Unit != nil:
		out.Unit = &Unit{
			Name:     change(e.Unit.Name),
			Contents: change(e.Unit.Contents),
			Enabled:  e.Unit.Enabled,
			Mask:     e.Unit.Mask,
		}
		for _, d := range e.Unit.Dropins {
			out.Unit.Dropins = append(out.Unit.Dropins, Dropin{change(d.Name), change(d.Contents)})
		}
	case e.User != nil:
		u := *e.User
		for _, field := range []*string{&u.Name, &u.Gecos, &u.Home, &u.Shell, &u.PrimaryGroup, &u.PasswordHash} {
			*field = change(*field)
		}
		u.Groups = change.list(u.Groups)
		u.SSHKeys = change.list(u.SSHKeys)
		out.User = &u
	case e.Group != nil:
		g := *e.Group
		g.Name = change(g.Name)
		g.PasswordHash = change(g.PasswordHash)
		out.Group = &g
	case e.KernelArguments != nil:
		out.KernelArguments = &KernelArguments{change.list(e.KernelArguments.Present), change.list(e.KernelArguments.Absent)}
	}
	return out
}

// textMap changes the marks in a text, and nothing else.
type textMap func(string) string

func (change textMap) list(texts []string) []string {
	var out []string
	for _, text := range texts {
		out = append(out, change(text))
	}
	return out
}

func (change textMap) owner(o Owner) Owner { return Owner{o.ID, change(o.Name), o.Explicit} }

func (change textMap) access(a Access) Access {
	return Access{a.Mode, change.owner(a.User), change.owner(a.Group)}
}

func (change textMap) parts(parts []Part) []Part {
	var out []Part
	for _, part := range parts {
		if part.Remote == nil {
			if bytes.Contains(part.Data, []byte(markPrefix)) {
				part.Data = []byte(change(string(part.Data)))
			}
			out = append(out, part)
			continue
		}
		remote := Remote{URL: change(part.Remote.URL), Gzip: part.Remote.Gzip, Hash: part.Remote.Hash, Pin: part.Remote.Pin}
		for _, h := range part.Remote.Headers {
			remote.Headers = append(remote.Headers, Header{h.Name, change(h.Value)})
		}
		out = append(out, Part{Remote: &remote})
	}
	return out
}

// FilledNetwork returns Network with its secrets filled in.
func (c *Config) FilledNetwork(node string) (Network, error) {
	f := filler{config: c, node: node}
	network := c.Network.mapText(f.fill)
	return network, f.err
}

func (n Network) mapText(change textMap) Network {
	return Network{
		CertificateAuthorities: change.parts(n.CertificateAuthorities),
		HTTPProxy:              change(n.HTTPProxy),
		HTTPSProxy:             change(n.HTTPSProxy),
		NoProxy:                change.list(n.NoProxy),
	}
}
