package factory

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
	"github.com/simmer-gitops/simmer/internal/text/inert"
)

// DiffCommand returns the fleet.Goal's DiffCommand, or nil for a fleet that has no `simmer diff`.
// configArgs are the arguments with which that finds the configs for a first-seen node of a sandbox.
func (s *Settings) DiffCommand(configArgs []string) func(node string, firstSeen bool) string {
	switch scheme, dir, _ := strings.Cut(s.Fleet, ":"); scheme {
	case "host":
		// The full path, since sudo has a search path of its own.
		program, _ := os.Executable()
		command := inert.Shell("sudo", cmp.Or(program, "simmer"), "diff", "--fleet", "host")
		return func(string, bool) string { return "`" + command + "` on it" }
	case "kubernetes":
		namespace := s.Cluster.namespace()
		return func(node string, _ bool) string { return "`" + diffInAgent(namespace, node) + "`" }
	case "sandbox":
		absolute, _ := filepath.Abs(dir)
		return func(node string, firstSeen bool) string {
			words := []string{"simmer", "diff", "--fleet", "sandbox:" + cmp.Or(absolute, dir), "--node", node}
			if firstSeen {
				words = slices.Concat(words, configArgs)
			}
			return "`" + inert.Shell(words...) + "`"
		}
	}
	return nil
}

// diffInAgent runs `simmer diff` in a node's pod of the DaemonSet in deploy/.
func diffInAgent(namespace, node string) string {
	pod := inert.Shell("kubectl", "get", "pod", "-n", namespace, "-l", "app.kubernetes.io/component=agent",
		"--field-selector", "spec.nodeName="+node, "-o", "name")
	diff := inert.Shell("simmer", "diff", "--fleet", "kubernetes", "--node", node, "--root", "/host")
	return fmt.Sprintf("kubectl exec -n %s $(%s) -- %s", inert.Shell(namespace), pod, diff)
}

// namespace is that of the installation. Only the controller's pod has POD_NAME, and goes by its own namespace.
func (c *Cluster) namespace() string {
	var own []byte
	if os.Getenv("POD_NAME") != "" {
		own, _ = os.ReadFile(podNamespaceFile) // Outside a pod there is none.
	}
	return cmp.Or(c.Overrides.Context.Namespace, strings.TrimSpace(string(own)), kubernetes.DefaultNamespace)
}
