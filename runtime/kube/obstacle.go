package kube

import (
	"context"
	"errors"
	"time"

	"berth/runtime"
	"berth/runtime/kube/api"
)

// Obstacle looks once, and so calls nothing a fault that is part of making a pod again.
func (d *driver) Obstacle(ctx context.Context, ref runtime.Ref) error {
	pod, err := d.api.Pods().Get(ctx, podName(ref))
	switch {
	case errors.Is(err, api.NotFound):
		return explain(d.refusalOfPod(ctx, ref))
	case err != nil:
		return explain(err)
	case nodeIsSilent(pod), pod.Deleting() && time.Since(pod.DeletionTimestamp) > d.stuckTimeout:
		return d.nodeLost(pod)
	case pod.Deleting() || hasEnded(pod):
		return nil
	case pod.Status.Conditions.Of("PodScheduled").Status == "False":
		return explain(d.diagnose(ctx, pod, false))
	}
	return failureOf(pod)
}

// refusalOfPod returns the quota or the rule that keeps a set from having its pod, if there is one.
func (d *driver) refusalOfPod(ctx context.Context, ref runtime.Ref) error {
	set, err := d.api.StatefulSets().Get(ctx, setName(ref))
	if err != nil {
		return ignore(err, api.NotFound)
	}
	return d.tryPod(ctx, set)
}
