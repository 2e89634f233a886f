package bwrap

import (
	"berth/fingerprint"
	"berth/runtime/hosttool"
)

// hostTools shows the installations of the tools, and puts them on PATH.
func (l *launch) hostTools(tools []fingerprint.Tool) error {
	if len(tools) == 0 {
		return nil
	}
	view, err := hosttool.ViewOf(tools)
	if err != nil {
		return err
	}

	for _, path := range view.Binds {
		l.bind("--ro-bind", path, path)
	}
	l.cover(view.Hidden)
	l.copies(view.Files)
	l.add("--setenv", "PATH", hosttool.SearchPath(tools))
	return nil
}

// cover puts an empty file over each path.
func (l *launch) cover(paths []string) {
	for _, path := range paths {
		l.add("--perms", "0444", "--ro-bind-data", l.text(""), path)
	}
}

func (l *launch) copies(files []hosttool.File) {
	for _, file := range files {
		if file.Link == "" {
			l.write(file.Path, file.Content)
			continue
		}
		l.parents(file.Path)
		l.add("--symlink", file.Link, file.Path)
	}
}
