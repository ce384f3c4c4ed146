//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

func (s *systemd) BootServices(ctx context.Context) ([]string, error) {
	var active []sd.UnitStatus
	if err := s.call(ctx, func(ctx context.Context, conn *sd.Conn) (err error) {
		active, err = conn.ListUnitsByPatternsContext(ctx, []string{"active", "reloading"}, []string{"*.service"})
		return err
	}); err != nil {
		return nil, fmt.Errorf("asking systemd for its services: %w", err)
	}
	var names []string
	for _, unit := range active {
		p, err := s.properties(ctx, unit.Name)
		if err != nil {
			return nil, fmt.Errorf("asking systemd about %s: %w", unit.Name, err)
		}
		if p.startsAtBoot() && !p.failsByItself(time.Now()) {
			names = append(names, unit.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// startsAtBoot also holds for a quadlet, and for what the OS image enables in /usr.
func (p properties) startsAtBoot() bool {
	pulledBy := p.lists("WantedBy", "RequiredBy", "UpheldBy")
	state := property[string](p, "UnitFileState")
	if state == "enabled" || state == "generated" {
		return true
	}
	return state != "enabled-runtime" && slices.Contains(pulledBy, "multi-user.target")
}

// failsByItself reports whether a service's failure would say little about a config: it
// is restarting already, or only waits for the network or the clock, which can be slow.
func (p properties) failsByItself(now time.Time) bool {
	state := p.state()
	started := time.UnixMicro(int64(property[uint64](p, "ActiveEnterTimestamp")))
	justRestarted := state.Restarts > 0 && now.Sub(started) < time.Minute
	onlyWaits := state.Oneshot && strings.Contains(property[string](p, "Id"), "-wait")
	return justRestarted || onlyWaits
}

// StartsAtBoot follows what pulls a unit in, up to the default target.
func (s *systemd) StartsAtBoot(ctx context.Context, unit string) (bool, error) {
	goal, err := s.properties(ctx, "default.target")
	if err != nil {
		return false, fmt.Errorf("asking systemd for its default target: %w", err)
	}
	seen := map[string]bool{unit: true}
	for queue := []string{unit}; len(queue) > 0; queue = queue[1:] {
		p, err := s.properties(ctx, queue[0])
		if err != nil && !isNoUnit(err) {
			return false, fmt.Errorf("asking systemd about %s: %w", queue[0], err)
		}
		if property[string](p, "Id") == property[string](goal, "Id") {
			return true, nil
		}
		givesWay, err := s.givesWay(ctx, p)
		if err != nil {
			return false, err
		}
		for _, puller := range p.lists("WantedBy", "RequiredBy", "UpheldBy", "BoundBy") {
			if !givesWay && !seen[puller] {
				seen[puller] = true
				queue = append(queue, puller)
			}
		}
	}
	return false, nil
}

// givesWay reports whether systemd keeps a unit stopped on purpose: it is not needed, or conflicts with one that runs.
func (s *systemd) givesWay(ctx context.Context, p properties) (bool, error) {
	if p.state().ActiveState != "inactive" {
		return false, nil
	}
	for _, rival := range p.lists("Conflicts", "ConflictedBy") {
		if state, err := s.Unit(ctx, rival); err != nil || state.ActiveState == "active" {
			return err == nil, err
		}
	}
	return property[bool](p, "StopWhenUnneeded") && p.state().Started, nil
}

// lists joins properties that are lists of units.
func (p properties) lists(names ...string) []string {
	var units []string
	for _, name := range names {
		units = append(units, property[[]string](p, name)...)
	}
	return units
}

func (s *systemd) LoadedUnits(ctx context.Context, pattern string) ([]string, error) {
	var loaded []sd.UnitStatus
	if err := s.call(ctx, func(ctx context.Context, conn *sd.Conn) (err error) {
		loaded, err = conn.ListUnitsByPatternsContext(ctx, nil, []string{pattern})
		return err
	}); err != nil {
		return nil, fmt.Errorf("asking systemd for its units: %w", err)
	}
	var names []string
	for _, unit := range loaded {
		names = append(names, unit.Name)
	}
	slices.Sort(names)
	return names, nil
}

func (s *systemd) Triggers(ctx context.Context, unit string) ([]string, error) {
	p, err := s.properties(ctx, unit)
	if err != nil {
		return nil, fmt.Errorf("asking systemd about %s: %w", unit, err)
	}
	return p.lists("Triggers"), nil
}

func (s *systemd) Environment(ctx context.Context) ([]string, error) {
	var printed string
	if err := s.call(ctx, func(_ context.Context, conn *sd.Conn) (err error) {
		printed, err = conn.GetManagerProperty("Environment")
		return err
	}); err != nil {
		return nil, fmt.Errorf("asking systemd for its environment: %w", err)
	}
	// The library gives a manager's property only in its printed form.
	variant, err := dbus.ParseVariant(printed, dbus.SignatureOf([]string{}))
	if err != nil {
		return nil, errors.New("systemd's environment cannot be read")
	}
	env, _ := variant.Value().([]string)
	return env, nil
}
