package unitgraph

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// Verb says what a unit does with a path, in the words of a plan.
type Verb string

// The verbs.
const (
	Runs   Verb = "runs"
	Reads  Verb = "reads"
	Mounts Verb = "mounts"
	Builds Verb = "builds from"
	// RunsLater is for the commands that stop or reload a unit, which read their files only then.
	RunsLater Verb = "stops or reloads with"
	// Copies is for programs such as tar and rsync, which read files that are meant for others.
	Copies Verb = "copies"
	// Tests is for a condition, which sees only whether the path is there.
	Tests   Verb = "has a condition on"
	Watches Verb = "watches"
)

// reference is a path that a unit or a file names. It can hold wildcards.
type reference struct {
	verb Verb
	path string
	// variables is set for a file of environment variables.
	variables bool
}

// collector gathers references.
type collector struct {
	found []reference
	// folder is where relative paths start; "" if that is not known.
	folder string
	home   string
}

// add takes a path. What only the machine can fill in becomes a wildcard.
func (c *collector) add(verb Verb, name string) {
	if rest, inHome := strings.CutPrefix(name, "~"); inHome && c.home != "" {
		name = c.home + rest
	}
	if strings.ContainsAny(name, "$%") {
		name = specifier.ReplaceAllString(variable.ReplaceAllString(name, "*"), "*")
	}
	if name == "" || name[0] == '*' || !path.IsAbs(name) && c.folder == "" {
		return
	}
	c.found = append(c.found, reference{verb: verb, path: absolute(name, c.folder)})
}

func (c *collector) addVariables(name string) {
	c.reclassify(func() { c.add(Reads, name) }, func(found *reference) { found.variables = true })
}

// reclassify changes the references that a function adds.
func (c *collector) reclassify(add func(), change func(*reference)) {
	first := len(c.found)
	add()
	for i := first; i < len(c.found); i++ {
		change(&c.found[i])
	}
}

// embeddedPath finds a path at the start of a word, after a short flag, or after a sign such as "=".
var embeddedPath = regexp.MustCompile(`(?:^|^-[A-Za-z]|[=,@\s"']|file:(?://)?)((?:~|\.\.?)?/[^/\s:,;"'][^\s:;"']*)`)

// addEmbedded takes the paths in a word such as --config=/etc/app.conf.
func (c *collector) addEmbedded(verb Verb, word string) {
	if !strings.Contains(word, "/") {
		return
	}
	if path.IsAbs(word) && strings.Contains(word, " ") {
		c.add(verb, word)
	}
	// A comma parts a list, except among the choices of a shell's {a,b}.
	if !strings.Contains(word, "{") {
		word = strings.ReplaceAll(word, ",", " ")
	}
	for _, match := range embeddedPath.FindAllStringSubmatch(word, -1) {
		c.add(verb, match[1])
	}
}

// addVolume takes a value such as /etc/app:/app:ro. A bare name is a volume of podman's.
func (c *collector) addVolume(value string) {
	source, _, hasTarget := strings.Cut(value, ":")
	if hasTarget {
		c.addSource(source)
	}
}

func (c *collector) addSource(source string) {
	if strings.HasPrefix(source, ".") || strings.HasPrefix(source, "~") || path.IsAbs(source) {
		c.add(Mounts, source)
	}
}

func (c *collector) addCommand(call command) {
	if strings.Contains(call.program, "/") {
		c.addEmbedded(Runs, call.program)
	} else {
		for _, name := range programPaths(call.program, c.folder) {
			c.add(Runs, name)
		}
	}
	for _, word := range slices.Concat(call.prefix, call.inputs) {
		c.addEmbedded(Reads, word)
	}
	engineVerb, engineArgs := call.engineVerb()
	verb := Reads
	switch {
	case engineVerb == "run" || engineVerb == "create":
		c.addContainerArguments(engineArgs)
		return
	case engineVerb == "exec" || call.readsNoArgument():
		return
	case engineVerb == "build":
		verb = Builds
	case engineVerb == "compose" && len(flagValues(engineArgs, "-f", "--file")) == 0:
		c.add(Reads, "{docker-,}compose.{yaml,yml}")
	case call.onlyCopies():
		verb = Copies
	}
	for i, arg := range call.args {
		if i == 0 || call.args[i-1] != "mountPath:" {
			c.addEmbedded(verb, arg)
		}
	}
}

// addContainerArguments takes the host's paths from those of `podman run`. The rest lie inside the container.
func (c *collector) addContainerArguments(args []string) {
	for _, volume := range flagValues(args, "-v", "--volume") {
		c.addVolume(volume)
	}
	for _, mount := range flagValues(args, "--mount") {
		c.addSource(mountSource(mount))
	}
	for _, file := range flagValues(args, "--env-file") {
		c.addVariables(file)
	}
	for _, file := range flagValues(args, "--label-file", "--authfile", "--hosts-file", "--module") {
		c.add(Reads, file)
	}
	for _, option := range flagValues(args, "--security-opt", "--secret") {
		c.addEmbedded(Reads, option)
	}
}

