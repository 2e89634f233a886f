package fault

import (
	"slices"
	"strings"
	"time"
)

// Withheld stands in a command line for a value that may be a secret.
const Withheld = "<withheld>"

// A CommandLine is a command of Berth's that a remedy can change flag by flag. Its methods return changed copies.
type CommandLine struct {
	head     []string // the command and what precedes its first flag, such as a sandbox's name
	flags    []flag   // the command's own flags
	settings []flag   // the flags that describe a sandbox, which are printed last
	tail     []string // "--" and all that follows it
}

// A flag is the words of one flag on a command line. An argument between flags has no name.
type flag struct {
	name  string
	words []string
}

// NewCommandLine reads the words that follow "berth".
func NewCommandLine(words ...string) (c CommandLine) {
	if at := slices.Index(words, "--"); at >= 0 {
		words, c.tail = words[:at], words[at:]
	}

	for _, word := range words {
		last := len(c.flags) - 1
		name, isFlag := strings.CutPrefix(word, "--")
		switch {
		case isFlag:
			name, _, _ = strings.Cut(name, "=")
			c.flags = append(c.flags, flag{name, []string{word}})
		case last < 0:
			c.head = append(c.head, word)
		case slices.Equal(c.flags[last].words, []string{"--" + c.flags[last].name}):
			c.flags[last].words = append(c.flags[last].words, word)
		default:
			c.flags = append(c.flags, flag{words: []string{word}})
		}
	}
	return c
}

// Words returns the whole command, beginning with "berth".
func (c CommandLine) Words() []string { return Command(c.Args()...) }

// Args returns the words that follow "berth".
func (c CommandLine) Args() []string {
	words := slices.Clone(c.head)
	for _, f := range slices.Concat(c.flags, c.settings) {
		words = append(words, f.words...)
	}
	return append(words, c.tail...)
}

// Verb returns the name of the command, such as "onboard".
func (c CommandLine) Verb() string {
	if len(c.head) == 0 {
		return ""
	}
	return c.head[0]
}

// Has reports whether the command line has a flag.
func (c CommandLine) Has(name string) bool { return slices.Contains(c.flagNames(), name) }

// Value returns the last value of a flag, or "" if it has none.
func (c CommandLine) Value(name string) (value string) {
	for _, f := range slices.Concat(c.flags, c.settings) {
		switch {
		case f.name != name:
		case len(f.words) > 1:
			value = f.words[len(f.words)-1]
		default:
			_, value, _ = strings.Cut(f.words[0], "=")
		}
	}
	return value
}

// With adds flags, given as they are typed. Each takes the place of the same flag, if the command line has it.
func (c CommandLine) With(words ...string) CommandLine {
	more := NewCommandLine(words...)
	c = c.Without(more.flagNames()...)
	c.flags = slices.Concat(c.flags, more.flags)
	return c
}

// WithIf is With if the condition holds, and otherwise changes nothing.
func (c CommandLine) WithIf(condition bool, words ...string) CommandLine {
	if !condition {
		return c
	}
	return c.With(words...)
}

// WithValue adds a flag that takes a value, unless the value is empty.
func (c CommandLine) WithValue(name, value string) CommandLine {
	return c.WithIf(value != "", "--"+name, value)
}

// WithDuration adds a flag that takes a duration, unless the duration is zero.
func (c CommandLine) WithDuration(name string, d time.Duration) CommandLine {
	return c.WithIf(d != 0, "--"+name, d.String())
}

// WithSetting adds the words that give one of a sandbox's settings all of its values.
func (c CommandLine) WithSetting(name string, words []string) CommandLine {
	if len(words) > 0 {
		c.settings = append(slices.Clip(c.settings), flag{name, words})
	}
	return c
}

// WithArguments ends the command line with "--" and the given arguments.
func (c CommandLine) WithArguments(arguments []string) CommandLine {
	c.tail = append([]string{"--"}, arguments...)
	return c
}

// WithName sets the name of the sandbox, unless name is empty.
func (c CommandLine) WithName(name string) CommandLine {
	if name != "" {
		c.head = []string{c.Verb(), name}
	}
	return c
}

// Without leaves out the flags with the given names.
func (c CommandLine) Without(names ...string) CommandLine {
	named := func(f flag) bool { return slices.Contains(names, f.name) }
	c.flags = slices.DeleteFunc(slices.Clone(c.flags), named)
	c.settings = slices.DeleteFunc(slices.Clone(c.settings), named)
	return c
}

// withholding puts Withheld in place of a setting's value.
func (c CommandLine) withholding(name string) CommandLine {
	c.settings = slices.Clone(c.settings)
	for i, f := range c.settings {
		if f.name == name {
			c.settings[i].words = []string{"--" + name, Withheld}
		}
	}
	return c
}

func (c CommandLine) flagNames() (names []string) {
	for _, f := range slices.Concat(c.flags, c.settings) {
		if f.name != "" {
			names = append(names, f.name)
		}
	}
	return names
}

// ShortDuration writes 1h where the standard form is 1h0m0s.
func ShortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
