package remedy

import (
	"cmp"
	"errors"
	"fmt"

	"berth/journal"
	"berth/onboard/fault"
	"berth/onboard/internal/autostart"
	"berth/onboard/internal/services"
	"berth/onboard/messaging"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/registry"
	"berth/runtime"
)

// fixTheCause is the advice for an error that Berth knows no more about than its message.
const fixTheCause = "fix the problem that the message describes"

func retry(first string) remedyFunc {
	return func(s fault.Situation, _ error) fault.Remedy { return s.Retry(first) }
}

func resume(first string) remedyFunc {
	return func(s fault.Situation, _ error) fault.Remedy { return s.Resume(first) }
}

// always is for a remedy that does not depend on the error.
func always(remedy func(fault.Situation) fault.Remedy) remedyFunc {
	return func(s fault.Situation, _ error) fault.Remedy { return remedy(s) }
}

func validName(s fault.Situation, err error) fault.Remedy {
	if !s.Onboarding {
		return fault.Remedy{Command: fault.Command("list")}
	}
	e, _ := errors.AsType[*registry.NameError](err)
	return s.Offer("", s.Requested.WithName(e.Suggestion))
}

func startFresh(s fault.Situation, _ error) fault.Remedy {
	return s.Offer("", s.Requested.Without("resume").With("--fresh"))
}

func reachEngine(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*runtime.Error](err)
	return s.Retry(cmp.Or(e.Fix, "start the engine"))
}

// driverAdviceOr passes on the runtime driver's own advice, if it has any.
func driverAdviceOr(advice string) remedyFunc {
	return func(s fault.Situation, err error) fault.Remedy {
		if e, ok := errors.AsType[*runtime.Error](err); ok {
			return s.Resume(cmp.Or(e.Fix, advice))
		}
		return s.Resume(advice)
	}
}

func makeRoom(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*journal.WriteError](err)
	return s.Retry(s.WriteAdvice(e))
}

func autostartFix(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*autostart.Error](err)
	return s.Retry(e.Fix)
}

func freeClaim(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*registry.ClaimError](err)
	for _, port := range s.Plan.Settings.Publish {
		if e.Claim == registry.PortClaim(port.Host) {
			return (&fault.PortError{Port: port, Err: err}).Explain(s).Remedy
		}
	}
	first := "set the token of another bot, or free this one with `berth onboard " + e.Holder + " --channel none`"
	return s.Resume(first, option.ChannelFlags(s.Plan.Channels)...)
}

func channelFix(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*messaging.Error](err)
	service, _ := services.LookUp(e.Channel)
	address := fmt.Sprintf("%s (and add `%s`, which reads it again)",
		service.APIURL, fault.Quote(option.ChannelFlags(s.Plan.Channels)...))
	first := cmp.Or(e.Fix, networkAdvice(e, address),
		"wait for the chat service to come back, or fix the problem that it reports")
	return s.Resume(first)
}

func newToken(s fault.Situation, err error) fault.Remedy {
	e, _ := errors.AsType[*messaging.Error](err)
	service, _ := services.LookUp(e.Channel)
	variables := service.CredentialNames()
	return s.Resume("put a valid token in "+prose.List(variables), option.ChannelFlags(s.Plan.Channels)...)
}

func listSnapshots(s fault.Situation, err error) fault.Remedy {
	if e, ok := errors.AsType[*fault.SnapshotError](err); ok {
		s.Name = e.Ref.Name
	}
	return fault.Remedy{Command: fault.Command("snapshot", "list", s.Name)}
}
