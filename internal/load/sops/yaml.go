package sops

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

const metadataKey = "sops"

// readYAML reads JSON too. One MAC covers all the documents of a file, and each repeats the metadata.
func (p *parser) readYAML(text []byte) {
	// This finds the faults of syntax and size. Its documents are of no use here, as it folds merge keys in.
	documents, faults := yamldoc.Parse(p.name, text)
	for _, document := range documents {
		faults = append(faults, document.Faults...)
	}
	if p.faults = faults; faults.HasErrors() {
		return
	}
	hasMetadata := false
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			break
		}
		for _, root := range document.Content {
			found := p.readDocument(root)
			if found != nil && !hasMetadata && found.Decode(&p.file.metadata) != nil {
				p.faults.Errorf(p.at(found), "%v", damaged("SOPS's metadata is malformed"))
			}
			hasMetadata = hasMetadata || found != nil
		}
	}
	if !hasMetadata {
		p.refuse(damaged("this file lacks SOPS's metadata").Error())
	}
}

// readDocument adds the values of a document, and returns its metadata or nil.
func (p *parser) readDocument(root *yaml.Node) (metadata *yaml.Node) {
	if root.Kind != yaml.MappingNode {
		if root.ShortTag() != "!!null" {
			p.faults.Errorf(p.at(root), "%v", damaged("this document is no mapping"))
		}
		return nil
	}
	for field := range slices.Chunk(root.Content, 2) {
		if field[0].Value == metadataKey {
			metadata = field[1]
		} else {
			p.readField(field[0], field[1], place{})
		}
	}
	return metadata
}

// place is the way to a value.
type place struct {
	// parts are the keys and the list indexes.
	parts, keys []string
}

func (p *parser) at(node *yaml.Node) diag.Position {
	return diag.Position{File: p.name, Line: node.Line, Column: node.Column}
}

func (p *parser) readField(key, value *yaml.Node, parent place) {
	if key.ShortTag() == "!!merge" {
		p.faults.Errorf(p.at(key), "a merge key cannot be part of a secret's name; write the values out with `sops edit`")
		return
	}
	p.readValue(value, place{
		parts: append(slices.Clip(parent.parts), key.Value),
		keys:  append(slices.Clip(parent.keys), key.Value),
	})
}

func (p *parser) readValue(node *yaml.Node, here place) {
	switch node.Kind {
	case yaml.AliasNode:
		p.readValue(node.Alias, here)
	case yaml.MappingNode:
		for field := range slices.Chunk(node.Content, 2) {
			p.readField(field[0], field[1], here)
		}
	case yaml.SequenceNode:
		for i, item := range slices.DeleteFunc(slices.Clone(node.Content), isComment) {
			p.readValue(item, place{parts: append(slices.Clip(here.parts), strconv.Itoa(i)), keys: here.keys})
		}
	default:
		text, hashed := scalarOf(node)
		p.file.Values = append(p.file.Values, Value{
			Name:     strings.Join(here.parts, "."),
			Position: p.at(node),
			Stored:   text,
			keys:     here.keys,
			hashed:   hashed,
		})
	}
}

// isComment reports whether an item of a list is a comment, which SOPS has turned into one by encrypting it.
func isComment(item *yaml.Node) bool {
	return strings.HasPrefix(item.Value, ciphertextPrefix) && strings.HasSuffix(item.Value, ",type:comment]")
}

// scalarOf gives a scalar as a secret has it, and as the MAC counts it.
func scalarOf(node *yaml.Node) (text, hashed string) {
	var decoded any
	if node.Decode(&decoded) != nil {
		return node.Value, node.Value
	}
	switch value := decoded.(type) {
	case nil:
	case bool:
		if value {
			return "true", hashedTrue
		}
		return "false", hashedFalse
	case string:
		text = value
	case int:
		text = strconv.Itoa(value)
	case float64:
		text = strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		text = value.Format(time.RFC3339Nano)
	default:
		text = node.Value
	}
	return text, text
}
