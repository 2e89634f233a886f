package transfer

import (
	"bufio"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tree maps each path to its content: "/" for a folder, "-> TARGET" for a link.
type tree map[string]string

func (files tree) plant(t testing.TB, dir string) string {
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, path))
		} else if content == "/" {
			require.NoError(t, os.MkdirAll(path, 0o755))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// treeOf leaves out the folders that hold something.
func treeOf(t testing.TB, dir string) tree {
	files := tree{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		if err != nil || name == "." {
			return err
		}
		delete(files, filepath.Dir(name))
		if target, err := os.Readlink(path); err == nil {
			files[name] = "-> " + target
		} else if files[name] = "/"; entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			files[name] = string(content)
		}
		return nil
	}))
	return files
}

func copyTo(t *testing.T, from string, to Target) (Summary, error) {
	var stream bytes.Buffer
	require.NoError(t, Source{Path: from}.Send(&stream))
	to.Name = NameOf(from)
	return to.Receive(&stream)
}

func wary(path string) Target { return Target{Path: path, Name: "top", Wary: true, GuardGit: true} }

type piece struct {
	kind       kind
	name, body string
}

func craft(pieces ...piece) []byte {
	var stream bytes.Buffer
	out := bufio.NewWriter(&stream)
	_, _ = out.WriteString(greeting)
	for _, p := range pieces {
		_ = sender{out: out}.text(record{kind: p.kind, name: p.name, mode: 0o755}, p.body)
	}
	_ = out.Flush()
	return stream.Bytes()
}

func inFolder(pieces ...piece) []byte {
	return craft(append(append([]piece{{kind: kindFolder}}, pieces...), piece{kind: kindEnd})...)
}

func TestACopyLandsWhereCpWouldPutIt(t *testing.T) {
	source := tree{"d/a": "1", "d/e": "/", "f": "2", "l": "-> d"}.plant(t, t.TempDir())
	for _, c := range []struct {
		from, to string
		want     tree
	}{
		{"f", "new", tree{"new": "2", "old/x": "0"}},
		{"f", "old", tree{"old/f": "2", "old/x": "0"}},
		{"f", "old/x", tree{"old/x": "2"}},
		{"l", "old/", tree{"old/l": "-> d", "old/x": "0"}},
		{"d", "new/", tree{"new/a": "1", "new/e": "/", "old/x": "0"}},
		{"d/", "old", tree{"old/d/a": "1", "old/d/e": "/", "old/x": "0"}},
		{"d/.", "old", tree{"old/a": "1", "old/e": "/", "old/x": "0"}},
		{"d/.", "new", tree{"new/a": "1", "new/e": "/", "old/x": "0"}},
		{"f", "new/", nil}, {"f", "no/such", nil}, {"d", "old/x", nil}, {"f", "old/x/", nil},
	} {
		dir := tree{"old/x": "0"}.plant(t, t.TempDir())
		_, err := copyTo(t, source+"/"+c.from, wary(dir+"/"+c.to))
		if assert.Equal(t, c.want == nil, err != nil, "%s to %s: %v", c.from, c.to, err); c.want == nil {
			c.want = tree{"old/x": "0"}
		}
		assert.Equal(t, c.want, treeOf(t, dir), "%s to %s", c.from, c.to)
	}
}

func TestModesAndTimesAreKeptButNotSetuidOrPipes(t *testing.T) {
	source, target := tree{"d/run": "#!", "d/odd\xff\n": "x"}.plant(t, t.TempDir()), t.TempDir()
	then := time.Unix(1e9, 5000)
	require.NoError(t, syscall.Mkfifo(source+"/pipe", 0o600))
	for _, name := range []string{"/d/run", "/d"} {
		require.NoError(t, os.Chmod(source+name, 0o771|fs.ModeSetuid))
		require.NoError(t, os.Chtimes(source+name, then, then))
	}
	summary, err := copyTo(t, source+"/.", wary(target))
	require.NoError(t, err)
	assert.Equal(t, Summary{Files: 2, Folders: 2, Bytes: 3, Skipped: 1, Notices: []Notice{{target + "/pipe", "skipped: it is a socket, a pipe or a device"}}}, summary)
	assert.Equal(t, tree{"d/run": "#!", "d/odd\xff\n": "x"}, treeOf(t, target))
	for name, mode := range map[string]fs.FileMode{"/d/run": 0o771, "/d": fs.ModeDir | 0o771} {
		info, err := os.Stat(target + name)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode())
		assert.True(t, then.Equal(info.ModTime()), name)
	}
	_, err = copyTo(t, source+"/d/run", wary(source+"/pipe"))
	assert.ErrorContains(t, err, "is not replaced")
}

