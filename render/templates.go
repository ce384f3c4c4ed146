package render

import (
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// A setting, such as a path or a URL, is no place for an expression of any language.
var (
	anyTemplate = regexp.MustCompile(`\{\{.*\}\}|\{%.*%\}|%\{.*\}`)
	// expression is refused only in paths, names and keys, as a boot loader may fill one in a kernel argument.
	expression = regexp.MustCompile(`\$\{.*\}`)
)

// Contents are full of braces: curl has %{http_code}, a shell ${dir:-~}, and podman {{.Id}}.
// These match only what such programs do not take.
var (
	terraformTemplate = regexp.MustCompile(strings.Join([]string{
		`(?:^|[^%])%\{~?\s*(?:if[\s(!]|for\s+[\w, ]+\sin\s|(?:else|endif|endfor)\s*~?\})`,
		`(?:^|[^$])\$\{(?:~\s|\s*[A-Za-z_][\w.]*\s*~\}|[^{}\n:#%/]*[)\]]\s*~\})`,
		`(?:^|[^$])\$\{\s*` +
			`(?:indent|jsonencode|yamlencode|base64encode|base64gzip|filebase64|templatefile|chomp|trimspace|cidrhost)\(`,
	}, "|"))
	// helmOrAnsible names the values that only the tool which renders a config has.
	helmOrAnsible = regexp.MustCompile(
		`\{\{-?\s*(?:\$?\.(?:Values|Release|Chart)\.|ansible_\w|inventory_hostname|hostvars\[)`)
	// wholeExpression is a file that holds nothing but a Jinja variable or a Go template's field.
	wholeExpression = regexp.MustCompile(`^\s*\{\{-?\s*\.?[A-Za-z_][\w.]*\s*(?:\|[^{}]*)?-?\}\}\s*$`)
	// unitTemplate is a Jinja statement on a line of its own, or an expression as the whole value of a setting.
	unitTemplate = regexp.MustCompile(
		`(?m)^[ \t]*(?:\{%-?\s*(?:if|for|endif|endfor|include|set)\b.*%\}|\w+=\{\{[^{}]*\}\})[ \t\r]*$`)

	// templatePath is a file for a program on the node that runs templates itself.
	templatePath = regexp.MustCompile(`(?i)\.(tf|tfvars|hcl|nomad|tftpl|tpl|tmpl|ctmpl|gotmpl|template|j2|jinja2?)$` +
		`|/(templates|ansible|playbooks|roles)/`)
	unitPath = regexp.MustCompile(
		`/systemd/(system|user)/|/containers/systemd/.*\.(container|volume|network|pod|kube|image|build)$`)
)

const templateAdvice = "which Simmer does not run; commit the rendered file, or use ${name} with a Pool's vars"

// refuseTemplate reports a value that another tool was meant to render, and whether it
// is one. filePath is set if the value is a file's contents.
func (c *compilation) refuseTemplate(keys []string, value writtenText, filePath string) bool {
	text := value.Text()
	field := keys[len(keys)-1]
	switch {
	case keys[0] == "metadata", field == "source" && strings.HasPrefix(text, "data:"):
		return false
	case field == "inline", field == "contents":
		tool, offset := findTemplate(text, filePath, field == "contents" || unitPath.MatchString(filePath))
		if tool != "" {
			c.errorf(value.PositionIn(offset),
				"this is a %s template, %s. Text that a node should get as it stands "+
					"can be in a local file of a Butane config that the Pool's templates leave out",
				tool, templateAdvice)
		}
		return tool != ""
	}
	rest := placeholder.ReplaceAllString(text, "")
	isTemplate := anyTemplate.MatchString(rest) ||
		terraformTemplate.MatchString(text) ||
		roleOf(keys) == roleIdentity && expression.MatchString(rest)
	if isTemplate {
		c.errorf(value.Position(), "%s holds a template expression (Jinja, Helm or Terraform), %s", field, templateAdvice)
	}
	return isTemplate
}

// findTemplate names the tool that the contents of a file or unit were surely written for, or "".
func findTemplate(text, filePath string, isUnit bool) (tool string, offset int) {
	if templatePath.MatchString(filePath) {
		return "", 0
	}
	// A match can start with the end of the line before, so its own end gives the line.
	if match := terraformTemplate.FindStringIndex(text); match != nil {
		return "Terraform", match[1] - 1
	}
	signs := []*regexp.Regexp{helmOrAnsible, wholeExpression}
	if isUnit {
		signs = append(signs, unitTemplate)
	}
	for _, sign := range signs {
		if match := sign.FindStringIndex(text); match != nil {
			return "Jinja or Go", match[0]
		}
	}
	return "", 0
}

// refuseMachineConfigTemplates checks each value of a spec, and reports whether one is a template.
func (c *compilation) refuseMachineConfigTemplates(spec yamldoc.Node) (found bool) {
	spec.MapScalars(func(keys []string, value yamldoc.Node) string {
		if strings.Contains(value.Text(), "{") && c.refuseTemplate(keys, value, "") {
			found = true
		}
		return value.Text()
	})
	return found
}
