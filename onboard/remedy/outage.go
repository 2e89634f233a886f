package remedy

import (
	"errors"
	"slices"

	"berth/onboard/fault"
	"berth/onboard/inference"
	"berth/onboard/inference/router"
	"berth/onboard/option"
)

// routeRemedy replaces a remedy that is made for the first route's probe, where it does not fit: for a fallback,
// and for an outage that a running sandbox met.
func routeRemedy(usual fault.Remedy, err error, s fault.Situation) fault.Remedy {
	if failed, ok := errors.AsType[*router.FallbackError](err); ok && failed.Place <= len(s.Plan.Settings.Fallbacks) {
		return fixFallback(failed, s)
	}
	trouble, ok := errors.AsType[*router.Trouble](err)
	if !ok {
		return usual
	}

	const instead = "; with `berth onboard --fallback`, another model answers meanwhile"
	switch {
	case trouble.Fault == inference.RateLimited, trouble.Fault == inference.NoCredit:
		return s.Retry(usual.First + instead)
	case trouble.Fault == inference.TooSlow, trouble.Fault == inference.Down && trouble.Status >= 500:
		return s.Retry("wait for the endpoint to come back" + instead)
	}
	return usual
}

func fixFallback(failed *router.FallbackError, s fault.Situation) fault.Remedy {
	all := option.Fallbacks(s.Plan.Settings)
	one := &all[failed.Place-1]
	without := s.Resume("to go on without it",
		option.FallbackFlags(slices.Delete(slices.Clone(all), failed.Place-1, failed.Place))...)

	first := "correct the fallback " + failed.Model + " in this command"
	cause, _ := errors.AsType[*inference.Error](failed)
	switch {
	case errors.Is(failed, inference.KeyRefused):
		if one.KeyVariable == "" || one.KeyVariable == option.None {
			one.KeyVariable = "FALLBACK_API_KEY"
		}
		first = "put a valid key in the variable " + one.KeyVariable
	case errors.Is(failed, inference.UnknownModel) && len(cause.Models) > 0:
		one.Model, first = cause.Models[0], "choose a model, such as "+cause.Models[0]
	case errors.Is(failed, inference.NoCredit):
		first = "add credit to the fallback's account"
	case errors.Is(failed, inference.TLSFailed):
		first = "add --ca-file with the certificate that signed the fallback's, or correct its endpoint"
	case fault.IsAny(inference.Down, inference.TooSlow, inference.RateLimited)(failed):
		first = "wait for the fallback to answer, or correct its endpoint"
	}

	remedy := s.Resume(first, option.FallbackFlags(all)...)
	remedy.Or = &without
	return remedy
}
