package environment

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"berth/onboard/credential"
	"berth/registry"
)

// placeholderVariables returns the variables that stand for the credentials in the sandbox.
func placeholderVariables(all registry.CredentialList) (env []string) {
	for _, c := range all {
		env = append(env, c.Variable+"="+credential.Placeholder(c.Variable))
	}
	return env
}

// logins returns the variable that a tool is to send to each host. A host of a well-known service is left out unless
// it serves the tool. Where a host has several credentials, one whose service serves the tool wins.
func logins(
	all registry.CredentialList, serves func(service credential.Service, host string) bool,
) map[string]string {
	preferred, others := map[string]string{}, map[string]string{}
	for _, c := range slices.Backward(all) {
		service := credential.ServiceOf(c.Variable)
		for _, host := range c.Hosts {
			if serves(service, host) {
				preferred[host] = c.Variable
			} else if !slices.Contains(service.Hosts, host) {
				others[host] = c.Variable
			}
		}
	}
	maps.Copy(others, preferred)
	return others
}

// npmSettings returns the user's registries, and the lines with which npm sends the placeholders.
func npmSettings(settings registry.Settings) map[string]string {
	lines := map[string]string{"cafile": bundleFile}
	maps.Copy(lines, settings.NPMRegistries)

	servesNPM := func(service credential.Service, _ string) bool { return service.NPM }
	for host, variable := range logins(settings.Credentials, servesNPM) {
		lines["//"+credential.Authority(host)+"/:_authToken"] = credential.Placeholder(variable)
	}
	return lines
}

// addCredentials has git send the placeholders, and take HTTPS in place of SSH, for which the sandbox has no key.
func (c *gitConfig) addCredentials(all registry.CredentialList) {
	variables := logins(all, func(service credential.Service, host string) bool {
		return host == service.GitHost || service.GitHost != "" && !slices.Contains(service.Hosts, host)
	})

	for _, host := range slices.Sorted(maps.Keys(variables)) {
		user := cmp.Or(credential.ServiceOf(variables[host]).GitUser, anyHostUser)
		site := "https://" + credential.Authority(host)
		c.set("credential", site, "helper", credentialHelper(user, variables[host]))
		c.set("http", site, "sslCAInfo", bundleFile) // the gateway answers here, whatever CA the user has for other hosts
		c.useHTTPS(site, strings.TrimSuffix(strings.TrimRight(host, "0123456789"), ":"))
	}
}
