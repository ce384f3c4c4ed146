// Package metrics shows the loop to Prometheus. Labels hold only the names of pools, states and levels.
package metrics

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// Metrics are those of one reconciler.
type Metrics struct {
	registry        *prometheus.Registry
	fetches, starts *prometheus.CounterVec
	lastFetch       *prometheus.GaugeVec
	status          *statusCollector
}

// New returns Metrics with a registry of their own.
func New() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		fetches:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "simmer_fetches_total", Help: "Looks at the remote, by result."}, []string{"result"}),
		starts:   prometheus.NewCounterVec(prometheus.CounterOpts{Name: "simmer_changes_started_total", Help: "Changes begun on nodes."}, []string{"pool", "level"}),
		// A vector without labels has no sample until it is set, so a standby shows none.
		lastFetch: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "simmer_last_fetch_timestamp_seconds", Help: "When the remote was last read."}, nil),
		status: &statusCollector{
			commit: prometheus.NewDesc("simmer_commit_info", "The commit that is being reconciled.", []string{"commit"}, nil),
			state:  prometheus.NewDesc("simmer_state", "1 for the state of that commit, and 0 for the others.", []string{"state"}, nil),
			since:  prometheus.NewDesc("simmer_state_since_timestamp_seconds", "When the commit reached its state.", nil, nil),
			nodes:  prometheus.NewDesc("simmer_nodes", "Nodes by pool and state. Drifted and Lent nodes are also among the others.", []string{"pool", "state"}, nil),
		},
	}
	m.fetches.WithLabelValues("ok")
	m.fetches.WithLabelValues("error")
	m.registry.MustRegister(m.fetches, m.starts, m.lastFetch, m.status, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Looked counts a look at the remote.
func (m *Metrics) Looked(err error) {
	if err != nil {
		m.fetches.WithLabelValues("error").Inc()
		return
	}
	m.fetches.WithLabelValues("ok").Inc()
	m.lastFetch.WithLabelValues().SetToCurrentTime()
}

// Started counts a change.
func (m *Metrics) Started(pool string, level disruption.Level) {
	m.starts.WithLabelValues(pool, string(level)).Inc()
}

// Show replaces the state and the counts of nodes.
func (m *Metrics) Show(event reconciler.Event) { m.status.event.Store(&event) }

// statusCollector reads one event whole, so that a scrape never sees half of two.
type statusCollector struct {
	commit, state, since, nodes *prometheus.Desc
	event                       atomic.Pointer[reconciler.Event]
}

func (c *statusCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.commit, c.state, c.since, c.nodes} {
		out <- desc
	}
}

func (c *statusCollector) Collect(out chan<- prometheus.Metric) {
	event := c.event.Load()
	if event == nil || event.Status.State == "" {
		return
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(c.commit, 1, string(event.Commit))
	gauge(c.since, event.Status.Since.Unix())
	for _, state := range []plan.State{plan.Failed, plan.Progressing, plan.Paused, plan.Waiting, plan.Succeeded} {
		var value int64
		if state == event.Status.State {
			value = 1
		}
		gauge(c.state, value, string(state))
	}
	for _, pool := range event.Status.Pools {
		for state, count := range map[plan.NodeState]int{
			plan.NodeUpdated: pool.Updated, plan.NodeUpdating: pool.Updating, plan.NodeWaiting: pool.Waiting,
			plan.NodeHeld: pool.Held, plan.NodeFailed: pool.Failed, plan.NodeDrifted: pool.Drifted, plan.NodeLent: pool.Lent,
		} {
			gauge(c.nodes, int64(count), pool.Name, string(state))
		}
	}
}
