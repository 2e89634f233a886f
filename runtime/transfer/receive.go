package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"berth/runtime/gitfile"
)

// A Summary is what a copy did.
type Summary struct {
	Files   int   `json:"files"`
	Folders int   `json:"folders"`
	Links   int   `json:"links"`
	Bytes   int64 `json:"bytes"`
	Skipped int   `json:"skipped"`
	// Notices are the first things that the user should know of. Their text may be the sandbox's.
	Notices []Notice `json:"notices,omitempty"`
}

// A Notice is about one path of the target.
type Notice struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// ErrTooLarge says that the files are larger than a Target's MaxBytes.
var ErrTooLarge = errors.New("the files are larger than the limit")

type receiver struct {
	Target
	Summary
	in      *bufio.Reader
	buffer  []byte
	entries int
	read    int64 // of files, the skipped ones too
	warned  bool  // of a repository
	// unreadable is the first entry that the sender could not read. The rest is still copied.
	unreadable error
}

// Receive writes a stream to the target. Whatever the stream says, nothing is written elsewhere.
func (t Target) Receive(in io.Reader) (Summary, error) {
	c := &receiver{Target: t, in: bufio.NewReaderSize(in, bufferSize), buffer: make([]byte, bufferSize)}
	err := c.top()
	if err == nil && c.unreadable != nil {
		err = fmt.Errorf("all that could be read was copied, but not %w", c.unreadable)
	}
	return c.Summary, err
}

func (c *receiver) top() error {
	if said, err := readText(c.in, int64(len(greeting)), maxText); said != greeting {
		return cmp.Or(err, errMalformed)
	}
	r, err := readRecord(c.in)
	if err != nil {
		return err
	}
	if r.kind == kindSkipped || r.kind == kindUnreadable {
		why, err := readText(c.in, r.size, maxText)
		return cmp.Or(err, errors.New("the source cannot be copied: "+why))
	}
	if c.Name == "" && r.kind != kindFolder {
		return errMalformed
	}
	var dir string
	if dir, r.name, err = c.place(r.kind); err != nil {
		return at(c.Path, err)
	}
	f, err := c.open(dir)
	if err != nil {
		return at(c.Path, err)
	}
	defer f.Close()
	if err := c.refusal(f, r); err != nil {
		return at(c.Path, err)
	}
	return c.take(f, r, 0)
}

// refusal says why an entry may not be written, if it may not.
func (c *receiver) refusal(f folder, r record) error {
	if c.GuardGit && f.commandsGit(r.name) {
		return ErrGit
	}
	if r.kind != kindFolder {
		return nil
	}
	info, err := f.Lstat(r.name)
	switch {
	case err != nil:
		return nil //nolint:nilerr // there is nothing to guard, or making the folder reports it
	case os.SameFile(info, c.Private):
		return errPrivate
	case c.GuardGit && gitfile.IsFolder(func(name string) bool { return f.has(r.name + "/" + name) }):
		return ErrGit
	}
	return nil
}

// take writes one entry in f, with all that it holds. In the zero folder it only reads past it.
func (c *receiver) take(f folder, r record, depth int) error {
	path, discard := filepath.Join(f.path, r.name), f.Root == nil
	if c.entries++; c.entries > maxEntries {
		return fmt.Errorf("there are more entries than the limit of %d", maxEntries)
	}
	if !discard && isDotGit(r.name) {
		c.warnOfGit(path)
	}
	if c.Wary {
		r.mode &^= 0o002 // or the sandbox could open a place here to every user
	}
	switch r.kind {
	case kindFolder:
		return c.takeFolder(f, r, path, depth)
	case kindFile:
		return at(path, c.takeFile(f, r))
	case kindLink, kindSkipped, kindUnreadable:
	default:
		return errMalformed
	}
	text, err := readText(c.in, r.size, maxText)
	switch {
	case err != nil || discard:
	case r.kind == kindLink:
		c.Links++
		err = f.putLink(r, text)
	case r.kind == kindUnreadable && c.unreadable == nil:
		c.unreadable = at(path, errors.New(text))
		fallthrough
	default:
		c.skip(path, text)
	}
	return at(path, err)
}

func (c *receiver) takeFile(f folder, r record) error {
	if c.MaxBytes > 0 && r.size > c.MaxBytes-c.read {
		return ErrTooLarge
	}
	if c.read += r.size; f.Root == nil {
		if _, err := io.CopyN(io.Discard, c.in, r.size); err != nil {
			return ErrCut
		}
		return nil
	}
	c.Files, c.Bytes = c.Files+1, c.Bytes+r.size
	return f.putFile(r, c.in, c.buffer)
}

func (c *receiver) takeFolder(parent folder, r record, path string, depth int) (err error) {
	if depth >= maxDepth {
		return errTooDeep
	}
	var f folder
	if parent.Root != nil {
		if f, err = parent.enter(r, path); err != nil {
			return at(path, err)
		}
		defer f.Close()
		c.Folders++
	}
	for {
		entry, err := readRecord(c.in)
		switch {
		case err != nil:
			return err
		case entry.kind == kindEnd:
			if f.fresh && !isDotGit(r.name) && gitfile.IsFolder(f.has) {
				c.warnOfGit(path)
			}
			return at(path, f.finish(r))
		case !isEntryName(entry.name):
			return fmt.Errorf("%w: an entry named %.100q", errMalformed, entry.name)
		}
		into := f
		if f.Root != nil {
			if why := c.refusal(f, entry); why != nil {
				c.skip(filepath.Join(path, entry.name), why.Error())
				into = folder{}
			}
		}
		if err := c.take(into, entry, depth+1); err != nil {
			return err
		}
	}
}

func (c *receiver) skip(path, why string) {
	if c.Skipped++; len(c.Notices) < maxNotices {
		c.Notices = append(c.Notices, Notice{path, "skipped: " + why})
	}
}

// warnOfGit puts its first warning past the limit, or a stream could crowd it out.
func (c *receiver) warnOfGit(path string) {
	if c.GuardGit && (!c.warned || len(c.Notices) < maxNotices) {
		c.warned = true
		c.Notices = append(c.Notices, Notice{
			path, "its hooks and config are the sandbox's: read them before you run git there",
		})
	}
}
