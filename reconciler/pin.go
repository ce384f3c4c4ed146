package reconciler

import (
	"context"
	"errors"
	"io"
	"maps"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/render"
)

// pin gives each remote file that declares no hash a digest, so that all nodes
// get the same bytes. A digest stays for as long as the plans hold its URL:
// otherwise a change upstream would disturb nodes with no commit.
func (g *goals) pin(ctx context.Context, result *loaded) error {
	var pins map[string]string
	for _, pool := range result.repository.Pools {
		downloads := pool.Config.Downloads()
		if len(downloads) == 0 {
			continue
		}
		if pins == nil {
			var err error
			if pins, err = g.knownPins(ctx); err != nil {
				return err
			}
		}
		for _, d := range downloads {
			if g.pinning {
				g.pinOne(ctx, pool.Config, d, pins, result)
			}
		}
		pool.Config = pool.Config.Pinned(pins)
	}
	return nil
}

// knownPins are those of this reconciler's last plan; where that has none, of
// the others', since hosts that take turns must all get the same bytes; and
// else the nodes' own, so that a deleted plan branch changes no node.
func (g *goals) knownPins(ctx context.Context) (map[string]string, error) {
	refs, err := g.Source.Look(ctx)
	if err != nil {
		return nil, err
	}
	observation, err := g.nodes.Observe(ctx, fleet.Goal{})
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for _, target := range observation.Targets {
		maps.Copy(pins, target.Pins)
	}
	for _, name := range append(refs.NoteNames(), g.Name) {
		_, last, err := lastPlan(ctx, g.Source, name)
		if _, newer := errors.AsType[plan.NewerFormatError](err); newer && name != g.Name {
			continue
		} else if err != nil {
			return nil, err
		}
		maps.Copy(pins, last.Pins())
	}
	return pins, nil
}

func (g *goals) pinOne(ctx context.Context, config *render.Config, d render.Download, pins map[string]string, result *loaded) {
	at, remote := d.Entry.Origin(), d.Remote
	switch scheme, _, _ := strings.Cut(remote.URL, ":"); {
	case !download.Supported(remote.URL):
		result.faults.Errorf(at, "%s: the scheme %s is not supported; serve the file over https, or list it in the Pool's firstBootOnly", d.Entry.Name, scheme)
	case remote.Hash != "" || pins[remote.ID()] != "":
	case strings.Contains(remote.Symbolic(), "${node.name}"):
		result.faults.Errorf(at, "%s: a URL with ${node.name} cannot be pinned for a whole pool; declare verification.hash", d.Entry.Name)
	default:
		g.Log.Info("pinning a download", "path", d.Entry.Name)
		digest, err := digestOf(ctx, config, remote)
		if err != nil {
			result.faults.Errorf(at, "downloading %s: %v", d.Entry.Name, err)
			result.doubtful = true
		}
		pins[remote.ID()] = digest
	}
}

func digestOf(ctx context.Context, config *render.Config, remote *render.Remote) (string, error) {
	// Only a header can still hold the node's name, and no node is asking.
	const asker = "simmer"
	filled, err := config.Fill(&render.Entry{File: &render.File{Parts: []render.Part{{Remote: remote}}}}, asker)
	if err != nil {
		return "", err
	}
	network, err := config.FilledNetwork(asker)
	if err != nil {
		return "", err
	}
	return download.Get(ctx, filled.File.Parts[0].Remote, network, download.MaxFile, io.Discard)
}
