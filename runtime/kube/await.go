package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"berth/runtime"
	"berth/runtime/kube/api"
)

// startTimeout bounds a start that the cluster is working on. It may have to add a node and pull a large image.
const startTimeout = 20 * time.Minute

var errStopped = errors.New("it is not running")

// awaitSandbox returns a sandbox's pod once its guest runs. A pod that is missing or ending is waited out while the set
// is to have one.
func (d *driver) awaitSandbox(ctx context.Context, ref runtime.Ref) (api.Pod, error) {
	var set api.StatefulSet
	replaced := func(*api.Pod) (err error) {
		set, err = d.api.StatefulSets().Get(ctx, setName(ref))
		if errors.Is(err, api.NotFound) || err == nil && set.Spec.Replicas == 0 {
			return runtime.StartFailed.Because(errStopped)
		}
		return err
	}
	pod, err := d.awaitGuest(ctx, podName(ref), replaced)
	if errors.Is(err, errNoPod) {
		if err := d.tryPod(ctx, set); err != nil {
			return pod, explain(err)
		}
		return pod, d.controllerSilent(set.Name)
	}
	return pod, err
}

// awaitPod returns a pod that no set makes again, once its guest runs.
func (d *driver) awaitPod(ctx context.Context, name string) (api.Pod, error) {
	return d.awaitGuest(ctx, name, endedEarly)
}

// awaitGuest also sends the guest. ended says why to stop waiting, if at all, when the pod is missing or ending.
func (d *driver) awaitGuest(ctx context.Context, name string, ended func(*api.Pod) error) (api.Pod, error) {
	var sent delivery
	pod, err := d.follow(ctx, name, func(pod *api.Pod) (bool, error) {
		if pod != nil && nodeIsSilent(*pod) {
			return false, d.nodeLost(*pod)
		}
		if pod == nil || pod.Deleting() || hasEnded(*pod) {
			return false, ended(pod)
		}
		if err := failureOf(*pod); err != nil {
			return false, err
		}

		if err := sent.offer(ctx, d, *pod); err != nil {
			return false, err
		}
		if statusOf(*pod, guestContainer).State.Running == nil {
			return false, nil
		}
		return true, checkNoSidecar(*pod)
	})
	return pod, explain(err)
}

// A delivery is the latest attempt to furnish a pod.
type delivery struct {
	container string
	failedAt  time.Time // zero after a success
}

// offer furnishes a pod whose first container runs. A container that needs nothing ends at once, and takes the exec
// with it. So a failure counts only if it happens again later, with the same container still running.
func (last *delivery) offer(ctx context.Context, d *driver, pod api.Pod) error {
	status := statusOf(pod, furnishContainer)
	again := status.ContainerID == last.container
	if status.State.Running == nil || again && (last.failedAt.IsZero() || time.Since(last.failedAt) < d.stuckTimeout/2) {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := d.furnish(ctx, pod)
	if err != nil && (again || isFinal(err)) {
		return err
	}
	if *last = (delivery{container: status.ContainerID}); err != nil {
		last.failedAt = time.Now()
	}
	return nil
}

// furnish sends a pod what its first container waits for.
func (d *driver) furnish(ctx context.Context, pod api.Pod) error {
	if err := d.sendGuest(ctx, pod); err != nil {
		return err
	}
	return d.sendTools(ctx, pod)
}

// isFinal reports whether a failure to send the guest cannot be due to the container's end.
func isFinal(err error) bool {
	return errors.Is(err, runtime.Unsupported) || errors.Is(err, api.MissingRight) || errors.Is(err, api.NotAdmitted) ||
		errors.Is(err, errToolsGone)
}

// follow watches a pod until it is done. Each time that stuckTimeout passes, it looks for what holds the pod
// up, and goes on only if that may pass.
func (d *driver) follow(ctx context.Context, name string, done func(*api.Pod) (bool, error)) (api.Pod, error) {
	for deadline := time.Now().Add(startTimeout); ; {
		pod, stuck, err := d.watchUntilStuck(ctx, name, deadline, done)
		switch {
		case err != nil:
			return api.Pod{}, err
		case !stuck:
			return *pod, nil
		case pod == nil:
			return api.Pod{}, runtime.StartFailed.Because(fmt.Errorf("%w %s", errNoPod, name))
		}
		if err := d.diagnose(ctx, *pod, time.Now().After(deadline)); err != nil {
			return *pod, err
		}
	}
}

// watchUntilStuck reports a pod as stuck when it has not appeared, begun to end or gone for a while.
func (d *driver) watchUntilStuck(
	ctx context.Context, name string, deadline time.Time, done func(*api.Pod) (bool, error),
) (pod *api.Pod, stuck bool, err error) {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	// The first answer starts the timer: a server that gives none is unreachable, which the request itself will say.
	timer := time.AfterFunc(startTimeout, giveUp)
	defer timer.Stop()

	last := ""
	pod, err = d.api.Pods().Await(waiting, name, func(pod *api.Pod) (bool, error) {
		stage := "missing"
		if pod != nil {
			stage = fmt.Sprint(pod.UID, pod.Deleting())
		}
		if last == "" || stage != last && time.Now().Before(deadline) {
			last = stage
			timer.Reset(d.stuckTimeout)
		}
		return done(pod)
	})
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return pod, true, nil
	}
	return pod, false, err
}

var errNoPod = errors.New("the cluster has no pod")
