package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"berth/onboard/manage"
	"berth/onboard/policy"
	"berth/onboard/remedy"
	"berth/onboard/state"
	"berth/tui"
)

func (a *app) policy() *cobra.Command {
	cmd := &cobra.Command{
		Use: "policy", Short: "Control where a sandbox may connect, and see what was blocked",
		Long: "A sandbox connects to nothing until a rule allows it. Changes apply at once.\nA rule is one of:\n\n" +
			"  example.com        that host, on ports 80 and 443\n" +
			"  example.com:8443   that host and port; only a rule with a port reaches this machine or a private network\n" +
			"  '*.example.com'    every name below it, but not example.com itself\n" +
			"  '*'                every public host\n" +
			"  'GET:a.org/x/**'   those methods and paths; join methods with +; * is one segment, and ** any number\n" +
			"  provider-tools     the model's provider may search, fetch and connect for the agent, to any host\n" +
			"  a preset           " + strings.Join(policy.PresetNames(), ", "),
		Example: "  berth policy requests demo\n  berth policy allow demo npm example.com localhost:3000\n" +
			"  berth policy allow demo 'GET+POST:api.github.com/repos/acme/app/issues/**'",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name one of list, allow, remove and requests")
		},
	}
	for _, sub := range []*cobra.Command{
		{Use: "list NAME", Short: "Show the current rules", RunE: a.action(a.listRules)},
		{Use: "allow NAME RULE...", Short: "Add rules", Long: cmd.Long, RunE: a.changeRules("allow", manage.Allow)},
		{Use: "remove NAME RULE...", Short: "Remove rules, and close the connections that depended on them",
			RunE: a.changeRules("remove", manage.Disallow)},
		{Use: "requests NAME", Short: "Show the blocked connections and requests that no rule allows yet",
			RunE: a.action(a.listDenials)},
	} {
		a.jsonFlag(sub)
		a.nameFlag(sub)
		if sub.Name() == "allow" || sub.Name() == "remove" {
			sub.ValidArgsFunction = a.completeRules(sub.ValidArgsFunction)
		}
		cmd.AddCommand(sub)
	}
	return cmd
}

// completeRules offers `policy remove` the rules in force, and `policy allow` the presets. It does not offer what was
// denied, because the agent chooses that and a shell would insert it unread.
func (a *app) completeRules(names cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (rules []string, _ cobra.ShellCompDirective) {
		name, _ := a.takeName(args)
		store, err := locate()
		switch {
		case name == "" || err != nil:
			return names(cmd, args, typed)
		case cmd.Name() == "allow":
			return policy.Names(), cobra.ShellCompDirectiveNoFileComp
		}

		p, _ := manage.ShowPolicy(store, name) // What cannot be read offers nothing.
		for _, r := range p.Rules {
			rules = append(rules, string(r.Rule))
		}
		return rules, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) listRules(_ context.Context, store state.Store, args []string) error {
	name, err := a.onlyName(args, false)
	if err != nil {
		return err
	}
	p, err := manage.ShowPolicy(store, name)
	if err != nil {
		return remedy.Explain(err, name, "policy", "list", name)
	}
	a.showPolicy(p, tui.Policy)
	return nil
}

func (a *app) changeRules(
	verb string, change func(context.Context, state.Store, string, ...string) (manage.Policy, error),
) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, store state.Store, args []string) error {
		name, rules := a.takeName(args)
		if len(rules) == 0 {
			return fmt.Errorf("name a sandbox and a rule, as in `berth policy %s demo example.com`", verb)
		}
		p, err := change(ctx, store, name, rules...)
		if err != nil {
			return remedy.Explain(err, name, append([]string{"policy", verb, name}, rules...)...)
		}
		a.showPolicy(p, tui.PolicyInBrief)
		return nil
	})
}

func (a *app) showPolicy(p manage.Policy, write func(io.Writer, manage.Policy)) {
	if a.json {
		a.printJSON(p)
		return
	}
	write(a.stdout, p)
	tui.Warnings(a.stderr, p.Warnings...)
}

func (a *app) listDenials(ctx context.Context, store state.Store, args []string) error {
	name, err := a.onlyName(args, false)
	if err != nil {
		return err
	}
	denied, err := manage.Requests(ctx, store, name)
	switch {
	case err != nil:
		return remedy.Explain(err, name, "policy", "requests", name)
	case a.json:
		a.printJSON(requestsJSON{denied})
	default:
		tui.Denials(a.stdout, name, denied)
	}
	return nil
}

// requestsJSON is what `policy requests` prints with --json.
type requestsJSON struct {
	Requests []manage.Denied `json:"requests"`
}
