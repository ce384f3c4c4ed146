package machine

import (
	"context"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

func (*simulated) ApplyOSFile(context.Context, disruption.Action) error    { return nil }
func (*simulated) RestoreSysctls(context.Context, map[string]string) error { return nil }

func (*simulated) Sysctls(context.Context, []string) (map[string]string, error) {
	return map[string]string{}, nil
}
