package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Unpack writes some of a tree's roots into a guest whose folders are empty.
func (s *Store) Unpack(ctx context.Context, c Conn, tree Tree, roots ...string) error {
	return s.send(ctx, c, "", tree, roots)
}

// Stage writes a tree beside a guest's files and changes none of them. When it
// returns, every digest has been checked and all is on disk.
func (s *Store) Stage(ctx context.Context, c Conn, id string, tree Tree) error {
	return s.send(ctx, c, stageName(id), tree, []string{Home, Workspace})
}

func (s *Store) send(ctx context.Context, c Conn, stage string, tree Tree, roots []string) error {
	if err := c.ask(request{Op: opReceive, Stage: stage}); err != nil {
		return err
	}
	err := pipeline(ctx, func(add func(step) (*batch, error)) error {
		wanted := false
		return s.Walk(tree, func(_ func() string, e Entry) error {
			if e.Depth == 0 {
				wanted = slices.Contains(roots, string(e.Name))
			}
			if !wanted {
				return nil
			}
			_, err := add(step{entry: &e})
			for i := 0; i < len(e.Chunks) && err == nil; i++ {
				_, err = add(step{digest: e.Chunks[i], size: int(min(chunkSize, e.Size-int64(i)*chunkSize))})
			}
			return err
		})
	}, s.getBatch, func(b *batch) (err error) {
		data := b.data
		for i := 0; i < len(b.steps) && err == nil; i++ {
			if step := b.steps[i]; step.entry != nil {
				err = c.write(*step.entry)
			} else {
				_, err = c.out.Write(data[:step.size])
				data, err = data[step.size:], cut(err)
			}
		}
		return err
	})
	if err != nil {
		return err // in the middle of a file, so the Conn is of no more use
	}
	return conclude(c)
}

func conclude(c Conn) error {
	if err := c.finish(nil); err != nil {
		return err
	}
	return c.await()
}

func (s *Store) getBatch(b *batch) (err error) {
	b.data = slices.Grow(b.data, 2*chunkSize+decoderSlack)
	for i := 0; i < len(b.steps) && err == nil; i++ {
		if b.steps[i].entry == nil {
			b.data, b.scratch.frame, err = s.get(b.steps[i].digest, b.data, b.scratch.frame)
		}
	}
	return err
}

// Tops returns a tree's roots and the folders just below them, which Activate needs.
func (s *Store) Tops(tree Tree) (tops []Entry, err error) {
	err = s.Walk(tree, func(_ func() string, e Entry) error {
		if e.Kind == Folder && e.Depth <= 1 {
			tops = append(tops, e)
		}
		return nil
	})
	return tops, err
}

// Activate puts what was staged in place of all else. It can be repeated from any point, and needs no store.
func Activate(c Conn, id string, tops []Entry) error {
	err := c.ask(request{Op: opActivate, Stage: stageName(id)})
	for _, e := range tops {
		err = errors.Join(err, c.write(e))
	}
	if err != nil {
		return err
	}
	return conclude(c)
}

// Discard removes what was staged, if anything.
func Discard(c Conn, id string) error {
	return cmp.Or(c.ask(request{Op: opDiscard, Stage: stageName(id)}), c.await())
}
