//go:build !linux && !darwin

package gitindex

import (
	"io/fs"
	"time"
)

func changeTime(fs.FileInfo) (changed time.Time, known bool) { return time.Time{}, false }
