// Command mkimage packs a simmer binary into an image, for the Makefile and the Containerfile.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/simmer-gitops/simmer/hack/image"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run() error {
	program := flag.String("binary", "", "a static simmer for Linux")
	name := flag.String("name", image.Name, "the name of the image in the archive")
	archive := flag.String("archive", "", "write an OCI archive to this file")
	tree := flag.String("tree", "", "write the image's files to this folder")
	flag.Parse()
	if *program == "" || (*archive == "") == (*tree == "") {
		return errors.New("give -binary, and either -archive or -tree")
	}
	binary, err := os.ReadFile(*program)
	if err != nil {
		return err
	}
	if *tree != "" {
		return image.WriteTree(*tree, binary)
	}
	var whole bytes.Buffer
	if err := image.Write(&whole, binary, *name); err != nil {
		return err
	}
	return os.WriteFile(*archive, whole.Bytes(), 0o644)
}
