package render

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
)

// localIgnition expands a merged Ignition file. Like any other local file, it is filled in only if it is a template.
func (c *compilation) localIgnition(ctx context.Context, file LocalFile, data []byte) {
	if slices.ContainsFunc(c.pool.Templates, file.Matches) {
		c.result.locals = append(c.result.locals, file)
		if source, _, faults := ParseIgnition(file.Name, data); !c.include(faults) {
			c.source(ctx, source)
		}
		return
	}
	first := len(c.result.fragments)
	c.ignitionChild(ctx, file.Name, data, diag.Position{File: file.Name})
	text, _ := searchableText(data)
	file.Unfilled, file.Line = c.findFillable(text)
	for _, decoded := range decodedTexts(c.result.fragments[first:]) {
		if file.Unfilled != "" && file.Unfilled != nodeName {
			break
		}
		text, _ := searchableText(decoded)
		if name, _ := c.findFillable(text); name != "" && name != file.Unfilled {
			file.Unfilled, file.Line = name, 1
		}
	}
	c.result.locals = append(c.result.locals, file)
}

// decodedTexts are what an Ignition file can hide in data URLs: the configs that it embeds, and the contents of files.
func decodedTexts(fragments []*fragment) [][]byte {
	var texts [][]byte
	for _, f := range fragments {
		config, _ := json.Marshal(f.config) // It was read from JSON.
		texts = append(texts, config)
		for _, file := range f.config.Storage.Files {
			for _, resource := range append(slices.Clip(file.Append), file.Contents) {
				texts = append(texts, f.data[resource.Source])
			}
		}
	}
	return texts
}
