package option

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// variableMaySpill reports whether a key may have been pasted in place of a variable's name.
func variableMaySpill(value string) bool {
	return !LooksLikeVariable(strings.TrimPrefix(value, "$"), os.Getenv)
}

// urlMaySpill reports whether a URL has a password or a key in it, or is too unlike an address to be one.
func urlMaySpill(value string) bool {
	hasKey := regexp.MustCompile(`(?i)[?&][\w-]*(key|token)=`).MatchString(value)
	noAddress := !strings.ContainsAny(value, ".:") && len(value) > 12
	return strings.Contains(value, "@") || hasKey || noAddress
}

// pairMaySpill reports whether a NAME=VALUE pair has a secret's name, a URL with a password, or no name at all.
func pairMaySpill(value string) bool {
	name, _, assigns := strings.Cut(value, "=")
	secret := regexp.MustCompile(`(?i)^[^=]*(key|token|secret|password)[^=]*=.{12}|://[^/]*:[^/]*@`)
	return value != None && (!assigns || !IsVariableName(name) || secret.MatchString(value))
}

// secretMaySpill reports whether a value of --secret may be more than the names of variables.
func secretMaySpill(value string) bool {
	notName := func(name string) bool { return !IsSecretName(name, os.Getenv) }
	return value != None && slices.ContainsFunc(SecretNames(value), notName)
}

// LooksLikeVariable tells a name from a key that was pasted in its place, which must not be printed.
func LooksLikeVariable(name string, getenv func(string) string) bool {
	if !regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`).MatchString(name) {
		return false
	}
	return getenv(name) != "" || name == strings.ToUpper(name) || len(name) < 20
}

// LooksLikeKey reports whether a key may have been pasted in place of a file's name.
func LooksLikeKey(path string) bool {
	_, err := os.Stat(path)
	name := filepath.Base(path)
	return errors.Is(err, os.ErrNotExist) && !strings.Contains(name, ".") && len(name) >= 20
}

// IsProviderKey reports whether a text has the form of a provider's key: a known prefix, and a long random part.
// It is stricter than LooksLikeKey, since a model's name is long and has no dot either.
func IsProviderKey(text string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	return slices.ContainsFunc([]string{"sk-", "nvapi-", "gsk_", "xai-", "AIza"}, hasPrefix) &&
		regexp.MustCompile(`^[\w-]*[A-Za-z0-9]{16}[\w-]*$`).MatchString(text)
}

// SecretNames reads the flag's values as people type them: NAME, $NAME, or several with commas.
func SecretNames(values ...string) (names []string) {
	for _, value := range values {
		for name := range strings.SplitSeq(strings.TrimRight(value, ", "), ",") {
			names = append(names, strings.TrimPrefix(strings.TrimSpace(name), "$"))
		}
	}
	return names
}

// IsSecretName tells a name from a secret in its place, which must not be printed. A password
// can look like any word, so a name that is not set passes only if it is words in capitals.
func IsSecretName(name string, getenv func(string) string) bool {
	if getenv(name) != "" {
		return regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name)
	}
	return regexp.MustCompile(`^[A-Z]{1,14}(\d[A-Z]?)?(_[A-Z]{0,14}(\d{1,2}[A-Z]?)?)*$`).MatchString(name)
}
