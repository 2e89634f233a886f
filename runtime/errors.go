package runtime

import (
	"errors"
	"fmt"
)

// A Fault is the kind of an Error.
type Fault string

// The faults that a driver tells apart.
const (
	Unreachable Fault = "the engine does not answer"
	Denied      Fault = "the engine's socket says permission denied"
	Unsupported Fault = "this system cannot run the sandbox"
	PullFailed  Fault = "the image could not be pulled"
	BuildFailed Fault = "the image could not be built"
	ImageLacks  Fault = "the image lacks what the agent needs"
	NoGPU       Fault = "no GPU could be attached"
	BadMount    Fault = "a mount cannot be used"
	StartFailed Fault = "the sandbox did not start"
	NotIsolated Fault = "the sandbox is not isolated"
)

// The faults that only a cluster has. Each has an error code and a remedy, which Error.Fix replaces.
const (
	ClusterUnreachable Fault = "the cluster does not answer"
	LoginExpired       Fault = "the login to the cluster failed"
	MissingRight       Fault = "a right in the cluster is missing"
	NodeLost           Fault = "the sandbox's node has not answered"
	OverQuota          Fault = "the namespace's quota does not allow the sandbox"
	NotAdmitted        Fault = "the cluster's rules do not allow the sandbox"
	ClaimUnbound       Fault = "the cluster has no volume for the sandbox's files"
	ClaimDeleted       Fault = "stopping the sandbox would delete its files"
	Unschedulable      Fault = "no node can run the sandbox"
)

// ErrNoNamespaces is among the causes of an Unsupported whose root is the kernel's refusal of a namespace.
var ErrNoNamespaces = errors.New("namespaces are restricted")

func (f Fault) Error() string { return string(f) }

// Is makes a cluster's faults match the general ones that callers decide by: nothing is known of a sandbox whose
// runtime is Unreachable or has Denied access.
func (f Fault) Is(target error) bool {
	switch f {
	case ClusterUnreachable, NodeLost:
		return target == Unreachable
	case LoginExpired, MissingRight:
		return target == Denied
	}
	return false
}

// An Error is a Fault with its cause. errors.Is matches it to both.
type Error struct {
	Fault Fault
	Cause error
	Fix   string // what a person can do about it, where the driver knows
	// FixInPlace is Fix without the offer of another runtime, for where that is no option.
	FixInPlace string
	// HostFix is only the change to the machine, if Fix also offers to do without a GPU or a limit.
	HostFix string
}

func (e *Error) Error() string   { return fmt.Sprintf("%s: %v", e.Fault, e.Cause) }
func (e *Error) Unwrap() []error { return []error{e.Fault, e.Cause} }

// Because returns the fault as an error with a cause.
func (f Fault) Because(cause error) *Error { return &Error{Fault: f, Cause: cause} }

// WithFix adds what a person can do about the error.
func (e *Error) WithFix(fix string) *Error {
	e.Fix, e.FixInPlace = fix, fix
	return e
}

// OrWithoutGPU adds to the fix that the sandbox can do without a GPU.
func (e *Error) OrWithoutGPU() *Error {
	e.HostFix = e.Fix
	return e.WithFix(e.HostFix + ", or use --gpu off")
}

// OrWithoutLimit adds to the fix that a limit can be left out, by giving its flag this value.
func (e *Error) OrWithoutLimit(flag, value string) *Error {
	e.HostFix = e.Fix
	return e.WithFix(fmt.Sprintf("leave it out with `%s %s`, or %s", flag, value, e.HostFix))
}

// OrUseRuntime adds to the fix that another runtime does not have the problem.
func (e *Error) OrUseRuntime(name string) *Error {
	e.Fix = "use --runtime " + name
	if e.FixInPlace != "" {
		e.Fix = e.FixInPlace + "; or " + e.Fix
	}
	return e
}
