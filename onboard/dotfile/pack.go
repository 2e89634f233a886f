package dotfile

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"berth/runtime"
)

// A Packer reads the dotfiles of one sandbox, and counts them against the limits.
type Packer struct {
	LeftOut []Notice

	home    string
	filter  filter
	entries int
	bytes   int64
}

// NewPacker returns a Packer that follows the rules.
func NewPacker(rules Rules) *Packer {
	if home, err := filepath.EvalSymlinks(rules.Home); err == nil {
		rules.Home = home
	}
	return &Packer{home: rules.Home, filter: newFilter(rules)}
}

// A leftOutError says why one entry is not copied. The rest of its folder still is.
type leftOutError string

func (e leftOutError) Error() string { return string(e) }

// Pack returns a tar archive of a file or folder, given by its path from the home folder. Symbolic links are
// replaced by what they point to. The archive has no times or owners, so the same files give the same bytes.
func (p *Packer) Pack(ctx context.Context, path string) (string, error) {
	var archive strings.Builder
	out := tar.NewWriter(&archive)
	if err := p.add(ctx, out, path, "/", filepath.Join(p.home, path), nil); err != nil {
		return "", err
	}
	err := out.Close()
	return archive.String(), err
}

// add packs, under the given path, what name leads to from dir. The parents are the real folders being packed.
func (p *Packer) add(ctx context.Context, out *tar.Writer, path, dir, name string, parents []string) error {
	p.entries++
	if p.entries > maxEntries {
		return fmt.Errorf("the dotfiles have more entries than the limit of %d", maxEntries)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if why := p.filter.ofPlace(path); why != "" {
		return leftOutError(why)
	}
	source, info, err := p.resolve(dir, name)
	switch {
	case err != nil:
		return err
	case !utf8.ValidString(path):
		return leftOutError("its name is not UTF-8 text")
	case info.Mode().IsRegular():
		return p.addFile(out, path, source, info)
	case !info.IsDir():
		return leftOutError("it is neither a file nor a folder")
	case slices.ContainsFunc(append(parents, p.home), func(in string) bool { return runtime.Within(in, source) }):
		return leftOutError("it is a symbolic link to a folder above it")
	case len(parents) >= maxDepth:
		return fmt.Errorf("its folders are nested deeper than the limit of %d", maxDepth)
	}
	return p.addFolder(ctx, out, path, modeOf(info), append(parents, source))
}

// addFolder packs the last of the parents.
func (p *Packer) addFolder(ctx context.Context, out *tar.Writer, path string, mode int64, parents []string) error {
	source := parents[len(parents)-1]
	entries, err := os.ReadDir(source)
	if err != nil {
		return unreadable(err)
	}
	if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode}); err != nil {
		return err
	}

	for _, entry := range entries {
		below := path + "/" + entry.Name()
		err := p.add(ctx, out, below, source, entry.Name(), parents)
		if why, ok := errors.AsType[leftOutError](err); ok {
			p.LeftOut = append(p.LeftOut, Notice{below, string(why)})
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *Packer) addFile(out *tar.Writer, path, source string, info fs.FileInfo) error {
	file, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()

	var content bytes.Buffer
	size, err := content.ReadFrom(io.LimitReader(file, maxBytes-p.bytes+1))
	if err != nil {
		return unreadable(err)
	}
	p.bytes += size
	if p.bytes > maxBytes {
		return fmt.Errorf("with ~/%s the dotfiles are larger than the limit of %d MiB", path, maxBytes>>20)
	}
	if why := p.filter.ofContent(content.Bytes()); why != "" {
		return leftOutError(why)
	}

	header := tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: modeOf(info), Size: size}
	if err := out.WriteHeader(&header); err != nil {
		return err
	}
	_, err = content.WriteTo(out)
	return err
}

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// resolve returns the real path that name leads to from the real folder dir. Unlike filepath.EvalSymlinks, it judges
// every entry on the way, so that no chain of symbolic links leads into or through a private folder.
func (p *Packer) resolve(dir, name string) (source string, info fs.FileInfo, err error) {
	source, ahead := dir, strings.Split(name, "/")
	for links := 0; len(ahead) > 0; {
		next := filepath.Join(source, ahead[0])
		ahead = ahead[1:]

		info, err = os.Lstat(next)
		switch {
		case err != nil:
			return "", nil, unreadable(err)
		case p.filter.ofEntry(info) != "":
			return "", nil, leftOutError(p.filter.ofEntry(info))
		case info.Mode().Type() != fs.ModeSymlink:
			source = next
			continue
		}

		target, err := os.Readlink(next)
		if err != nil {
			return "", nil, unreadable(err)
		}
		links++
		if links > maxLinks {
			return "", nil, leftOutError("its symbolic links form a loop")
		}
		if filepath.IsAbs(target) {
			source = "/"
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return source, info, nil
}

func modeOf(info fs.FileInfo) int64 { return int64(info.Mode().Perm()) }

// unreadable leaves out what is missing. Any other failure stops the copy: to leave such a file out would delete
// the copy that the sandbox already has.
func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return leftOutError("it does not exist, or is a symbolic link to nothing")
	}
	return err
}
