package gitindex

import (
	"io/fs"
	"syscall"
	"time"
)

func changeTime(info fs.FileInfo) (changed time.Time, known bool) {
	stat, known := info.Sys().(*syscall.Stat_t)
	if !known {
		return time.Time{}, false
	}
	return time.Unix(stat.Ctimespec.Unix()), true
}
