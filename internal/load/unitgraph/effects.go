package unitgraph

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/render"
)

// maxScript is the size of the largest file that is searched for commands and paths.
const maxScript = 1 << 20

// effects sums up what a list of commands does, so that a script which many units run is gone through once.
type effects struct {
	reboots bool
	// kernel has the commands that change the kernel's state, as text.
	kernel []string
	// engine has the calls of podman and docker.
	engine []command
	// written are the paths that get new contents. created also has those that are only touched or made.
	written          []string
	created, deleted map[string]bool
	// named has the last element of each argument.
	named map[string]bool
	// These have the arguments of systemctl.
	started, enabled, disabled []string
	// scripts are the files of the config that the commands may run.
	scripts []*Node
}

// effectsOf takes commands whose relative paths start at a folder.
func (g *Graph) effectsOf(commands []command, folder string) *effects {
	e := &effects{created: map[string]bool{}, deleted: map[string]bool{}, named: map[string]bool{}}
	for _, c := range commands {
		e.reboots = e.reboots || c.reboots()
		if c.changesKernel() {
			e.kernel = append(e.kernel, strings.Join(slices.Concat([]string{c.name()}, c.args, c.outputs), " "))
		}
		if verb, _ := c.engineVerb(); verb != "" {
			e.engine = append(e.engine, c)
		}
		e.addPaths(c)
		e.addSystemctl(c)
		e.scripts = append(e.scripts, g.scriptsOf(c, folder)...)
	}
	return e
}

func (e *effects) addPaths(c command) {
	operands := operandsOf(c.args)
	written := c.writes()
	e.written = append(e.written, written...)
	created := slices.Concat(written, c.appends)
	var deleted []string
	switch {
	case c.is("touch", "mkdir", "install", "ln"):
		created = append(created, operands...)
	case c.is("rm", "unlink", "shred"):
		deleted = operands
	case c.is("mv") && len(operands) > 0:
		deleted = operands[:len(operands)-1]
	}
	for _, name := range created {
		e.created[name] = true
	}
	for _, name := range deleted {
		e.deleted[name] = true
	}
	for _, arg := range c.args {
		e.named[path.Base(arg)] = true
	}
}

func (e *effects) addSystemctl(c command) {
	if !c.is("systemctl") {
		return
	}
	var units []string
	for _, name := range operandsOf(c.args) {
		units = append(units, name, name+".service")
	}
	switch {
	case c.has("start", "restart", "reload-or-restart"):
		e.started = append(e.started, units...)
	case c.has("enable"):
		e.enabled = append(e.enabled, units...)
	case c.has("disable", "mask"):
		e.disabled = append(e.disabled, units...)
	}
}

// scriptsOf returns the files of the config that a command may run on the host.
func (g *Graph) scriptsOf(c command, folder string) []*Node {
	var scripts []*Node
	for _, name := range programPaths(c.program, folder) {
		if node := g.file(name); node != nil {
			scripts = append(scripts, node)
		}
	}
	if verb, _ := c.engineVerb(); verb != "" || c.readsNoArgument() || c.onlyCopies() {
		return scripts
	}
	isInterpreter := c.is("perl", "ruby", "node") || strings.HasPrefix(c.name(), "python")
	for _, arg := range c.args {
		node := g.file(absolute(arg, folder))
		if node != nil && (isInterpreter || node.isScript()) {
			scripts = append(scripts, node)
		}
	}
	return scripts
}

func (n *Node) isScript() bool { return strings.HasPrefix(n.Text, "#!") }

// programPaths returns where a config can have put a program.
func programPaths(program, folder string) []string {
	switch {
	case program == "":
		return nil
	case strings.Contains(program, "/"):
		return []string{absolute(program, folder)}
	}
	// A shell also takes a script from the working directory.
	paths := []string{absolute(program, folder)}
	for _, onPath := range []string{"/usr/local/sbin/", "/usr/local/bin/", "/opt/bin/"} {
		paths = append(paths, onPath+program)
	}
	return paths
}

// absolute returns a clean path. A relative one starts at folder, or else at the root.
func absolute(name, folder string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", folder, name)
}

func commandsIn(file *Node) []command {
	if file.Kind != render.KindFile || len(file.Text) > maxScript || strings.ContainsRune(file.Text, 0) {
		return nil
	}
	return parseScript(file.Text, newEnvironment())
}

// withScripts returns the effects of a unit's commands, and those of each script that they lead to.
func (u *Unit) withScripts(commands []command) []*effects {
	if len(commands) == 0 {
		return nil
	}
	g := u.manager.graph
	all := []*effects{g.effectsOf(commands, u.workingDirectory())}
	seen := map[*Node]bool{}
	for i := 0; i < len(all); i++ {
		for _, script := range all[i].scripts {
			if g.scripts[script] == nil {
				g.scripts[script] = g.effectsOf(commandsIn(script), path.Dir(script.Path))
			}
			if !seen[script] {
				seen[script] = true
				all = append(all, g.scripts[script])
			}
		}
	}
	return all
}
