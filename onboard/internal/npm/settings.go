package npm

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"berth/journal/mask"
	"berth/onboard/internal/outbound"
)

// defaultRegistry is the public one.
const defaultRegistry = "https://registry.npmjs.org/"

// settingsVersion is the Version of the Settings that this build writes.
const settingsVersion = 1

// Settings are what the user's npm is told about reaching its registries. They
// may hold tokens. The zero value leads to the public registry.
type Settings struct {
	Version  int               `json:"version"`
	Registry string            `json:"registry"`         // ends in a slash, and has no login
	Scopes   map[string]string `json:"scopes,omitempty"` // the registry of each "@scope"
	// Logins are Authorization headers, by the start of an address: "//host/path/".
	Logins  map[string]string `json:"logins,omitempty"`
	CA      string            `json:"ca,omitempty"`
	Proxy   string            `json:"proxy,omitempty"`
	NoProxy string            `json:"no_proxy,omitempty"`
}

// ReadSettings reads the user's npm settings without running npm: its variables,
// the user's npmrc and the global one.
func ReadSettings(getenv func(string) string) (Settings, error) {
	return read(getenv, (*Settings).readRegistries, (*Settings).readProxy, (*Settings).readCA)
}

// ReadRegistries is ReadSettings without the certificates, which can take longer to read than a sandbox to start.
func ReadRegistries(getenv func(string) string) (Settings, error) {
	return read(getenv, (*Settings).readRegistries, (*Settings).readProxy)
}

func read(getenv func(string) string, parts ...func(*Settings, config) error) (Settings, error) {
	s := Settings{Version: settingsVersion, Scopes: map[string]string{}, Logins: map[string]string{}}
	c, err := loadConfig(getenv)
	for _, readPart := range parts {
		if err == nil {
			err = readPart(&s, c)
		}
	}
	if err != nil {
		return Settings{}, fmt.Errorf("npm's settings: %w", err)
	}
	return s, nil
}

