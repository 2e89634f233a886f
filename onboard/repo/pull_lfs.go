package repo

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"berth/journal/crash"
	"berth/onboard/repo/internal/git"
	"berth/onboard/repo/internal/pack"
)

// maxPointerSize is the size that the specification of Git LFS allows a pointer.
const maxPointerSize = 1024

// sendLargeFiles prints each file that standard input names, after a line that says whether it is there.
const sendLargeFiles = `
cd "$1"
cd "$(git rev-parse --git-common-dir)"
while read -r file size; do
	if test -f "lfs/objects/$file" && test "$(wc -c <"lfs/objects/$file")" -eq "$size"; then
		echo present
		cat "lfs/objects/$file"
	else
		echo missing
	fi
done
`

// A largeFile is what a pointer of Git LFS stands for.
type largeFile struct {
	digest string
	size   int64
}

func (f largeFile) path() string { return f.digest[:2] + "/" + f.digest[2:4] + "/" + f.digest }

// findPointers returns the pointers in the output of `git cat-file --batch`, each once.
func findPointers(blobs string) (found []largeFile) {
	pointer := regexp.MustCompile(`(?m)^version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*` +
		`oid sha256:([0-9a-f]{64})\nsize (\d{1,18})$`)
	seen := map[string]bool{}
	for _, match := range pointer.FindAllStringSubmatch(blobs, -1) {
		if size, _ := strconv.ParseInt(match[2], 10, 64); !seen[match[1]] {
			seen[match[1]], found = true, append(found, largeFile{match[1], size})
		}
	}
	return found
}

// copyLargeFiles fetches the content of each pointer among objects, unless the user has it.
func (r *review) copyLargeFiles(ctx context.Context, w *work, objects string) error {
	pointers, err := w.pointersAmong(ctx, objects)
	if err != nil || len(pointers) == 0 {
		return err
	}
	storage, err := w.lfsStorage(ctx)
	if err != nil {
		return err
	}
	var lacking []largeFile
	var request strings.Builder
	for _, f := range pointers {
		if _, err := os.Stat(filepath.Join(storage, "objects", f.path())); err != nil {
			lacking = append(lacking, f)
			fmt.Fprintln(&request, f.path(), f.size)
		}
	}
	if len(lacking) == 0 {
		return nil
	}

	args := []string{filepath.Join(r.row.Settings.Repo.Guest, w.Path)}
	return readScript(ctx, r.inside(), sendLargeFiles, args, request.String(), func(in *bufio.Reader) error {
		var total, missing int64
		for _, f := range lacking {
			said, err := in.ReadSlice('\n')
			if err != nil {
				return err
			}
			if string(said) != "present\n" {
				missing++
				continue
			}
			total += f.size
			if total > maxWorkInflated {
				return &pack.LimitError{Limit: fmt.Sprint(maxWorkInflated>>30, "GiB of Git LFS files")}
			}
			if err := f.store(in, storage, "berth-"+r.record.ID); err != nil {
				return err
			}
		}
		if missing > 0 {
			r.warnings = append(r.warnings,
				fmt.Sprintf("the sandbox lacks the content of %d of its Git LFS files", missing))
		}
		return nil
	})
}

func (w *work) pointersAmong(ctx context.Context, objects string) ([]largeFile, error) {
	described, err := git.Feed(ctx, w.bare, objects, "cat-file", "--batch-check")
	if err != nil {
		return nil, err
	}
	var small []string
	for line := range strings.Lines(described) {
		if words := strings.Fields(line); words[1] == "blob" {
			if size, _ := strconv.Atoi(words[2]); size < maxPointerSize {
				small = append(small, words[0])
			}
		}
	}
	blobs, err := git.Feed(ctx, w.bare, revisions(small, nil), "cat-file", "--batch")
	return findPointers(blobs), err
}

func (w *work) lfsStorage(ctx context.Context) (string, error) {
	storage, err := git.Output(ctx, w.user, "config", "--default", "lfs", "lfs.storage")
	if err != nil || filepath.IsAbs(storage) {
		return storage, err
	}
	shared, err := w.sharedDir(ctx)
	return filepath.Join(shared, storage), err
}

// store reads the file's content into a folder of Git LFS, if the content has the file's digest.
func (f largeFile) store(content io.Reader, storage, draftName string) error {
	final, draft := filepath.Join(storage, "objects", f.path()), filepath.Join(storage, "tmp", draftName)
	err := errors.Join(os.MkdirAll(filepath.Dir(final), 0o777), os.MkdirAll(filepath.Dir(draft), 0o777))
	if err != nil {
		return err
	}
	out, err := os.Create(draft)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	defer out.Close()

	digest := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(out, digest), content, f.size); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != f.digest {
		return fmt.Errorf("the Git LFS file .git/lfs/objects/%s in the sandbox does not match its digest", f.path())
	}
	if err := out.Sync(); err != nil {
		return err
	}
	crash.Point("pulled large file")
	return os.Rename(draft, final)
}
