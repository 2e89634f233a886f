// Package environment builds the variables and files that lead a sandbox's programs to the gateway: to its model and
// its proxy, with its CA and the placeholders of credentials.
package environment

import (
	"maps"
	"slices"

	"berth/fingerprint"
	"berth/onboard/agent"
	"berth/onboard/internal/npm"
	"berth/onboard/internal/outbound"
	"berth/registry"
	"berth/runtime/link"
)

// Setup returns what every command in a sandbox gets. When a variable is set twice the later value wins, so the
// user's own come late. sandboxCA is the certificate of the sandbox's CA, if it has one.
func Setup(
	a agent.Agent, in fingerprint.Inputs, settings registry.Settings, sandboxCA string, read outbound.Secrets,
) (link.Setup, error) {
	setup, err := a.Setup(settings)
	if err != nil {
		return setup, err
	}
	companyCA, err := read(settings.Network.CA)
	if err != nil {
		return setup, err
	}
	trust := trustSetup(sandboxCA, companyCA.Reveal(), in.Env)
	git, packages := gitSetup(settings), npm.SandboxSetup(npmSettings(settings))
	setup.Workdir, setup.UserServices = settings.WorkingFolder(), settings.Services
	setup.Files = slices.Concat(trust.Files, git.Files, packages.Files, setup.Files)
	setup.Options, setup.EnvIfSet = jvmOptions(), trust.EnvIfSet
	setup.Env = slices.Concat(PortVariables(), git.Env, packages.Env, setup.Env)
	for _, name := range slices.Sorted(maps.Keys(in.Env)) {
		setup.Env = append(setup.Env, name+"="+in.Env[name])
	}
	setup.Env = append(setup.Env, trust.Env...)
	setup.Env = append(setup.Env, placeholderVariables(settings.Credentials)...)
	for _, name := range slices.Sorted(maps.Keys(settings.Handed)) {
		secret, err := read(settings.Handed[name])
		if err != nil {
			return setup, err
		}
		setup.Env = append(setup.Env, name+"="+secret.Reveal())
	}
	return setup, nil
}

// PortVariables lead programs to the guest's two ports.
func PortVariables() []string {
	const proxy, direct = "http://" + link.ProxyAddr, "localhost,127.0.0.1,::1"
	return []string{
		"OPENAI_BASE_URL=http://" + link.InferenceAddr + "/v1", "OPENAI_API_KEY=" + agent.PlaceholderKey,
		"ANTHROPIC_BASE_URL=http://" + link.InferenceAddr, "ANTHROPIC_API_KEY=" + agent.PlaceholderKey,
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=" + direct,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=" + direct,
		"NODE_USE_ENV_PROXY=1", // Node's own fetch ignores the others without it
	}
}
