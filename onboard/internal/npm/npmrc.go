package npm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"berth/onboard/internal/dotenv"
	"berth/onboard/internal/textfile"
	"berth/runtime/hosttool"
)

// maxFile bounds an npmrc and a file of certificates.
const maxFile = 4 << 20

// A config is npm's layers of settings: the environment, then each file in turn.
type config struct {
	getenv func(string) string
	files  []map[string]string
}

// loadConfig finds the files as npm does. A project's own is left out: a project should not decide where an agent is
// downloaded from.
func loadConfig(getenv func(string) string) (config, error) {
	c := config{getenv: getenv}
	user, err := c.read(c.path(cmp.Or(c.get("userconfig"), "~/.npmrc")))
	if err != nil {
		return c, err
	}
	// npm's own file is where Debian and Homebrew say where the global one is.
	var builtin map[string]string
	if programs := hosttool.OnPath(getenv("PATH"), "npm"); len(programs) > 0 {
		builtin, _ = c.read(filepath.Join(prefixOf(programs[0]), "npmrc"))
	}
	c.files = []map[string]string{user, builtin}
	prefix, path := cmp.Or(c.get("prefix"), getenv("PREFIX")), c.get("globalconfig")
	if programs := hosttool.OnPath(getenv("PATH"), "node"); prefix == "" && len(programs) > 0 {
		prefix = prefixOf(programs[0])
	}
	if path == "" && prefix != "" {
		path = filepath.Join(prefix, "etc", "npmrc")
	}
	global, err := c.read(c.path(path))
	if errors.Is(err, fs.ErrPermission) { // then it is not meant for this user
		err = nil
	}
	c.files = []map[string]string{user, global, builtin}
	return c, err
}

func (c config) get(key string) string {
	name := key
	if !strings.ContainsAny(key, "/@") {
		name = strings.ReplaceAll(key, "-", "_")
	}
	if value := cmp.Or(c.getenv("npm_config_"+name), c.getenv("NPM_CONFIG_"+strings.ToUpper(name)),
		c.getenv("NPM_CONFIG_"+name)); value != "" {
		return strings.TrimSpace(dotenv.PathWithoutComment(value, exists))
	}
	for _, file := range c.files {
		if value, set := file[key]; set {
			if value == "null" || value == "false" {
				return ""
			}
			return value
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// path expands a leading ~. Without a home folder there is no such file.
func (c config) path(name string) string {
	rest, inHome := strings.CutPrefix(name, "~/")
	home := c.getenv("HOME")
	switch {
	case !inHome:
		return name
	case home == "":
		return ""
	default:
		return filepath.Join(home, rest)
	}
}

func (c config) read(path string) (map[string]string, error) {
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(path, content)
	return parseNpmrc(text, c.getenv), err
}

// readFile takes a missing file for an empty one, as npm does.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || path == os.DevNull:
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	}
	return textfile.ReadBytes(context.Background(), path, maxFile) // a regular file does not block
}

// parseNpmrc reads npm's dialect of INI. The items of a list become lines.
func parseNpmrc(text string, getenv func(string) string) map[string]string {
	variable := regexp.MustCompile(`\\?\$\{[^${}]+\}`)
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(unquote(text), func(use string) string {
			if escaped, is := strings.CutPrefix(use, `\`); is {
				return escaped
			}
			name, optional := strings.CutSuffix(use[2:len(use)-1], "?")
			if value := getenv(name); value != "" || optional {
				return strings.TrimSpace(value)
			}
			return use
		})
	}
	values := map[string]string{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			break // what follows belongs to a section, which npm has no use for
		}
		key, value, assigns := strings.Cut(line, "=")
		if key = expand(key); !assigns || key == "" {
			continue
		}
		if list, is := strings.CutSuffix(key, "[]"); is {
			values[list] += expand(value) + "\n"
		} else {
			values[key] = expand(value)
		}
	}
	return values
}

// unquote returns a key or a value without its quotes or its comment.
func unquote(text string) string {
	text = strings.TrimSpace(text)
	var quoted string
	if strings.HasPrefix(text, `"`) && json.NewDecoder(strings.NewReader(text)).Decode(&quoted) == nil {
		return quoted
	}
	if rest, opens := strings.CutPrefix(text, "'"); opens {
		if quoted, _, closes := strings.Cut(rest, "'"); closes {
			return quoted
		}
	}
	var plain []byte
	for i := 0; i < len(text) && text[i] != ';' && text[i] != '#'; i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(`\;#`, text[i+1]) >= 0 {
			i++
		}
		plain = append(plain, text[i])
	}
	return strings.TrimSpace(string(plain))
}

// prefixOf returns the folder whose bin really holds a program.
func prefixOf(program string) string {
	if target, err := filepath.EvalSymlinks(program); err == nil {
		program = target
	}
	return filepath.Dir(filepath.Dir(program))
}
