package snapshot

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const samples = "../../testdata/formats/v1/snapshot"

func sampleFiles() files {
	program := file("#!/bin/sh\n")
	program.mode |= 0o111
	return both(
		files{"bin": folder(0o555, files{"run": program}), "empty": file(""), "large": file(strings.Repeat("ab", chunkSize/2) + "c")},
		files{".profile": file("umask 022\n"), "odd": link("/\xff")},
	)
}

// The samples stand for state that people have: they are never rewritten.
func TestAStoreOfVersion1StillOpens(t *testing.T) {
	h := newShelf(t)
	require.NoError(t, os.CopyFS(h.dir, os.DirFS(samples)))
	require.Equal(t, map[string]bool{"first": true}, h.listed())
	found, err := Load(h.dir+"/store", "first")
	require.NoError(t, err)
	require.Equal(t, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), found.Time)
	h.holds(found.Tree, sampleFiles())
}

func TestAnExportOfVersion1StillImports(t *testing.T) {
	bundle, err := os.ReadFile(samples + "/first.export")
	require.NoError(t, err)
	s := newStore(t)
	found, err := importBytes(t.Context(), s, bundle)
	require.NoError(t, err)
	require.Equal(t, sampleFiles().lines(), unpacked(t, s, found.Tree))
}
