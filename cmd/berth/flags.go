package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"berth/onboard/fault"
	"berth/onboard/option"
)

func (a *app) jsonFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object, on failure too")
}

func (a *app) waitFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&a.wait, "wait", "wait this long if another Berth command is working on the sandbox")
}

type duration time.Duration

func (d *duration) Type() string { return "D" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := option.ParseDuration(text)
	*d = duration(parsed)
	return err
}

// optionFlag adds the flag of one of a sandbox's settings, whose values go into options.
func optionFlag(cmd *cobra.Command, options option.Options, setting option.Option) {
	setting = withRuntimes(setting)
	flag := cmd.Flags().VarPF(optionValue{options, setting}, setting.Name, "", setting.Help())
	if setting.Switch {
		flag.NoOptDefVal = "true"
	}
	if setting.Choices != nil {
		_ = cmd.RegisterFlagCompletionFunc(setting.Name,
			cobra.FixedCompletions(setting.Choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// optionValue collects a flag's values unchecked. The planner checks them, so that a bad value gets a remedy.
type optionValue struct {
	options option.Options
	flag    option.Option
}

// Type is what the help shows after the flag's name. For "bool" it shows nothing.
func (v optionValue) Type() string {
	if v.flag.Switch {
		return "bool"
	}
	return v.flag.Value
}

func (v optionValue) String() string { return strings.Join(v.options[v.flag.Name], " ") }

func (v optionValue) Set(text string) error {
	v.options[v.flag.Name] = append(v.options[v.flag.Name], text)
	return nil
}

// refuseEmptyFlags keeps a script's unset variable from passing for a flag that was left out. Without it,
// `berth pair demo --revoke "$ID"` would make a pairing code. The planner checks a sandbox's settings itself.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" && flag.Name != "conversation" { // That one may be none.
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// hintAtDash adds to a command's errors about flags what should come after "--" instead.
func hintAtDash(cmd *cobra.Command, hint string) {
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if fault.HasType[*pflag.NotExistError](err) || fault.HasType[*pflag.InvalidSyntaxError](err) {
			return fmt.Errorf("%w; %s", err, hint)
		}
		return err
	})
}
