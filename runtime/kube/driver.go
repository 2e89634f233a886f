// Package kube runs sandboxes in one namespace of a Kubernetes cluster.
//
// A sandbox is a StatefulSet of no pod or one, with a claim for its name's files. So a stopped sandbox holds nothing of
// a node, and the cluster itself makes an evicted pod again, only once the old one is known to have ended.
package kube

import (
	"context"
	"time"

	"berth/runtime"
	"berth/runtime/kube/api"
	"berth/runtime/toolpack"
)

// Labels on the cluster's objects.
const (
	labelHome = "berth.home"
	labelName = "berth.name"
	labelID   = "berth.id"
	// labelIsolated is on every pod of every home, and puts it under the deny-all policy.
	labelIsolated = "berth.isolated"
)

// annotationImage keeps the image as Prepare returned it, which a label cannot hold and a webhook may rewrite in a pod.
const annotationImage = "berth.image"

type driver struct {
	api     *api.Client
	storage runtime.Storage
	home    string
	self    string
	tools   toolpack.Store
	// stuckTimeout is how long a pod may be stuck, with no sign that the cluster is working on it.
	stuckTimeout time.Duration
	// leaseTerm is how long the pod of a killed Berth stays in the cluster, at most.
	leaseTerm time.Duration
}

// New returns the driver for one namespace and the home with the given id. self is the path of Berth's own program,
// and toolPacks the folder for installed agents.
func New(cluster runtime.Cluster, storage runtime.Storage, homeID, self, toolPacks string) runtime.Driver {
	return &driver{
		api: api.New(api.Target(cluster)), storage: storage, home: homeID, self: self,
		tools: toolsOf(cluster, toolPacks), stuckTimeout: 45 * time.Second, leaseTerm: 3 * time.Minute,
	}
}

// setName shortens the sandbox's name, since the cluster adds to a set's name to make labels of 63 characters.
func setName(ref runtime.Ref) string {
	return "berth-" + ref.Name[:min(len(ref.Name), 28)] + "-" + ref.ID
}

func podName(ref runtime.Ref) string { return setName(ref) + "-0" }

// labels are those of a sandbox, of a name if the Ref has no id, and of the home if it is empty.
func (d *driver) labels(ref runtime.Ref) map[string]string {
	labels := map[string]string{labelHome: d.home}
	if ref.Name != "" {
		labels[labelName] = ref.Name
	}
	if ref.ID != "" {
		labels[labelID] = ref.ID
	}
	return labels
}

func (d *driver) ofName(name string) api.Selector {
	return api.Selector{Labels: d.labels(runtime.Ref{Name: name})}
}

// List calls a sandbox running from its Start until its pod has ended, also while the cluster is replacing that pod.
// Dial waits for the new one, or says what keeps it.
func (d *driver) List(ctx context.Context, name string) (instances []runtime.Instance, err error) {
	sets, err := d.api.StatefulSets().List(ctx, d.ofName(name))
	for _, set := range sets {
		ref := runtime.Ref{Name: set.Labels[labelName], ID: set.Labels[labelID]}
		if set.Name == setName(ref) { // Someone's copy of a set has its labels too.
			instances = append(instances, runtime.Instance{
				Ref: ref, Image: set.Annotations[annotationImage], Running: set.Spec.Replicas+set.Status.Replicas > 0,
			})
		}
	}
	return instances, explain(err)
}
