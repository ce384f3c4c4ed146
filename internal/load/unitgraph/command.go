package unitgraph

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// command is one call of a program, in a unit or a script.
type command struct {
	// program is as it is written; "" if the command only sets variables.
	program string
	args    []string
	// prefix has the words before the program: variables, and wrappers such as sudo with their options.
	prefix []string
	// These are the files of its redirections.
	inputs, outputs, appends []string
}

func (c command) name() string { return path.Base(c.program) }

func (c command) is(names ...string) bool { return slices.Contains(names, c.name()) }

func (c command) has(words ...string) bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return slices.Contains(words, arg) })
}

var (
	comment     = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	separator   = regexp.MustCompile("\\$\\(|[\n;|()`]|&&|&(\\s|$)")
	redirection = regexp.MustCompile(`[0-9&]?(>>?|<+)`)
	function    = regexp.MustCompile(`(?m)^\s*(?:function\s+|def\s+)?([\w-]+)\s*\(\)\s*(?:[{:]|$)`)
	scriptFlag  = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
	duration    = regexp.MustCompile(`^[0-9.]+[smhd]?$`)
)

// parseScript finds what may be commands in a script of any language, or in a config file. It pays no heed to
// quotes, so it also finds a command that is handed to another program as a string. A command too many costs a
// restart or a reboot, where one too few could cost the change its effect.
func parseScript(text string, env environment) []command {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = comment.ReplaceAllString(text, "")
	text = strings.ReplaceAll(text, "\\\n", " ")
	text = strings.NewReplacer(`","`, " ", "','", " ").Replace(text)
	isFunction := map[string]bool{}
	for _, match := range function.FindAllStringSubmatch(text, -1) {
		isFunction[match[1]] = true
	}
	var commands []command
	for _, line := range separator.Split(text, -1) {
		var words []string
		for word := range strings.FieldsSeq(redirection.ReplaceAllString(env.expand(line), " $1 ")) {
			words = append(words, strings.Trim(withoutQuotes(word), ",[]"))
		}
		if len(words) == 0 {
			continue
		}
		c := newCommand(words)
		if isFunction[c.program] {
			// A script's own shutdown() is not the system's.
			c.program += "()"
		}
		if c.program == "" {
			for _, word := range c.prefix {
				env.assign(word)
			}
		}
		commands = append(commands, c)
	}
	return commands
}

func withoutQuotes(word string) string {
	return strings.ReplaceAll(strings.ReplaceAll(word, `"`, ""), "'", "")
}

// parseExec reads the value of a setting such as ExecStart=, whose specifiers are filled in.
func parseExec(value string, env environment) []command {
	var words []string
	for _, word := range unitfile.SplitWords(strings.TrimLeft(value, "-@:+!|")) {
		if strings.HasPrefix(word, "$") && !strings.HasPrefix(word, "${") && !strings.Contains(word, " ") {
			// systemd splits such a variable into words.
			words = append(words, strings.Fields(env.expand(word))...)
		} else {
			words = append(words, env.expand(word))
		}
	}
	var commands []command
	for {
		// A lone ";" parts two commands on one line.
		end := slices.Index(words, ";")
		if end < 0 {
			return append(commands, commandsOf(words, env)...)
		}
		commands = append(commands, commandsOf(words[:end], env)...)
		words = words[end+1:]
	}
}

// commandsOf returns one command, or those of the script that it hands to a shell.
func commandsOf(words []string, env environment) []command {
	for i := 1; i+1 < len(words); i++ {
		if !scriptFlag.MatchString(words[i]) {
			continue
		}
		outer := newCommand(words[:i])
		verb, _ := outer.engineVerb()
		endsInShell := verb == "" && slices.ContainsFunc(outer.args, isShell)
		if outer.program == "" || outer.is("su", "flock") || endsInShell {
			return append(parseScript(words[i+1], env), newCommand(slices.Concat(words[:1], words[i+2:])))
		}
	}
	return []command{newCommand(words)}
}

func newCommand(words []string) command {
	var c command
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "<" && i+1 < len(words):
			i++
			c.inputs = append(c.inputs, words[i])
		case word == ">" && i+1 < len(words):
			i++
			c.outputs = append(c.outputs, words[i])
		case word == ">>" && i+1 < len(words):
			i++
			c.appends = append(c.appends, words[i])
		case c.program != "":
			c.args = append(c.args, word)
		case comesBeforeProgram(word, c.prefix):
			c.prefix = append(c.prefix, word)
		default:
			c.program = word
		}
	}
	return c
}

// comesBeforeProgram reports whether a word is a keyword of the shell, a variable, or part of a wrapper's call.
func comesBeforeProgram(word string, prefix []string) bool {
	isWrapper := slices.Contains([]string{
		"if", "then", "elif", "else", "while", "until", "do", "!", "{", "", "exec", "command", "eval", "time",
		"export", "local", "readonly", "declare", ".", "source", "pipefail", "errexit",
		"sudo", "env", "nohup", "nice", "ionice", "timeout", "runuser", "setsid", "systemd-run", "systemd-inhibit",
	}, word[strings.LastIndexByte(word, '/')+1:]) && !strings.HasSuffix(word, "/")
	if isWrapper || isShell(word) || isAssignment(word) {
		return true
	}
	if len(prefix) == 0 {
		return false
	}
	return strings.HasPrefix(word, "-") || duration.MatchString(word) || prefix[len(prefix)-1] == "-u" && word[0] != '/'
}

func isShell(word string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh"}, path.Base(word))
}

// flagValues returns the values of some flags, written as "--flag value" or "--flag=value".
func flagValues(args []string, flags ...string) []string {
	var values []string
	for i, arg := range args {
		flag, value, hasValue := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(flags, flag):
		case hasValue:
			values = append(values, value)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}

// operandsOf returns the arguments that are no flags. The values of flags are among them.
func operandsOf(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}
