package factory

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/fleet/clusterapi"
	"github.com/simmer-gitops/simmer/internal/fleet/replace"
	"github.com/simmer-gitops/simmer/policy"
)

const (
	clusterAPI    = "clusterapi"
	programPrefix = "exec:"
)

// Provider says what makes new machines. That is never read from the repository.
type Provider struct {
	// Name is the value of --provider.
	Name string
	// Timeout bounds each call of a program.
	Timeout time.Duration
	// ManagementKubeconfig, if set, reaches Cluster API's management cluster.
	ManagementKubeconfig string
}

func (p Provider) isProgram() bool { return strings.HasPrefix(p.Name, programPrefix) }

func (p Provider) check(fleetName string) error {
	switch {
	case p.Name == clusterAPI && fleetName != "kubernetes":
		return errors.New("--provider clusterapi goes only with --fleet kubernetes")
	case p.Name != clusterAPI && p.ManagementKubeconfig != "":
		return errors.New("--management-kubeconfig goes only with --provider clusterapi")
	case p.Name == "" || p.Name == clusterAPI:
	case !p.isProgram() || p.Name == programPrefix:
		return fmt.Errorf("the provider %q is not supported; use exec:PROGRAM or clusterapi", p.Name)
	case fleetName != "kubernetes" && !strings.HasPrefix(fleetName, "sandbox"):
		return errors.New("--provider goes only with --fleet kubernetes or sandbox:DIR")
	}
	return nil
}

// program returns nil if the provider is no program. A command that only looks never calls it, so needs no such file.
func (p Provider) program() (replace.Provider, error) {
	path, isProgram := strings.CutPrefix(p.Name, programPrefix)
	if !isProgram {
		return nil, nil
	}
	if p.Timeout <= 0 {
		return nil, errors.New("--provider-timeout must be more than 0")
	}
	switch _, err := exec.LookPath(path); {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("the provider %q cannot be run; see that it is executable", path)
	case err != nil:
		return nil, fmt.Errorf("--provider takes the path of a program, with no arguments: %w", err)
	}
	return replace.Program{Path: path, Timeout: p.Timeout}, nil
}

// CheckPools refuses what the provider would, for a plan that opens no fleet.
func (p Provider) CheckPools(repository *policy.Repository) error {
	if p.Name != clusterAPI {
		return nil
	}
	return clusterapi.CheckPools(repository)
}
