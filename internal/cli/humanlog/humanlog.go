// Package humanlog is a slog handler for people. It writes one short line for each record,
// with no character that could control a terminal.
package humanlog

import (
	"context"
	"io"
	"log"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/inert"
)

// Handler writes lines such as "14:02:11 w1: updated  config=rendered-worker-5c1e".
type Handler struct {
	// out makes each line one write, from any goroutine.
	out    *log.Logger
	level  slog.Level
	prefix string
	attrs  []slog.Attr
}

// NewHandler returns a Handler for the records of that level and higher.
func NewHandler(w io.Writer, level slog.Level) *Handler {
	return &Handler{out: log.New(w, "", 0), level: level}
}

// Enabled implements slog.Handler.
func (h *Handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

// WithAttrs implements slog.Handler.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = slices.Clone(h.attrs)
	for _, attr := range attrs {
		with.attrs = append(with.attrs, slog.Attr{Key: h.prefix + attr.Key, Value: attr.Value})
	}
	return &with
}

// WithGroup implements slog.Handler.
func (h *Handler) WithGroup(name string) slog.Handler {
	with := *h
	with.prefix += name + "."
	return &with
}

// Handle puts the attribute "node" before the message, and "error" after it.
func (h *Handler) Handle(_ context.Context, record slog.Record) error {
	var level, node, cause, rest string
	if record.Level >= slog.LevelError {
		level = "error: "
	} else if record.Level >= slog.LevelWarn {
		level = "warning: "
	}
	add := func(key string, value slog.Value) {
		switch text := value.Resolve().String(); {
		case key == "node":
			node = text + ": "
		case key == "error":
			cause = ": " + text
		case text == "" || strings.ContainsAny(text, ` "`):
			rest += "  " + key + "=" + strconv.Quote(text)
		default:
			rest += "  " + key + "=" + text
		}
	}
	for _, attr := range h.attrs {
		add(attr.Key, attr.Value)
	}
	for attr := range record.Attrs {
		add(h.prefix+attr.Key, attr.Value)
	}
	return h.out.Output(0, record.Time.Format(time.TimeOnly)+" "+inert.Line(level+node+record.Message+cause+rest))
}
