package policy

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/render"
)

// checkTemplates keeps a placeholder in a local file from reaching a node unfilled, unless the Pool has chosen that.
func (p *Pool) checkTemplates(rendered render.Rendered) diag.List {
	if !p.IsDeclared() {
		return nil
	}
	unfilled := slices.DeleteFunc(slices.Clone(rendered.Locals), func(f render.LocalFile) bool { return f.Unfilled == "" })
	if _, chosen := p.Declares("templates"); !chosen {
		return p.askForTemplates(unfilled)
	}
	if !rendered.Compiled() {
		return nil
	}
	var faults diag.List
	for i, written := range p.spec.Get("templates").Items() {
		matches := func(f render.LocalFile) bool { return f.Matches(p.input.Templates[i]) }
		switch {
		case slices.ContainsFunc(rendered.Locals, matches):
		case len(unfilled) > 0:
			faults.Errorf(written.Position(), "%q matches no local file of the pool, while %s keeps its placeholders; %s",
				written.Text(), unfilled[0].Name, yamldoc.Suggest(written.Text(), namesOfFiles(unfilled)))
		default:
			faults.Warnf(written.Position(), "%q matches no local file of the pool", written.Text())
		}
	}
	return faults
}

// askForTemplates offers both answers for the files that a Pool without the field could fill.
func (p *Pool) askForTemplates(unfilled []render.LocalFile) (faults diag.List) {
	for _, file := range unfilled {
		fault := diag.Diagnostic{
			Position:  diag.Position{File: file.Name, Line: file.Line},
			Severity:  diag.Error,
			Ambiguous: true,
			Message: fmt.Sprintf("this local file holds ${%s}, which the Pool %s (%s) can fill in; "+
				"give the Pool `templates: [%s]` to have it filled, or `templates: []` if nodes should get it as it stands",
				file.Unfilled, p.Name, p.Position.FileLine(), yamlText(asPattern(file.Name))),
		}
		// No Pool declares this name, and some programs have a ${node.name} of their own.
		if file.Unfilled == "node.name" {
			fault.Severity = diag.Warning
		}
		faults = append(faults, fault)
	}
	return faults
}

func namesOfFiles(files []render.LocalFile) []string {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