func (s *Settings) readRegistries(c config) (err error) {
	if s.Registry, err = s.addRegistry(c, "registry"); err != nil {
		return err
	}
	// Before logins had an address, they were the default registry's.
	if prefix := withoutScheme(s.Registry); s.login(s.Registry) == "" && c.get("_auth") != "" {
		s.addLogin(prefix, "Basic "+c.get("_auth"))
	}
	for _, file := range c.files {
		for key := range file {
			if scope, is := strings.CutSuffix(key, ":registry"); is && strings.HasPrefix(scope, "@") &&
				c.get(key) != "" {
				if s.Scopes[scope], err = s.addRegistry(c, key); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addRegistry returns the address that a key names, and takes the logins for its
// host. Those for any other host are of no use here, so they are not kept.
func (s *Settings) addRegistry(c config, key string) (string, error) {
	u, err := url.Parse(cmp.Or(c.get(key), defaultRegistry))
	// The error does not repeat the text, which may hold a password.
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("%s is not a URL such as %s, or it names a variable that is not set", key,
			defaultRegistry)
	}
	host := "//" + hostOf(u) + "/"
	address := u.Scheme + ":" + strings.TrimRight(host+strings.TrimPrefix(u.EscapedPath(), "/"), "/") + "/"
	if password, set := u.User.Password(); set {
		s.addLogin(withoutScheme(address), basic(u.User.Username(), password))
	}
	prefixes := prefixesOf(address)
	for _, file := range c.files {
		for key := range file {
			if end := strings.LastIndex(key, ":"); end > 0 && strings.HasPrefix(key[:end]+"/", host) {
				prefixes = append(prefixes, key[:end])
			}
		}
	}
	for _, prefix := range prefixes {
		token, pair, user := c.get(prefix+":_authToken"), c.get(prefix+":_auth"), c.get(prefix+":username")
		password, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(c.get(prefix+":_password"), "="))
		switch {
		case token != "":
			s.addLogin(prefix, "Bearer "+token)
		case pair != "":
			s.addLogin(prefix, "Basic "+pair)
		case user != "" && len(password) > 0 && err == nil:
			s.addLogin(prefix, basic(user, string(password)))
		}
	}
	return address, nil
}

// addLogin passes over one whose variable is not set: public packages install without it.
func (s *Settings) addLogin(prefix, header string) {
	if !strings.Contains(header, "${") && !strings.ContainsFunc(header, unicode.IsControl) {
		s.Logins[strings.TrimRight(prefix, "/")+"/"] = header
	}
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func (s *Settings) readProxy(c config) (err error) {
	if s.Proxy, err = outbound.ParseProxy(cmp.Or(c.get("https-proxy"), c.get("proxy"))); err != nil {
		return fmt.Errorf("the proxy is %w", err)
	}
	s.NoProxy = strings.Join(strings.Fields(strings.ReplaceAll(c.get("noproxy"), ",", " ")), ",")
	return nil
}

func (s *Settings) readCA(c config) error {
	s.CA, _ = outbound.ParseCA([]byte(strings.ReplaceAll(c.get("ca"), `\n`, "\n")))
	for _, path := range []string{c.path(c.get("cafile")), c.getenv("NODE_EXTRA_CA_CERTS")} {
		content, err := readFile(path)
		if err != nil {
			return err
		}
		if len(content) > 0 {
			certificates, err := outbound.ParseCA(content)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			s.CA += certificates
		}
	}
	// These variables change what the system trusts, and may be gone when a session resumes.
	if s.CA != "" && c.getenv("SSL_CERT_FILE")+c.getenv("SSL_CERT_DIR") == "" {
		s.CA = withoutSystemRoots(s.CA)
	}
	return nil
}

// withoutSystemRoots leaves out the roots that are trusted anyway: a cafile is often the whole bundle.
func withoutSystemRoots(certificates string) string {
	var kept []byte
	for block, rest := pem.Decode([]byte(certificates)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			chains, _ := certificate.Verify(x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
			if len(chains) == 0 || len(chains[0]) > 1 {
				kept = append(kept, pem.EncodeToMemory(block)...)
			}
		}
	}
	return string(kept)
}

// registryOf returns the address of the registry that has a package.
func (s Settings) registryOf(name string) string {
	scope, _, _ := strings.Cut(name, "/")
	return cmp.Or(s.Scopes[scope], s.Registry, defaultRegistry)
}

// login returns the header whose prefix is the longest of an address, if any.
func (s Settings) login(address string) string {
	for _, prefix := range prefixesOf(address) {
		if header := s.Logins[prefix]; header != "" {
			return header
		}
	}
	return ""
}

// masker knows the tokens and the passwords of the settings.
func (s Settings) masker() *mask.Masker {
	m := new(mask.Masker)
	for _, header := range s.Logins {
		scheme, login, _ := strings.Cut(header, " ")
		m.AddKey(login)
		if pair, err := base64.StdEncoding.DecodeString(login); scheme == "Basic" && err == nil {
			user, password, _ := strings.Cut(string(pair), ":")
			m.AddLogin(url.UserPassword(user, password))
		}
	}

	if proxy, err := url.Parse(s.Proxy); err == nil {
		m.AddLogin(proxy.User)
	}
	return m
}

// prefixesOf returns each folder above an address, the longest first, in both spellings.
func prefixesOf(address string) (prefixes []string) {
	rest := withoutScheme(address)
	for end := strings.LastIndex(rest, "/"); end > 1; end = strings.LastIndex(rest, "/") {
		rest = rest[:end]
		prefixes = append(prefixes, rest+"/", rest)
	}
	return prefixes
}

func withoutScheme(address string) string {
	_, rest, _ := strings.Cut(address, ":")
	return rest
}

// hostOf spells a host as npm does: in lower case, and without its scheme's usual port.
func hostOf(u *url.URL) string {
	usual := ":80"
	if u.Scheme == "https" {
		usual = ":443"
	}
	return strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + hostOf(u) }

// StoredSettings reads Settings from their JSON.
func StoredSettings(text string) (s Settings, err error) {
	if json.Unmarshal([]byte(text), &s) != nil || s.Version != settingsVersion {
		return Settings{}, errors.New("the recorded npm settings are damaged, or from a newer Berth")
	}
	return s, nil
}
