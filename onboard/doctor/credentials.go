package doctor

import (
	"context"
	"fmt"
	"slices"

	"berth/onboard/credential"
	"berth/onboard/fault"
	"berth/onboard/prose"
)

func (t *target) credentialChecks() []check {
	if len(t.Row.Settings.Credentials) == 0 {
		return nil
	}
	return []check{{id: "credentials", needs: []string{"rules"}, look: t.checkCredentials}}
}

// checkCredentials warns of a credential for a host that the sandbox may not reach.
func (t *target) checkCredentials(context.Context) finding {
	settings := t.SettingsInForce(t.Row)

	var unused, rules []string
	for _, c := range settings.Credentials {
		if missing := credential.MissingRules(c, settings.Allow); len(missing) > 0 {
			unused, rules = append(unused, c.Variable), append(rules, missing...)
		}
	}
	if len(unused) == 0 {
		return passed(fmt.Sprint("credentials whose hosts are allowed: ", len(settings.Credentials)))
	}

	slices.Sort(rules)
	return finding{status: CheckWarn, detail: "no rule allows the host of " + prose.List(unused),
		advice: fault.Remedy{Command: append(fault.Command("policy", "allow", t.name), slices.Compact(rules)...)}}
}
