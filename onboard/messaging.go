package onboard

import "context"

// messagingStep has nothing to observe while a plan can hold no chat channel.
func messagingStep() step[struct{}] {
	return step[struct{}]{
		observe: func(*run, context.Context) (struct{}, error) { return struct{}{}, nil },
		decide:  func(struct{}) (decision, error) { return skip("no channel is chosen"), nil },
	}
}
