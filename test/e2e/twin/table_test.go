//go:build linux

package twin

import (
	"maps"
	"os"
	"slices"
	"testing"
)

// history is an instance, and how it changes from one commit to the next.
type history struct {
	first instance
	// edits holds the settings that each commit changes.
	edits []string
}

// system and rootless start a part on some settings, and change more of them in each commit.
func system(p *part, first string, edits ...string) history {
	return history{first: instance{part: p}.with(first), edits: edits}
}

func rootless(p *part, first string, edits ...string) history {
	return history{first: instance{part: p, user: "core"}.with(first), edits: edits}
}

// table is histories that run side by side on one pair of machines, since a commit costs a reboot however much it holds.
type table struct {
	histories []history
	// failures names the commits, from 0, that are first made with a failure, and then without.
	failures map[int]failure
}

func (tb table) run(t *testing.T) {
	t.Parallel()
	var instances []instance
	commits := 0
	for _, h := range tb.histories {
		instances = append(instances, h.first)
		commits = max(commits, len(h.edits))
	}
	p := startPair(t, instances)
	for number := range commits {
		instances = slices.Clone(instances)
		for index, h := range tb.histories {
			if number < len(h.edits) {
				instances[index] = instances[index].with(h.edits[number])
			}
		}
		if tb.failures[number] != noFailure {
			p.assertEqualToReboot(commit{instances: instances, failure: tb.failures[number]})
		}
		p.assertEqualToReboot(commit{instances: instances})
	}
}

// unitsTable needs no containers, so its commits are cheap.
var unitsTable = table{
	failures: map[int]failure{2: byService},
	histories: []history{
		system(service, "state=absent", "state=enabled", "args=2", "state=disabled", "state=enabled"),
		system(service, "", "state=masked", "state=enabled", "name=b", "state=absent"),
		system(service, "", "dropin=1", "dropin=2", "dropin=none", "env=2"),
		system(service, "", "conf=2", "script=2", "link=2", "linked=2"),
		system(service, "", "comment=2", "description=2", "", "args=2 env=2 conf=2 dropin=1"),
		system(service, "state=disabled", "args=2", "conf=2", "dropin=1", "state=absent"),
		system(vendorService, "", "dropin=1", "state=disabled", "state=enabled", "state=masked"),
		system(sharedEnvironment, "", "env=2", "readers=bc", "env=3"),
		system(template, "", "args=2", "a=2", "instances=b", "instances=a"),
		system(template, "by=wants instances=a", "instances=ab", "dropin=1", "args=2", "instances=b"),
		system(target, "members=a", "members=ab", "a=2", "state=disabled", "state=enabled"),
		system(target, "state=absent partOf=no", "state=enabled", "members=b", "state=disabled"),
		system(chain, "", "a=2", "a=3 b=2 c=2", "stateA=disabled", "b=3"),
		system(chain, "bOnA=PartOf cOnB=BindsTo", "a=2", "stateA=disabled", "stateA=enabled", "c=2"),
		system(chain, "bOnA=Wants stateA=disabled stateB=disabled", "a=2", "stateC=disabled", "stateC=enabled"),
		system(socket, "", "args=2", "port=2", "state=disabled", "state=enabled"),
		system(socket, "state=absent", "state=enabled", "conf=2", "port=2 args=2", "state=absent"),
		system(timer, "", "day=2", "args=2 script=2", "state=disabled", "state=enabled conf=2"),
		system(timer, "state=absent", "state=enabled", "", "state=absent"),
		system(pathUnit, "", "watch=2", "args=2", "state=disabled", "state=enabled"),
		system(onDemand, "state=absent", "state=enabled", "args=2", "script=2 conf=2", "state=absent"),
		system(bootJob, "", "conf=2", "state=disabled", "state=enabled", "args=2"),
		system(bootJob, "remains=no state=absent", "state=enabled", "conf=2", "script=2"),
		system(prerequisite, "", "conf=2", "a=2", "args=2 b=2"),
		system(prerequisite, "relation=Requires", "conf=2", "a=2", "args=2 b=2"),
		system(prerequisite, "remains=no", "conf=2", "a=2", "args=2 b=2"),
		system(prerequisite, "remains=no relation=Requires", "conf=2", "a=2", "args=2 b=2"),
		system(stamped, "", "args=2", "script=2", "conf=2", "state=absent"),
		system(stamped, "state=absent", "", "state=enabled", "args=2"),
		system(firstBoot, "state=absent", "state=enabled", "args=2", "script=2"),
		system(selfDisabling, "", "args=2", "script=2", "args=3", "state=absent"),
		system(selfDisabling, "state=absent", "", "state=enabled", "args=2"),
		system(linger, "lingers=no", "lingers=yes", "args=2", "lingers=no"),
		rootless(service, "state=absent", "state=enabled", "env=2", "dropin=1", "state=disabled"),
		rootless(service, "", "script=2", "state=masked", "state=enabled", "state=absent"),
		rootless(timer, "", "day=2", "args=2"),
		rootless(chain, "", "a=2", "", "b=2"),
	},
}

