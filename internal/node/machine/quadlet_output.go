package machine

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

var (
	serviceHeading  = regexp.MustCompile(`(?m)^---(\S+\.service)---$`)
	sourcePath      = regexp.MustCompile(`(?m)^SourcePath=(.*)$`)
	generatorPrefix = regexp.MustCompile(`^quadlet-generator\[\d+\]: `)
	// The second wording in each is that of podman 4.4.
	generatorFault = regexp.MustCompile(`^(?:(converting|error loading) "(.*?)"[:,]` +
		`|Error (converting|loading) '(.*?)', ignoring:) (.*)$`)
	missingReference = regexp.MustCompile(`was not found|does not exist|unable to translate dependency`)
)

// generation is what a dry run of the quadlet generator has printed.
type generation struct {
	services map[unitfile.Name]generatedService
	// bySource has the services by the names of their quadlets, which are unique without their folders.
	bySource map[string]unitfile.Name
	faults   []toolFault
	// unparsed are those of the faults that are about a file that could not even be parsed.
	unparsed []toolFault
	// failed is set if the generator has exited with an error.
	failed bool
}

// failedSilently reports whether the generator has failed without a fault that could be parsed.
func (g generation) failedSilently() bool { return g.failed && len(g.faults) == 0 }

// gaveUp reports whether the run says nothing about any quadlet.
func (g generation) gaveUp() bool { return g.failedSilently() && len(g.services) == 0 }

type generatedService struct {
	// source is the path of its quadlet.
	source string
	text   string
}

// sameAs ignores the order of words, since the generator writes some options in a random one.
func (s generatedService) sameAs(other generatedService) bool {
	return slices.Equal(slices.Sorted(strings.FieldsSeq(s.text)), slices.Sorted(strings.FieldsSeq(other.text)))
}

// serviceOf returns the service of a quadlet, or "".
func (g generation) serviceOf(quadlet string) unitfile.Name { return g.bySource[path.Base(quadlet)] }

// service returns a service, or the template that it is an instance of.
func (g generation) service(name unitfile.Name) (service generatedService, found bool) {
	service = cmp.Or(g.services[name], g.services[name.Template()])
	return service, service.text != ""
}

func parseGeneration(output ToolOutput) generation {
	g := generation{services: map[unitfile.Name]generatedService{}, bySource: map[string]unitfile.Name{}}
	g.failed = output.Failed
	texts := serviceHeading.Split(output.Stdout, -1)[1:]
	for i, heading := range serviceHeading.FindAllStringSubmatch(output.Stdout, -1) {
		name := unitfile.Name(heading[1])
		service := generatedService{text: texts[i]}
		if source := sourcePath.FindStringSubmatch(service.text); source != nil {
			service.source = source[1]
		}
		if name.Valid() {
			g.add(name, service)
		}
	}
	g.parseFaults(output.Stderr)
	return g
}

func (g *generation) add(name unitfile.Name, service generatedService) {
	g.services[name] = service
	if service.source != "" {
		g.bySource[path.Base(service.source)] = name
	}
}

// matchSources finds by name the quadlets of the services that have no SourcePath=. Podman 4 writes none for a volume
// or a network.
func (g *generation) matchSources(files map[string]inputFile) {
	for _, file := range slices.Sorted(maps.Keys(files)) {
		name := unitfile.FromQuadlet(file, files[file].text)
		if service, found := g.services[name]; found && service.source == "" {
			service.source = file
			g.add(name, service)
		}
	}
}

// parseFaults goes by the text, since old generators exit with 0 after a fault.
func (g *generation) parseFaults(stderr string) {
	// The generator gives a quadlet's folder only when it loads the file.
	paths := map[string]string{}
	for line := range strings.Lines(stderr) {
		line = generatorPrefix.ReplaceAllString(strings.TrimSpace(line), "")
		if loaded, found := strings.CutPrefix(line, "Loading source unit file "); found {
			paths[path.Base(loaded)] = loaded
		}
		match := generatorFault.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		step, name := match[1]+match[3], match[2]+match[4]
		file := cmp.Or(paths[name], name)
		fault := toolFault{file: file, message: strings.TrimSuffix(match[5], " in "+file)}
		g.faults = append(g.faults, fault)
		if step != "converting" {
			g.unparsed = append(g.unparsed, fault)
		}
	}
}