// besideTarget lays out a target with links of both kinds to what lies beside it, and returns the check that that is unharmed.
func besideTarget(t *testing.T) (target string, check func()) {
	dir := tree{"beside/file": "mine", "top/way": "-> ../beside", "top/soft": "-> ../beside/file"}.plant(t, t.TempDir())
	require.NoError(t, os.Link(dir+"/beside/file", dir+"/top/hard"))
	return dir, func() {
		_ = filepath.WalkDir(dir+"/top", func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		require.NoError(t, os.RemoveAll(dir+"/top"))
		require.Equal(t, tree{"beside/file": "mine"}, treeOf(t, dir))
	}
}

func craftedStreams() map[string][]byte {
	file, end := piece{kindFile, "file", "theirs"}, piece{kind: kindEnd}
	return map[string][]byte{
		"a climbing name|an entry named":      inFolder(piece{kindFile, "../beside/file", "theirs"}),
		"an absolute name|an entry named":     inFolder(piece{kindFile, "/nowhere/file", "theirs"}),
		"the folder above|an entry named":     inFolder(piece{kindFolder, "..", ""}, file, end),
		"a path over a link|an entry named":   inFolder(piece{kindFile, "way/file", "theirs"}),
		"a link that was there|cannot":        inFolder(piece{kindFolder, "way", ""}, file, end),
		"a link of its own|cannot":            inFolder(piece{kindLink, "new", "../beside"}, piece{kindFolder, "new", ""}, file, end),
		"files in place of links|":            inFolder(piece{kindFile, "soft", "theirs"}, piece{kindFile, "hard", "theirs"}),
		"another name for the top|":           craft(piece{kindFolder, "beside", ""}, file, end),
		"records after the top|":              craft(piece{kind: kindFolder}, end, end, file),
		"a link in place of the top|cannot":   craft(piece{kindLink, "top", "beside"}),
		"an unknown kind|not a copy":          inFolder(piece{'h', "new", "../beside/file"}),
		"a long name|limit of 1 KiB":          inFolder(piece{kindFile, strings.Repeat("n", maxName+1), ""}),
		"a long link|limit of 4 KiB":          inFolder(piece{kindLink, "new", strings.Repeat("n", maxText+1)}),
		"an unreadable file|but not":          inFolder(piece{kindUnreadable, "new", "permission denied"}),
		"a greeting of another's|not a copy":  []byte("Welcome to this image!\n"),
		"a folder that never ends|cut short":  craft(piece{kind: kindFolder}, file),
		"folders without bottom|limit of 128": append(craft(), bytes.Repeat(craft(piece{kindFolder, "d", ""})[len(greeting):], maxDepth+1)...),
	}
}

func TestNoStreamWritesOutsideItsTarget(t *testing.T) {
	for title, stream := range craftedStreams() {
		name, refusal, _ := strings.Cut(title, "|")
		t.Run(name, func(t *testing.T) {
			target, check := besideTarget(t)
			_, err := wary(target).Receive(bytes.NewReader(stream))
			if check(); refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, refusal)
			}
		})
	}
}

func FuzzReceive(f *testing.F) {
	for _, stream := range craftedStreams() {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		target, check := besideTarget(t)
		_, _ = wary(target).Receive(bytes.NewReader(stream))
		check()
	})
}

func TestAStreamCutAnywhereLeavesTheOldFileWhole(t *testing.T) {
	stream, dir := craft(piece{kindFile, "", "the new content"}), tree{"top": "old"}.plant(t, t.TempDir())
	for length := range stream {
		_, err := wary(dir).Receive(bytes.NewReader(stream[:length]))
		require.ErrorIs(t, err, ErrCut)
		require.Equal(t, tree{"top": "old"}, treeOf(t, dir))
	}
}

