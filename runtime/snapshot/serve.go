package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"golang.org/x/sys/unix"

	"berth/journal"
)

// A request is a line of JSON from the host.
type request struct {
	Op     string   `json:"op"`
	Roots  []string `json:"roots,omitempty"`
	Skip   []string `json:"skip,omitempty"`
	Spared spared   `json:"spared,omitempty"`
	Plain  bool     `json:"plain,omitempty"`
	// Stamps asks for the stamps of files. Known is how many stamps follow the line, of files that the host has.
	Stamps bool `json:"stamps,omitempty"`
	Known  int  `json:"known,omitempty"`
	// ID is that of a restore.
	ID        string `json:"id,omitempty"`
	MoveAside bool   `json:"move_aside,omitempty"`
	Prefix    string `json:"prefix,omitempty"`
	// Over is the folder over which a tree's workspace is laid.
	Over string `json:"over,omitempty"`
}

const (
	opSend     = "send"    // answered with a tree
	opReceive  = "receive" // followed by a tree, which is staged if there is an id
	opCheck    = "check"
	opActivate = "activate" // followed by a tree's tops
	opRemove   = "remove"   // all in the roots that begins with the prefix
)

func (c Conn) ask(r request) error {
	return cut(errors.Join(json.NewEncoder(c.out).Encode(r), c.out.Flush()))
}

// stageName is the folder, in each root, where a restore with an id is staged.
func stageName(id string) string { return ".berth-restore-" + id }

// A stage has one of these. The rename from the first to the second records that
// the old files are gone, so that rolling forward never deletes a new one.
const (
	incoming = "incoming"
	moving   = "moving"
)

// Serve is the guest's side. roots has the folder of Workspace and that of Home.
func Serve(c Conn, roots map[string]string) error {
	for {
		line, err := c.in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var r request
		if err = cmp.Or(err, json.Unmarshal(line, &r)); err != nil {
			return err
		}
		if err := c.finish(answer(c, r, roots)); err != nil {
			return err
		}
	}
}

func answer(c Conn, r request, roots map[string]string) error {
	switch r.Op {
	case opSend:
		stamps, err := newStamper(c, r)
		if err != nil {
			return err
		}
		files := reader{Conn: c, skip: r.Skip, spared: r.Spared, plain: r.Plain, own: true, stamps: stamps}
		for _, name := range r.Roots {
			if err := files.visit(unix.AT_FDCWD, roots[name], name, nil, nil); err != nil {
				return err
			}
		}
		return nil
	case opReceive:
		w := writer{Conn: c, roots: roots}
		if r.Over != "" {
			w.roots, w.over = map[string]string{Workspace: r.Over}, true
		}
		if r.ID == "" {
			return w.receive()
		}
		w.stage = stageName(r.ID)
		return durably(roots, w.receive)
	case opCheck:
		return checkStage(r.ID, roots)
	case opActivate:
		return activate(c, r, roots)
	case opRemove:
		return removeTops(r.Prefix, roots)
	}
	return fmt.Errorf("this sandbox does not support the request %q", r.Op)
}

// durably returns once what write has written is on disk. The disk works meanwhile, and not only afterwards.
func durably(roots map[string]string, write func() error) (failure error) {
	const pause = 200 * time.Millisecond
	written := make(chan error)
	go func() { written <- write() }()
	for {
		select {
		case err := <-written:
			if err = cmp.Or(err, failure); err != nil {
				return err
			}
			return syncAll(roots)
		case <-time.After(pause):
			failure = cmp.Or(failure, syncAll(roots))
		}
	}
}

func syncAll(roots map[string]string) error {
	for dir := range maps.Values(roots) {
		if err := journal.SyncFileSystem(dir); err != nil {
			return err
		}
	}
	return nil
}
