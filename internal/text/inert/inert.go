// Package inert keeps users' text from acting as anything but text.
package inert

import (
	"strconv"
	"strings"
	"unicode"
)

// Block escapes what a terminal would act on, and what reorders text, but for line ends and tabs.
func Block(text string) string { return escape(text, "\n\t") }

// Line is like Block, and also keeps the text on one line.
func Line(text string) string { return escape(text, "") }

func escape(text, allowed string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\ufffd") {
		if unicode.IsGraphic(r) || strings.ContainsRune(allowed, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Code is a Markdown code span, in which HTML, links and @mentions do nothing.
func Code(text string) string {
	text = Line(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 || strings.TrimSpace(text) != text || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// Cell is Code for a table, whose cells end at a bar even inside a code span.
func Cell(text string) string {
	// A backslash of the text's own must not undo the escape.
	return strings.ReplaceAll(Code(strings.ReplaceAll(text, `\|`, `\ |`)), "|", `\|`)
}

// Fenced is a Markdown code block.
func Fenced(language, text string) string {
	text = strings.TrimSuffix(Block(text), "\n")
	// GitLab and review bots run a line that starts with a slash, and not all of them know a block.
	text = strings.ReplaceAll("\n"+text, "\n/", "\n /")[1:]
	fence := fenceFor(text, 3)
	return fence + language + "\n" + text + "\n" + fence + "\n"
}

// fenceFor returns a run of backticks longer than any in the text.
func fenceFor(text string, shortest int) string {
	run := 0
	for _, r := range text {
		run++
		if r != '`' {
			run = 0
		}
		shortest = max(shortest, run+1)
	}
	return strings.Repeat("`", shortest)
}
