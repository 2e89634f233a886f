// Package attachment keeps the files that people send in a chat, inside the sandbox.
package attachment

import (
	"path"
	"regexp"
	"strings"
	"unicode"

	"berth/fingerprint"
)

// Dir is the folder of all attachments, below the sandbox's home.
const Dir = ".berth/attachments"

// The most bytes of a name, and of its extension.
const (
	maxName      = 120
	maxExtension = 16
)

// Path returns the place of a file below the sandbox's home. Each id has its own folder, so equal names do not collide.
func Path(id, name string) string {
	folder := fingerprint.Name(id, 12)
	return path.Join(Dir, folder, SafeName(name))
}

// SafeName turns a sender's name for a file into one that needs no quoting in a shell, and is neither hidden, nor an
// option, nor a path.
func SafeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	words := strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("._-", r)
	})
	name = strings.Join(words, "_")

	if len(name) > maxName {
		extension := path.Ext(name)
		if len(extension) > maxExtension {
			extension = ""
		}
		name = strings.ToValidUTF8(name[:maxName-len(extension)], "") + extension
	}
	if name = strings.TrimRight(strings.TrimLeft(name, ".-"), "."); name == "" {
		return "file"
	}
	return name
}

// Named returns the paths of the attachments that a text names, in a sandbox with that home.
func Named(home, text string) []string {
	dir := path.Join(home, Dir)
	if !strings.Contains(text, dir) {
		return nil
	}
	const folderAndName = `/[0-9a-f]{12}/[\pL\pM\pN._-]*[\pL\pM\pN_-]`
	return regexp.MustCompile(regexp.QuoteMeta(dir)+folderAndName).FindAllString(text, -1)
}
