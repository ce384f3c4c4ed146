//go:build !unix

package rootfs

import (
	"errors"
	"os"
)

// This system has no owners and modes as a machine has, so every operation fails.
var errSystem = errors.New("a machine's files need Linux or macOS")

const workingDirectory, onlyDirectory, noFollow, noWait = 0, 0, 0, 0

func openAt(int, string, int) (int, error)        { return 0, errSystem }
func closeDirectory(int)                          {}
func statAt(int, string) (Info, error)            { return Info{}, errSystem }
func describeOpen(*os.File) (Info, error)         { return Info{}, errSystem }
func writableAt(int, string) error                { return errSystem }
func mkdirAt(int, string, Access) error           { return errSystem }
func symlinkAt(int, string, string, Access) error { return errSystem }
func linkAt(int, string, int, string) error       { return errSystem }
func renameAt(int, string, int, string) error     { return errSystem }
func unlinkAt(int, string) error                  { return errSystem }
func rmdirAt(int, string) error                   { return errSystem }
func chmod(*os.File, Access) error                { return errSystem }
