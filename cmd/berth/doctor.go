package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"berth/onboard"
	"berth/tui"
)

func (a *app) doctor() *cobra.Command {
	var visit onboard.Visit
	cmd := &cobra.Command{
		Use:   "doctor [NAME]",
		Short: "Check one sandbox or all, and mend what is safe to mend",
		Long:  "Check one sandbox or all. It exits 1 if a check fails, and changes nothing without --fix.",
		RunE: a.action(func(ctx context.Context, b onboard.Berth, args []string) (err error) {
			if visit.Name, err = a.onlyName(args, true); err != nil {
				return err
			}
			visit.Wait = time.Duration(a.wait)
			diagnosis, err := b.Doctor(ctx, visit)
			switch {
			case err != nil:
				return onboard.Explain(err, visit.Name, "doctor")
			case a.json:
				a.printJSON(diagnosis)
			default:
				tui.Diagnosis(a.stdout, diagnosis)
			}
			if diagnosis.Status == onboard.CheckFail {
				return exitStatus(1)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&visit.Fix, "fix", false, "apply the safe remedies; none deletes a user's file")
	cmd.Flags().BoolVar(&visit.Offline, "offline", false, "make no request to a model")
	a.jsonFlag(cmd)
	a.waitFlag(cmd)
	a.nameFlag(cmd)
	return cmd
}
