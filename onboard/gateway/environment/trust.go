package environment

import (
	"path"
	"slices"
	"strings"

	"berth/runtime"
	"berth/runtime/link"
)

// The sandbox's root is read-only, so its trusted certificates are in files of Berth's.
const (
	bundleFile    = runtime.ConfigDir + "/ca.pem"
	extraFile     = runtime.ConfigDir + "/ca-extra.pem" // the bundle without the system's roots
	javaStoreFile = runtime.ConfigDir + "/ca.jks"
	wgetFile      = runtime.ConfigDir + "/wgetrc"
)

// bundleVariables each name a file that replaces a tool's roots.
var bundleVariables = [...]string{
	"SSL_CERT_FILE", // OpenSSL, and so Python and Ruby; Go, httpx, uv, Codex
	"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// overridingVariables would win over the user's own git config or npmrc. Git's system config and npm's global one name
// the bundle instead. So Berth sets these only for --ca-file, or where the user or the image has set them already.
var overridingVariables = [...]string{"GIT_SSL_CAINFO", "NPM_CONFIG_CAFILE"}

// extraVariables each name a file that adds to a tool's roots. Node parses it at every start, so it is kept short.
var extraVariables = [...]string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}

// trustSetup makes programs trust the sandbox's CA and the company's, beside the roots that they had. Its variables
// go after the user's own, which are in env: a file that the user or the image names in one is read into Berth's.
// They are the same for every sandbox, so that a tape plays in any.
func trustSetup(sandboxCA, companyCA string, env map[string]string) (setup link.Setup) {
	var named []string
	point := func(file string, names []string) {
		for _, name := range names {
			own, given := env[name]
			if given && !path.IsAbs(own) && !strings.HasPrefix(own, "${") {
				continue // only the tool knows what an empty or a relative value means
			}
			if !given {
				own = imageVariable(name)
			}
			named = append(named, own)

			if given || companyCA != "" || !slices.Contains(overridingVariables[:], name) {
				setup.Env = append(setup.Env, name+"="+file)
			} else {
				setup.EnvIfSet = append(setup.EnvIfSet, name+"="+file)
			}
		}
	}
	point(bundleFile, slices.Concat(bundleVariables[:], overridingVariables[:]))
	if companyCA == "" {
		point(extraFile, extraVariables[:])
	} else {
		point(bundleFile, extraVariables[:]) // more of the company's roots may be among the system's
	}

	text := "\n" + companyCA + "\n" + sandboxCA
	system := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
	setup.Files = []link.File{
		{Path: bundleFile, Text: text, After: system, Roots: &link.Roots{Also: named, Configs: toolConfigs(env)}},
		{Path: extraFile, Text: text, Roots: &link.Roots{Also: named}},
		{Path: javaStoreFile, Text: text, After: slices.Concat(javaStores(env), system),
			Roots: &link.Roots{Also: named, Java: true}},
	}

	// A wget that is built with GnuTLS, as Debian's is, reads no variable for its roots.
	if _, given := env["SYSTEM_WGETRC"]; !given {
		setup.Env = append(setup.Env, "SYSTEM_WGETRC="+wgetFile)
		setup.Files = append(setup.Files,
			link.File{Path: wgetFile, Text: "\nca_certificate = " + bundleFile + "\n", After: []string{"/etc/wgetrc"}})
	}
	return setup
}

// toolConfigs lists the config files whose choice of certificates Berth overrides, and so adds to the bundle. For git
// and npm those are the system's. For pip they are all, since it prefers REQUESTS_CA_BUNDLE, which requests needs.
func toolConfigs(env map[string]string) []string {
	return []string{
		"/etc/gitconfig", "/usr/local/etc/npmrc", "/etc/npmrc",
		"/etc/pip.conf", "/etc/xdg/pip/pip.conf", runtime.HomeDir + "/.pip/pip.conf",
		runtime.HomeDir + "/.config/pip/pip.conf", variableValue(env, "XDG_CONFIG_HOME") + "/pip/pip.conf",
		variableValue(env, "VIRTUAL_ENV") + "/pip.conf", variableValue(env, "PIP_CONFIG_FILE"),
	}
}

// javaStores lists where Java's own roots may be, in the order in which it looks.
func javaStores(env map[string]string) (stores []string) {
	home := variableValue(env, "JAVA_HOME")
	for _, folder := range []string{"/lib/security/", "/jre/lib/security/"} {
		stores = append(stores, home+folder+"jssecacerts", home+folder+"cacerts")
	}
	return append(stores, "/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts")
}

// variableValue returns the user's value of a variable, or else a reference to the image's.
func variableValue(env map[string]string, name string) string {
	if value, given := env[name]; given {
		return value
	}
	return imageVariable(name)
}

// imageVariable returns a reference that the guest replaces with the image's value of a variable.
func imageVariable(name string) string { return "${" + link.ContainerEnv + ":" + name + "}" }