// quadletsTable has the commonest changes to containers. Each container adds to the cost of each commit.
var quadletsTable = table{
	failures: map[int]failure{0: byCheck},
	histories: []history{
		system(container, "", "image=2", "page=2"),
		system(pod, "", "a=2", "members=b"),
		system(builtImage, "", "conf=2", "state=absent"),
		system(volume, "state=absent", "", "state=enabled"),
		rootless(container, "", "conf=2", "image=2"),
	},
}

// longTables have each change to each type of quadlet. Some of their commits are rolled back first.
func longTables() map[string]table {
	tables := map[string]table{}
	failures := map[int]failure{0: byCheck, 1: byService, 2: byCheck, 3: byCheck}
	for name, in := range map[string]func(*part, string, ...string) history{"root": system, "rootless": rootless} {
		tables[name+" containers"] = table{failures: failures, histories: []history{
			in(container, "state=absent", "state=enabled", "image=2", "state=disabled", "state=enabled", "state=absent"),
			in(container, "", "conf=2", "page=2", "extra=1", "extra=none", "env=2"),
			in(container, "", "dropin=1", "prefix=1", "prefix=none", "serviceName=1", "serviceName=2 image=2"),
			in(container, "", "comment=2", "", "args=2"),
			in(allContainers, "", "", "", "", "", "", "common=1", "common=none"),
		}}
		tables[name+" images and volumes"] = table{failures: failures, histories: []history{
			in(pulledImage, "", "image=2", "state=absent", "state=enabled"),
			in(builtImage, "", "conf=2", "image=2", "args=2", "state=absent", "state=enabled conf=3"),
			in(volume, "state=absent", "state=enabled", "label=2", "args=2", "state=absent", "state=enabled"),
			in(kube, "", "image=2", "env=2", "state=disabled", "state=enabled", "state=absent"),
		}}
		tables[name+" pods"] = table{failures: failures, histories: []history{
			in(pod, "members=a", "a=2", "label=2", "members=b", "members=ab", "state=absent"),
			in(pod, "", "a=2", "a=3 b=2", "label=2", "members=a a=1", "state=disabled"),
			in(pod, "state=absent", "state=enabled", "state=absent"),
		}}
	}
	tables["networks"] = table{failures: failures, histories: []history{
		system(network, "state=absent", "state=enabled", "label=2", "args=2", "state=absent", "state=enabled"),
	}}
	tables["units, each commit rolled back"] = table{
		failures:  map[int]failure{0: byCheck, 1: byCheck, 2: byCheck, 3: byCheck},
		histories: unitsTable.histories,
	}
	return tables
}

func TestUnits(t *testing.T)    { unitsTable.run(t) }
func TestQuadlets(t *testing.T) { quadletsTable.run(t) }

func TestLongTables(t *testing.T) {
	if os.Getenv(seedsVariable) == "" {
		t.Skip("`make test-twin` runs the long tables")
	}
	t.Parallel()
	tables := longTables()
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		t.Run(name, tables[name].run)
	}
}
