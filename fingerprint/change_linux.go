package fingerprint

import (
	"io/fs"
	"syscall"
	"time"
)

func changeOf(info fs.FileInfo) (inode uint64, changed time.Time) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, time.Unix(stat.Ctim.Unix())
}
