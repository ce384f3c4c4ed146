package policy

import (
	"regexp"
	"time"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// ReplaceOptions say when and how fast a pool's nodes are replaced.
type ReplaceOptions struct {
	// Position is that of the Pool's replace field; zero if it has none.
	Position diag.Position
	// MaxSurge and MaxUnavailable may each be 0; see Limits.
	MaxSurge, MaxUnavailable Amount
	// Always makes every change a replacement.
	Always bool
	// ReadyTimeout is how long a new machine may take to become a healthy node.
	ReadyTimeout time.Duration
	// UnhealthyAfter is how long a node may be not Ready before it is replaced; 0 is for ever.
	UnhealthyAfter time.Duration
	MaxUnhealthy   Amount
	// MachineDeployment is Cluster API's for the pool, as NAMESPACE/NAME, or "".
	MachineDeployment string
}

func defaultReplaceOptions() ReplaceOptions {
	return ReplaceOptions{
		MaxSurge:     Amount{Value: 1},
		ReadyTimeout: 20 * time.Minute,
		MaxUnhealthy: Amount{Value: 40, Percent: true},
	}
}

// Limits gives how many nodes a pool of that size may have too many, and too few.
// Surge rounds up and unavailable down, but one node can always be replaced.
func (o ReplaceOptions) Limits(size int) (surge, unavailable int) {
	surge, unavailable = o.MaxSurge.Value, o.MaxUnavailable.Value
	if o.MaxSurge.Percent {
		surge = (size*surge + 99) / 100
	}
	if o.MaxUnavailable.Percent {
		unavailable = size * unavailable / 100
	}
	if surge == 0 {
		unavailable = max(1, unavailable)
	}
	return surge, unavailable
}

type replaceSpec struct {
	MaxSurge          yamldoc.At[Amount]   `yaml:"maxSurge"`
	MaxUnavailable    Amount               `yaml:"maxUnavailable"`
	Always            bool                 `yaml:"always"`
	ReadyTimeout      yamldoc.At[duration] `yaml:"readyTimeout"`
	UnhealthyAfter    yamldoc.At[duration] `yaml:"unhealthyAfter"`
	MaxUnhealthy      yamldoc.At[Amount]   `yaml:"maxUnhealthy"`
	MachineDeployment text                 `yaml:"machineDeployment"`
}

var namespacedPattern = regexp.MustCompile(
	`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?/[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`)

func (s replaceSpec) check() (faults diag.List) {
	if s.MaxSurge.IsSet() && s.MaxSurge.Value.Value == 0 && s.MaxUnavailable.Value == 0 {
		faults.Errorf(s.MaxSurge.Position,
			"with maxSurge and maxUnavailable both 0 no node could ever be replaced; raise one of them")
	}
	if s.ReadyTimeout.IsSet() && s.ReadyTimeout.Value == 0 {
		faults.Errorf(s.ReadyTimeout.Position, "readyTimeout must be more than 0")
	}
	if s.UnhealthyAfter.IsSet() && s.UnhealthyAfter.Value == 0 {
		faults.Errorf(s.UnhealthyAfter.Position,
			"unhealthyAfter must be more than 0; leave it out to replace no node for its health")
	}
	switch {
	case !s.MaxUnhealthy.IsSet():
	case !s.UnhealthyAfter.IsSet():
		faults.Errorf(s.MaxUnhealthy.Position,
			"maxUnhealthy has no effect without unhealthyAfter; set that too, or remove this")
	case s.MaxUnhealthy.Value.Value == 0:
		faults.Errorf(s.MaxUnhealthy.Position,
			"with 0 no node could ever be replaced for its health; use at least 1, or remove unhealthyAfter")
	}
	if s.MachineDeployment.IsSet() && !namespacedPattern.MatchString(s.MachineDeployment.Value) {
		faults.Errorf(s.MachineDeployment.Position, "name the MachineDeployment as NAMESPACE/NAME")
	}
	return faults
}

func (s replaceSpec) options(at diag.Position) ReplaceOptions {
	defaults := defaultReplaceOptions()
	return ReplaceOptions{
		Position:          at,
		MaxSurge:          s.MaxSurge.Or(defaults.MaxSurge),
		MaxUnavailable:    s.MaxUnavailable,
		Always:            s.Always,
		ReadyTimeout:      time.Duration(s.ReadyTimeout.Or(duration(defaults.ReadyTimeout))),
		UnhealthyAfter:    time.Duration(s.UnhealthyAfter.Value),
		MaxUnhealthy:      s.MaxUnhealthy.Or(defaults.MaxUnhealthy),
		MachineDeployment: s.MachineDeployment.Value,
	}
}