func TestTheSizeLimitCountsAllFilesTogether(t *testing.T) {
	target := wary(t.TempDir())
	target.MaxBytes = 5
	_, err := target.Receive(bytes.NewReader(inFolder(piece{kindFile, "a", "12"}, piece{kindFile, "b", "345"}, piece{kindFile, "c", "6"})))
	require.ErrorIs(t, err, ErrTooLarge)
	assert.Equal(t, tree{"top/a": "12", "top/b": "345"}, treeOf(t, target.Path))
}

func TestATargetThatIsALinkIsFollowedOnlyWithASlash(t *testing.T) {
	dir, stream := tree{"out": "-> real", "real": "/"}.plant(t, t.TempDir()), craft(piece{kindFile, "", "x"})
	_, err := wary(dir + "/out").Receive(bytes.NewReader(stream))
	require.ErrorContains(t, err, "end it with a slash")
	assert.Empty(t, treeOf(t, dir+"/real"))
	_, err = wary(dir + "/out/").Receive(bytes.NewReader(stream))
	require.NoError(t, err)
	assert.Equal(t, tree{"top": "x"}, treeOf(t, dir+"/real"))
}

func TestARepositoryThatExistsKeepsItsHooksAndConfig(t *testing.T) {
	source := tree{".git/config": "theirs", ".git/HEAD": "theirs", "bare/hooks/update": "theirs", "sub/.GIT": "theirs", "sub/HEAD": "theirs", "code": "new"}.plant(t, t.TempDir())
	mine := tree{".git/config": "mine", "bare/HEAD": "mine", "bare/objects": "/", "bare/refs": "/", "code": "old"}
	repository := mine.plant(t, t.TempDir())
	summary, err := copyTo(t, source+"/.", wary(repository))
	require.NoError(t, err)
	assert.Equal(t, 4, summary.Skipped)
	mine["code"], mine["sub"] = "new", "/"
	for from, to := range map[string]string{"/.git": "", "/.git/config": "/bare/refs", "/bare": "", "/bare/.": "/bare"} {
		_, err = copyTo(t, source+from, wary(repository+to))
		require.ErrorIs(t, err, ErrGit, "%s to %s", from, to)
	}
	assert.Equal(t, mine, treeOf(t, repository))

	_, err = copyTo(t, source+"/.", Target{Path: repository})
	require.NoError(t, err)
	assert.Equal(t, "theirs", treeOf(t, repository)[".git/config"])
}

func TestARepositoryIsCopiedWholeOnlyToAPlaceOfItsOwn(t *testing.T) {
	files := tree{".git/config": "theirs", ".git/HEAD": "ref", "code": "new"}
	source, dir := files.plant(t, t.TempDir()), tree{"mine": "x"}.plant(t, t.TempDir())
	summary, err := copyTo(t, source, wary(dir+"/new"))
	require.NoError(t, err)
	assert.Equal(t, files, treeOf(t, dir+"/new"))
	assert.Equal(t, []Notice{{dir + "/new/.git", "its hooks and config are the sandbox's: read them before you run git there"}}, summary.Notices)
	_, err = copyTo(t, source+"/.", wary(dir))
	require.NoError(t, err)
	assert.NoDirExists(t, dir+"/.git")
}

func TestThePrivateFolderIsNeitherSentNorWritten(t *testing.T) {
	dir, other := tree{"state/secrets/key": "k", "notes": "n"}.plant(t, t.TempDir()), t.TempDir()
	private, err := os.Stat(dir + "/state")
	require.NoError(t, err)
	var stream bytes.Buffer
	require.ErrorIs(t, Source{dir + "/state/secrets/key", private}.Send(&stream), errPrivate)
	require.NoError(t, Source{dir, private}.Send(&stream))
	_, err = Target{Path: other}.Receive(&stream)
	require.NoError(t, err)
	assert.Equal(t, tree{"notes": "n"}, treeOf(t, other))

	tree{"state/secrets/key": "theirs"}.plant(t, other)
	_, err = copyTo(t, other+"/.", Target{Path: dir, Private: private})
	require.NoError(t, err)
	_, err = copyTo(t, other+"/notes", Target{Path: dir + "/state/secrets", Private: private})
	require.ErrorIs(t, err, errPrivate)
	assert.Equal(t, tree{"secrets/key": "k"}, treeOf(t, dir+"/state"))
}
