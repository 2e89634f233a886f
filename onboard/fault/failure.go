// Package fault declares the errors of Berth's commands, each with its code, exit status and remedy.
package fault

import (
	"errors"
	"slices"
	"strings"

	"berth/journal"
	"berth/onboard/inference"
	"berth/onboard/internal/session"
	"berth/runtime"
)

// Exit statuses.
const (
	ExitFailed   = 1
	ExitBadInput = 2
	ExitDrift    = 3
	ExitConflict = 4
	ExitPaused   = 5
	ExitDamaged  = 6
	ExitSignal   = 128 // plus the signal's number
)

// MaxListed is how many items of a list a message names.
const MaxListed = 10

// A Failure is an error as users and scripts see it.
type Failure struct {
	session.Failure
	Exit int `json:"-"`
	// OfFallback says that the code is about a fallback, and not about the first route.
	OfFallback bool `json:"-"`
}

// A Remedy is the way out of a failure: what a person must do first, then a command.
type Remedy = session.Remedy

func (f *Failure) Error() string { return f.Message }

// HasCode reports whether the failure has one of the codes.
func (f *Failure) HasCode(codes ...Code) bool { return slices.Contains(codes, Code(f.Code)) }

// About returns a failure's message for the sandbox with that name. MessageWithoutName is its inverse.
func About(name, message string) string { return name + ": " + message }

// MessageWithoutName returns the message for a place that shows the sandbox's name already.
// It works on the message itself, which is what journals store and what secrets are masked in.
func (f *Failure) MessageWithoutName(name string) string {
	return strings.TrimPrefix(f.Message, About(name, ""))
}

// OneLine returns an error's text on one line.
func OneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// CauseOf returns the words of the server, engine or system call that failed, without Berth's own.
func CauseOf(err error) string {
	if e, ok := errors.AsType[*inference.Error](err); ok {
		return e.Cause()
	}
	if e, ok := errors.AsType[*runtime.Error](err); ok {
		return OneLine(e.Cause)
	}
	if e, ok := errors.AsType[*journal.WriteError](err); ok {
		return OneLine(e.Err)
	}
	return OneLine(err)
}
