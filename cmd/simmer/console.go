package main

import (
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/simmer-gitops/simmer/internal/humanlog"
	"github.com/simmer-gitops/simmer/internal/plan"
)

type colourMode string

const (
	colourAuto   colourMode = "auto"
	colourAlways colourMode = "always"
	colourNever  colourMode = "never"
)

// console is where a command's results and logs go, and its environment.
type console struct {
	stdout, stderr io.Writer
	getenv         func(string) string
	environ        []string
	colour         colourMode
	verbose        bool
	logFormat      outputFormat
}

func (c *console) addFlags(root *cobra.Command) {
	c.colour, c.logFormat = colourAuto, outputText
	addChoice(root, &c.logFormat, "log-format", "", "how to write logs", outputText, outputJSON)
	addChoice(root, &c.colour, "color", "", "when to colour results; auto needs a terminal and no NO_COLOR", colourAuto, colourAlways, colourNever)
	root.PersistentFlags().BoolVarP(&c.verbose, "verbose", "v", false, "also log each step on each node")
}

func (c *console) palette() plan.Palette {
	if c.colour != colourAuto {
		return c.colour == colourAlways
	}
	file, isFile := c.stdout.(*os.File)
	return plan.Palette(isFile && term.IsTerminal(int(file.Fd())) && c.getenv("NO_COLOR") == "" && c.getenv("TERM") != "dumb")
}

func (c *console) log() *slog.Logger {
	level := slog.LevelInfo
	if c.verbose {
		level = slog.LevelDebug
	}
	if c.logFormat == outputJSON {
		return slog.New(slog.NewJSONHandler(c.stderr, &slog.HandlerOptions{Level: level}))
	}
	return slog.New(humanlog.NewHandler(c.stderr, level))
}
