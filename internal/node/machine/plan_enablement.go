package machine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

var errHostSpecifier = errors.New("its [Install] section has a specifier that depends on the host, " +
	"such as %H, so it cannot be enabled; write the name out, or use ${node.name}")

// claimEnablement plans the links that enable units. It covers not only the units that are written, but also
// those whose links change with another entry: a template, a unit written as a file, or a unit of their Also=.
func (p *planner) claimEnablement(ctx context.Context) error {
	if len(p.assignment.Write) == 0 {
		return nil
	}
	var units []render.Key
	hasLinks := func(e *render.Entry) bool { return e.Unit != nil && e.Unit.Enabled != nil && !p.keeps(e.Key) }
	err := p.each(ctx, hasLinks, func(e *render.Entry) error {
		if p.linksChange(e) && !p.staysDisabled(e) {
			units = append(units, e.Key)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := p.releaseAll(func(o owner) bool { return o.Enablement && slices.Contains(units, o.Key) }); err != nil {
		return err
	}
	isChanged := func(e *render.Entry) bool { return slices.Contains(units, e.Key) }
	return p.each(ctx, isChanged, func(e *render.Entry) error { return p.claimLinks(ctx, e) })
}

// linksChange reports whether a unit is written, or needs other links after the change than before it.
func (p *planner) linksChange(e *render.Entry) bool {
	old := cmp.Or(p.current.Config, p.assignment.To)
	before, errBefore := p.machine.desiredLinks(p.unplanned(), old, e)
	after, errAfter := p.machine.desiredLinks(p.view, p.assignment.To, e)
	same := slices.EqualFunc(before, after, func(a, b desiredPath) bool {
		return a.path == b.path && a.target == b.target
	})
	return p.writes(e.Key) || !same || (errBefore == nil) != (errAfter == nil)
}

// claimLinks plans the links of one unit. If the config says how the unit is enabled, its other links go.
func (p *planner) claimLinks(ctx context.Context, e *render.Entry) error {
	desired, err := p.machine.desiredLinks(p.view, p.assignment.To, e)
	if err != nil {
		return err
	}
	name := unitfile.Name(e.Unit.Name)
	unit, err := unitfile.Load(p.view, name)
	if err != nil {
		return err
	}
	if *e.Unit.Enabled && unit.DependsOnHost() {
		return errHostSpecifier
	}
	if p.current.Config == nil {
		desired, err = p.leaveIgnored(e, desired)
		if err != nil {
			return err
		}
	}
	if err := p.claimAll(ctx, desired); err != nil || !setsInstall(e.Unit) {
		return err
	}
	return p.removeStaleLinks(ctx, e)
}

// removeStaleLinks removes the links to a unit that its [Install] does not ask for. A first-seen node keeps those
// of its OS image, as it would under Ignition.
func (p *planner) removeStaleLinks(ctx context.Context, e *render.Entry) error {
	stale, err := p.unclaimedLinks(unitfile.Existing(p.view, unitfile.Name(e.Unit.Name)))
	if err != nil {
		return err
	}
	for _, want := range linksAsPaths(e.Key, roleAbsent, stale) {
		inImage, err := p.mayBeVendors(want.path)
		if err == nil && (!inImage || p.current.Config != nil) {
			err = p.claim(ctx, want)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setsInstall reports whether the config, and not the vendor, says how a unit is enabled.
func setsInstall(unit *render.Unit) bool {
	return !isTrue(unit.Mask) && (unit.Contents != "" ||
		slices.ContainsFunc(unit.Dropins, func(d render.Dropin) bool { return strings.Contains(d.Contents, "[Install]") }))
}

// unclaimedLinks returns those of links that no entry has claimed, with resolved paths.
func (p *planner) unclaimedLinks(links []unitfile.Link, err error) ([]unitfile.Link, error) {
	var unheld []unitfile.Link
	for _, link := range links {
		at, err := rootfs.Resolve(p.view, link.Path)
		if err != nil {
			return nil, err
		}
		if len(p.records[at].Owners) == 0 {
			unheld = append(unheld, unitfile.Link{Path: at, Target: link.Target})
		}
	}
	return unheld, err
}
