package onboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/journal/home"
	"berth/onboard/gateway"
	"berth/onboard/inference"
	"berth/registry"
	"berth/runtime/link"
)

type verifyFacts struct {
	receipt string // what last passed
	subject string // what there is now
	aside   bool
}

func verifyStep() step[verifyFacts] {
	return step[verifyFacts]{(*run).observeVerify, decideVerify, (*run).applyVerify}
}

// verifySubject is the digest of a sandbox and a route together.
func verifySubject(id string, route registry.Route) string {
	return fingerprint.Sum(fmt.Appendln(nil, id, route.Probe.Of, route.Local.Receipt.Digest))
}

func (r *run) observeVerify(context.Context) (verifyFacts, error) {
	f := verifyFacts{receipt: r.row.Verified, subject: verifySubject(r.row.Sandbox.ID, r.plan.Settings.Route), aside: r.aside}
	// A dry run has not made the sandbox or the receipt that its earlier steps would.
	if r.request.DryRun && slices.ContainsFunc(r.steps, func(s StepResult) bool { return s.Action == Recreate || s.Action == Adopt }) {
		f.subject = "new"
	}
	return f, nil
}

func decideVerify(f verifyFacts) (decision, error) {
	switch {
	case f.receipt == f.subject:
		return skip("this sandbox has reached this route before"), nil
	case f.aside:
		return skip("it is left to the unfinished session"), nil
	}
	return apply("this sandbox has not reached this route yet"), nil
}

func (r *run) applyVerify(ctx context.Context, f verifyFacts, d *decision) error {
	if err := r.fromInside(ctx, r.row, r.ping); err != nil {
		return err
	}
	d.reason = "a request from inside the sandbox was answered"
	return r.commit(ctx, r.row.Verify(r.latest.Owner(), f.subject))
}

// fromInside gives use a client whose requests take a workload's whole path: made
// in the sandbox, to the guest's port, with the placeholder key.
func (b Berth) fromInside(ctx context.Context, row registry.Row, use func(context.Context, inference.Client) error) error {
	route := row.Settings.Route
	provider, err := inference.LookUp(route.Provider)
	if err != nil {
		return err
	}
	guest, err := b.gatewayOf(row).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()
	const inside = "http://" + link.InferenceAddr + "/v1"
	transport := &http.Transport{DialContext: guest.DialContext, DisableKeepAlives: true}
	err = use(ctx, inference.Client{Provider: provider, Endpoint: inside, Model: route.Model, Key: home.NewSecret(gateway.PlaceholderKey), Transport: transport})
	if fault, ok := errors.AsType[*inference.Error](err); ok {
		fault.URL = "from inside the sandbox, " + inference.At(route.Endpoint, strings.TrimPrefix(fault.URL, inside))
	}
	return err
}
