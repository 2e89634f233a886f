package fault

import "berth/onboard/messaging/outbox"

// A SendError says why `berth send` sent nothing.
type SendError struct{ *outbox.Refusal }

// Explain implements Explainer.
func (e SendError) Explain(s Situation) Explanation {
	switch e.Reason {
	case outbox.NoChannel:
		return Explanation{"no_channel", ExitBadInput, s.Retry(e.Fix)}
	case outbox.TooMany:
		return Explanation{"rate_limited", ExitPaused, s.Retry(e.Fix)}
	case outbox.NotStored:
		return Explanation{"channel_unavailable", ExitPaused, s.Retry(e.Fix)}
	case outbox.BadRecipient:
		s.Failed = s.Failed.Without("to")
	case outbox.BadMessage, outbox.NameGiven:
	}
	return Explanation{CodeBadInput, ExitBadInput, s.Retry(e.Fix)}
}