// workingDirectory returns the unit's, or "".
func (u *Unit) workingDirectory() string {
	folder := u.expand(strings.TrimPrefix(u.Value("Service", "WorkingDirectory"), "-"))
	if folder == "~" {
		return u.home()
	}
	return folder
}

// references returns the paths that the unit's settings name.
func (u *Unit) references() []reference {
	c := &collector{folder: u.workingDirectory(), home: u.home()}
	for _, call := range u.behaviour().atStart {
		c.addCommand(call)
	}
	for _, call := range u.behaviour().later {
		c.reclassify(func() { c.addCommand(call) }, func(found *reference) { found.verb = RunsLater })
	}
	if u.Name.Template() == "wg-quick@.service" && !u.Own {
		c.add(Reads, u.expand("/etc/wireguard/%i.conf"))
	}
	u.addServiceReferences(c)
	u.addWatchesAndConditions(c)
	for _, value := range slices.Concat(u.Values("Mount", "Options"), u.Values("Mount", "What")) {
		c.addEmbedded(Reads, u.expand(value))
	}
	if u.Quadlet != "" {
		u.addQuadletReferences(c)
	} else if c.folder != "" && c.folder != c.home {
		// A program finds the files of its working directory by names that the unit need not have.
		c.add(Reads, c.folder)
	}
	if backupName.MatchString(string(u.Name)+" "+u.Value("Container", "Image")) && u.Boot != Started {
		u.demoteToCopies(c.found)
	}
	return c.found
}

var backupName = regexp.MustCompile(`(?i)backup|snapshot|archive|sync|restic|borg|kopia|rclone|duplic`)

// demoteToCopies is for a backup, which is handed the folders of other programs. Its own have such a name too.
func (u *Unit) demoteToCopies(references []reference) {
	for i, found := range references {
		isFolder := u.manager.graph.file(found.path) == nil
		if isFolder && (found.verb == Mounts || found.verb == Reads) && !backupName.MatchString(found.path) {
			references[i].verb = Copies
		}
	}
}

func (u *Unit) addServiceReferences(c *collector) {
	each := func(use func(value string), keys ...string) {
		for _, key := range keys {
			for _, value := range u.Values("Service", key) {
				use(u.expand(strings.TrimPrefix(value, "-")))
			}
		}
	}
	eachWord := func(use func(word string), keys ...string) {
		each(func(value string) {
			for _, word := range unitfile.SplitWords(value) {
				use(word)
			}
		}, keys...)
	}
	each(c.addVariables, "EnvironmentFile")
	each(func(file string) { c.add(Reads, file) }, "RootDirectory", "RootImage")
	each(func(input string) { c.addEmbedded(Reads, input) }, "StandardInput")
	each(c.addCredential, "LoadCredential", "LoadCredentialEncrypted", "ImportCredential")
	eachWord(func(word string) { c.addEmbedded(Reads, word) }, "Environment")
	eachWord(func(bind string) {
		source, _, _ := strings.Cut(strings.TrimPrefix(bind, "-"), ":")
		c.add(Mounts, source)
	}, "BindPaths", "BindReadOnlyPaths")
	eachWord(func(name string) { c.add(Reads, u.expand("%E/")+name) }, "ConfigurationDirectory")
	eachWord(func(name string) { c.add(Reads, u.expand("%S/")+name) }, "StateDirectory")
}

func (c *collector) addCredential(value string) {
	id, source, _ := strings.Cut(value, ":")
	source = cmp.Or(source, id)
	if path.IsAbs(source) {
		c.add(Reads, source)
		return
	}
	c.add(Reads, "/etc/credstore/"+source)
	c.add(Reads, "/etc/credstore.encrypted/"+source)
}

func (u *Unit) addWatchesAndConditions(c *collector) {
	for _, key := range pathConditions() {
		for _, value := range slices.Concat(u.Values("Unit", "Condition"+key), u.Values("Unit", "Assert"+key)) {
			name := u.expand(strings.TrimLeft(value, "|!"))
			c.add(Tests, name)
			if key == "DirectoryNotEmpty" {
				c.add(Tests, name+"/*")
			}
		}
	}
	for _, key := range []string{"PathExists", "PathExistsGlob", "PathChanged", "PathModified", "DirectoryNotEmpty"} {
		for _, value := range u.Values("Path", key) {
			// A watch on a folder does not reach into the folders below it.
			c.add(Watches, u.expand(value))
			c.add(Watches, u.expand(value)+"/*")
		}
	}
}
