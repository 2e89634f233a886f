package onboard

import (
	"context"
	"errors"
	"slices"

	"berth/onboard/dotfile"
	"berth/onboard/fault"
)

// updateDotfiles brings changed dotfiles to the existing sandbox, before its row says that it has them.
func (r *run) updateDotfiles(ctx context.Context) error {
	if slices.Equal(r.plan.Settings.Dotfiles, r.Row.Settings.Dotfiles) {
		return nil
	}
	if err := r.ensureRunning(ctx); err != nil {
		return err
	}
	return r.sendDotfiles(ctx, r.Row.Sandbox.ID)
}

// sendDotfiles makes the home folder of a running sandbox hold the plan's dotfiles. It can be repeated.
func (r *run) sendDotfiles(ctx context.Context, id string) error {
	if len(r.plan.Settings.Dotfiles) == 0 && len(r.Row.Settings.Dotfiles) == 0 {
		return nil
	}
	var archives []string
	for _, d := range r.plan.Settings.Dotfiles {
		archive, err := r.keyring.Read(d.Copy)
		if err != nil {
			return err
		}
		archives = append(archives, archive.Reveal())
	}

	guest, err := r.gateway(id).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()

	notices, err := dotfile.Send(ctx, guest, archives)
	for _, line := range dotfile.Describe("edited in the sandbox: ", notices) {
		r.events.Warn(line)
	}
	if errors.Is(err, dotfile.ErrOlderSandbox) {
		return fault.ErrTooOldForDotfiles
	}
	if _, refused := errors.AsType[*dotfile.PlaceError](err); refused {
		return &fault.InputError{Flag: "dotfile", Err: err}
	}
	return err
}
