// Package option has the settings that a command line, a config file or the wizard can give.
package option

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"berth/onboard/fault"
)

// Options are the settings that a request names, by flag, as they were typed.
// What is not named stays as it is recorded.
type Options map[string][]string

// None empties a list, or puts a setting back to its default.
const None = "none"

// Last returns a flag's last value, without the spaces around it.
func (o Options) Last(flag string) (value string, named bool) {
	values := o[flag]
	if len(values) == 0 {
		return "", false
	}
	return strings.TrimSpace(values[len(values)-1]), true
}

// Has reports whether any of the flags is given.
func (o Options) Has(flags ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool { return len(o[flag]) > 0 })
}

// maxOptions limits the size of all values together. It keeps a sandbox's record small, and lets
// its variables fit in the one message that carries them into the sandbox.
const maxOptions = 64 << 10

// Cleaned returns the options without comments and with absolute paths. It refuses a value that is empty or not text.
func (o Options) Cleaned() (Options, error) {
	cleaned, size := Options{}, 0
	for _, flag := range All() {
		for _, value := range o[flag.Name] {
			size += len(value)
			value = flag.syntax.withoutComment(value, "")

			switch {
			case size > maxOptions:
				return nil, refuse(flag.Name, "the options are longer than the limit of %d KiB", maxOptions>>10)
			case strings.TrimSpace(value) == "":
				return nil, refuse(flag.Name, "it is empty")
			case strings.HasSuffix(value, Withheld):
				return nil, refuse(flag.Name, "put the real value in place of %s", Withheld)
			case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
				return nil, refuse(flag.Name, "it is not UTF-8 text")
			case flag.syntax.absolute != nil && value != None:
				value = flag.syntax.absolute(value)
			}
			cleaned[flag.Name] = append(cleaned[flag.Name], value)
		}
	}
	return cleaned, nil
}

// Withheld stands on a printed command line for a value that may hold a secret. It is refused as a value, so that
// such a line cannot run without what was asked for.
const Withheld = fault.Withheld

// CommandLine returns the options as a command line, without the given flags.
func (o Options) CommandLine(without ...string) (words []string) {
	for _, flag := range All() {
		if slices.Contains(without, flag.Name) {
			continue
		}
		for _, value := range o[flag.Name] {
			words = append(words, flag.words(value)...)
		}
	}
	return words
}

// List returns a repeatable flag's values. "none" drops those before it.
func (o Options) List(flag string) (values []string, named bool) {
	for _, value := range o[flag] {
		values = append(values, value)
		if value == None {
			values = nil
		}
	}
	return values, o.Has(flag)
}

// refuse returns the error for a flag whose value cannot be used.
func refuse(flag, format string, args ...any) error {
	return &fault.InputError{Flag: flag, Err: fmt.Errorf(format, args...)}
}
