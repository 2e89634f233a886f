package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"berth/journal"
)

// A Snapshot is a tree with both roots, under a tag.
type Snapshot struct {
	Time time.Time `json:"time"`
	Tree Tree      `json:"tree"`
}

// Format names the stored form.
func (Snapshot) Format() (string, int) { return "snapshot", 1 }

// The ways in which a tag is of no use.
var (
	ErrNoSuchTag = errors.New("there is no such snapshot")
	ErrBadTag    = errors.New("a tag is 1 to 63 lower-case letters, digits, dots, hyphens and underscores, and begins with a letter or a digit")
)

// CheckTag allows no capitals, which some file systems would take for the same tag.
func CheckTag(tag string) error {
	if len(tag) > 63 || !regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`).MatchString(tag) {
		return fmt.Errorf("%.70q: %w", tag, ErrBadTag)
	}
	return nil
}

func tagPath(dir, tag string) string { return filepath.Join(dir, "tags", tag+".json") }

// Load reads a snapshot of the store in a folder. It needs no lock.
func Load(dir, tag string) (Snapshot, error) { return load(journal.NewDecoder(kinds()...), dir, tag) }

func load(decoder journal.Decoder, dir, tag string) (Snapshot, error) {
	if err := CheckTag(tag); err != nil {
		return Snapshot{}, err
	}
	record, err := decoder.ReadDocument(tagPath(dir, tag))
	found, ok := record.(Snapshot)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s: %w", tag, ErrNoSuchTag)
	case err == nil && !ok:
		err = &journal.DamagedError{Path: tagPath(dir, tag), Err: errors.New("it is not a snapshot")}
	}
	return found, err
}

// A Listed is a snapshot in a list, or the reason why it could not be read.
type Listed struct {
	Snapshot
	Tag string
	Err error
}

// List returns the snapshots of the store in a folder, oldest first. It needs no lock.
func List(dir string) ([]Listed, error) { return list(journal.NewDecoder(kinds()...), dir) }

func list(decoder journal.Decoder, dir string) (all []Listed, err error) {
	files, err := journal.Names(filepath.Join(dir, "tags"))
	for _, file := range files {
		if tag, ok := strings.CutSuffix(file, ".json"); ok && CheckTag(tag) == nil {
			if found, err := load(decoder, dir, tag); !errors.Is(err, ErrNoSuchTag) {
				all = append(all, Listed{found, tag, err})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Listed) int { return a.Time.Compare(b.Time) })
	return all, err
}

// Commit gives a snapshot its tag, once all that it names is on disk. Until then it is not listed.
func (s *Store) Commit(tag string, snapshot Snapshot) error {
	if err := cmp.Or(CheckTag(tag), s.flush()); err != nil {
		return err
	}
	if _, err := os.Lstat(tagPath(s.dir, tag)); err == nil { // what only the old one named becomes litter
		if err := s.mark(); err != nil {
			return err
		}
		s.littered = true
	}
	if err := journal.WriteDocument(tagPath(s.dir, tag), snapshot); err != nil {
		return err
	}
	if s.littered {
		return s.Collect()
	}
	s.marked = false
	return journal.Remove(s.litterMark())
}

// Remove deletes a snapshot, if there is one, and frees what no other uses.
func (s *Store) Remove(tag string) error {
	if err := CheckTag(tag); err != nil {
		return err
	}
	if err := s.mark(); err != nil && !errors.As(err, new(*journal.WriteError)) { // a full disk is a reason to remove one
		return err
	}
	if err := journal.Remove(tagPath(s.dir, tag)); err != nil {
		return err
	}
	return s.Collect()
}

// Collect frees every object that no snapshot names. While one cannot be read it frees none, since that may name any.
func (s *Store) Collect() error {
	all, err := list(s.decoder, s.dir)
	if err != nil {
		return err
	}
	live := map[Digest]bool{}
	for _, listed := range all {
		if listed.Err != nil || s.reach(listed.Tree, live) != nil {
			return nil //nolint:nilerr // the list and the doctor tell of the damage
		}
	}
	s.sealing.Wait()
	// What is wholly unused goes first, since rewriting the rest takes room.
	used := func(p *pack) func(Digest) bool {
		return func(d Digest) bool { return live[d] && s.objects[d].pack == p }
	}
	if err := s.drop(func(p *pack) bool { return !slices.ContainsFunc(p.Digests, used(p)) }); err != nil {
		return err
	}
	for _, p := range slices.Clone(s.packs) {
		if keep := slices.DeleteFunc(slices.Clone(p.Digests), func(d Digest) bool { return !used(p)(d) }); len(keep) < len(p.Digests) {
			if err := s.rewrite(p, keep); err != nil {
				return err
			}
		}
	}
	s.littered, s.marked = false, false
	return cmp.Or(s.flush(), s.dropUnknown(), journal.Remove(s.litterMark()))
}

// reach adds the objects of a tree to a set.
func (s *Store) reach(tree Tree, set map[Digest]bool) error {
	for _, digest := range tree.Pages {
		set[digest] = true
	}
	return s.Walk(tree, func(_ func() string, e Entry) error {
		for _, digest := range e.Chunks {
			set[digest] = true
		}
		return nil
	})
}

func (s *Store) rewrite(old *pack, keep []Digest) error {
	if err := s.flush(); err != nil {
		return err
	}
	var frame []byte
	for _, digest := range keep {
		var at place
		var err error
		if frame, at, err = s.frame(digest, frame); err == nil {
			err = s.add(digest, frame, int(at.size), true)
		}
		if err != nil {
			return err
		}
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.drop(func(p *pack) bool { return p == old })
}

func (s *Store) drop(unwanted func(*pack) bool) error {
	for _, p := range slices.Clone(s.packs) {
		if !unwanted(p) {
			continue
		}
		for _, digest := range p.Digests {
			if s.objects[digest].pack == p {
				delete(s.objects, digest)
			}
		}
		if p.file.Close(); s.writing == p {
			s.writing = nil
		}
		s.packs = slices.DeleteFunc(s.packs, func(other *pack) bool { return other == p })
		if err := journal.Remove(s.packPath(p.id, ".json")); err != nil {
			return err
		}
		if err := journal.Remove(s.packPath(p.id, ".pack")); err != nil {
			return err
		}
	}
	return nil
}

// dropUnknown removes what killed writers left, and damaged packs, which no snapshot has turned out to need.
func (s *Store) dropUnknown() error {
	files, err := journal.Names(filepath.Join(s.dir, "packs"))
	for _, file := range files {
		if !slices.ContainsFunc(s.packs, func(p *pack) bool { return file == p.id+".pack" || file == p.id+".json" }) {
			err = cmp.Or(err, journal.Remove(s.packPath(file, "")))
		}
	}
	return err
}
