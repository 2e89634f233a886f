package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func encoded(t testing.TB, records ...Record) []byte {
	t.Helper()
	data, err := encodeLines(records)
	require.NoError(t, err)
	return data
}

func TestALogIsMadeByItsFirstAppendAndComesBackWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "log")
	log, records, err := decoder().OpenLog(path)
	require.NoError(t, err)
	assert.Empty(t, records)
	assert.NoDirExists(t, filepath.Dir(path))
	_, err = decoder().ReadLog(path)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, log.Note(samples()[0]))
	require.NoError(t, log.Append(samples()[1:]...))
	require.NoError(t, log.Close())
	records, err = decoder().ReadLog(path)
	require.NoError(t, err)
	assert.Equal(t, samples(), records)
	assert.Equal(t, fs.FileMode(0o600), modeOf(t, path))
}

func TestALogCutAtAnyByteKeepsItsWholeRecordsAndCanGrow(t *testing.T) {
	full, path := encoded(t, samples()...), fileWith(t, nil)
	for cut := range len(full) + 1 {
		for _, zeros := range []int{0, 1, 4096} {
			torn := slices.Concat(full[:cut], make([]byte, zeros))
			require.NoError(t, os.WriteFile(path, torn, 0o600))
			want := append([]Record(nil), samples()[:bytes.Count(torn, []byte("\n"))]...)

			log, records, err := decoder().OpenLog(path)
			require.NoError(t, err)
			require.Equal(t, want, records, "cut at %d, %d zeros", cut, zeros)
			require.Equal(t, string(torn), string(contentOf(t, path)))

			require.NoError(t, log.Note(note{"next"}))
			require.NoError(t, log.Close())
			require.Equal(t, encoded(t, append(want, note{"next"})...), contentOf(t, path))
		}
	}
}

func TestALastLineWhoseStartNeverReachedTheDiskIsDropped(t *testing.T) {
	last := encoded(t, note{"lost"})
	clear(last[:20])
	records, err := decoder().ReadLog(fileWith(t, slices.Concat(encoded(t, mark{}), last)))
	require.NoError(t, err)
	assert.Equal(t, []Record{mark{}}, records)
}

func TestAChangedByteNeverPassesForATornTail(t *testing.T) {
	full := encoded(t, samples()...)
	for i := range len(full) - 1 {
		data := bytes.Clone(full)
		data[i] ^= 1
		_, _, err := decoder().lines(data)
		require.Error(t, err, "byte %d", i)
	}
}

func TestADamagedLogNamesTheLineAndIsLeftAlone(t *testing.T) {
	good := string(encoded(t, note{"one"}))
	for want, rest := range map[string]string{
		"checksum":          strings.Replace(good, "one", "two", 1) + good,
		`'\x00'`:            "\x00\x00\n" + good,
		"invalid character": good[:20] + good,
		"unknown kind":      strings.Replace(good, "note", "else", 1),
		ErrNewer.Error():    string(encoded(t, laterNote{})),
	} {
		path := fileWith(t, []byte(good+rest))
		_, _, err := decoder().OpenLog(path)
		require.ErrorContains(t, err, want)
		assert.Equal(t, 2, damage(t, err).Line)
		assert.Equal(t, want == ErrNewer.Error(), errors.Is(err, ErrNewer))
		assert.Equal(t, good+rest, string(contentOf(t, path)))
	}
}

func TestALogDoesNotGrowPastWhatCanBeRead(t *testing.T) {
	path := fileWith(t, []byte("kept"))
	log := &Log{path: path, size: maxFileSize - 1}
	require.ErrorIs(t, log.Append(mark{}), errTooLarge)
	assert.Equal(t, "kept", string(contentOf(t, path)))
}

func TestALogTakesNothingAfterAFailedWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, _, err := decoder().OpenLog(path)
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(path, 0o700))
	var failed *WriteError
	require.ErrorAs(t, log.Append(mark{}), &failed)
	require.NoError(t, os.Remove(path))
	require.ErrorIs(t, log.Append(mark{}), failed)
	assert.NoFileExists(t, path)
}
