package remedy

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"berth/journal"
	"berth/journal/home"
	"berth/onboard/agent"
	"berth/onboard/devcontainer"
	"berth/onboard/fault"
	"berth/onboard/gateway"
	"berth/onboard/inference"
	"berth/onboard/internal/autostart"
	"berth/onboard/internal/npm"
	"berth/onboard/messaging"
	"berth/onboard/option"
	"berth/onboard/ownership"
	"berth/onboard/usage"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
	"berth/runtime/snapshot"
	"berth/runtime/transfer"
)

// An example is an error of `berth ask prod hi`, with the exit status and the remedy's command that it must get.
type example struct {
	code    string
	exit    int
	err     error
	command string
}

func examples() []example {
	const again, resume, repair = "ask prod hi", "onboard prod --resume", "doctor prod --fix"
	cause := errors.New("the cause")
	model := func(f inference.Fault) error { return &inference.Error{Fault: f} }
	chat := func(f messaging.Fault) error { return &messaging.Error{Channel: "telegram", Fault: f} }
	stored := func(err error) error {
		return &fault.SnapshotError{Ref: snapshot.Ref{Name: "old", Tag: "v1"}, Err: err}
	}

	return []example{
		{"interrupted", 130, fault.Interrupted{Signal: syscall.SIGINT}, again},
		{"interrupted", 143, runtime.StartFailed.Because(fault.Interrupted{Signal: syscall.SIGTERM}), again},

		{"bad_usage", 2, fault.UsageError{Err: cause}, "ask --help"},
		{"consent_needed", 2, fault.ErrNeedsConsent, again},
		{"bad_name", 2, registry.CheckName("No Name"), "list"},
		{"bad_input", 2, fault.BadValue("memory", "much", cause), "onboard prod"},
		{"bad_config", 2, &fault.ConfigError{Path: "/berth.yaml", Err: cause}, resume},
		{"missing_input", 2, &fault.MissingError{}, "onboard prod --provider echo"},
		{"nothing_to_resume", 2,
			errors.Join(fault.ErrNothingToResume, &fault.MissingError{}), "onboard prod --provider echo"},
		{"name_needed", 2, &fault.ChoiceError{Names: []string{"a", "b"}}, "onboard a"},
		{"model_needed", 2,
			&inference.Error{Fault: inference.ModelNeeded, Models: []string{"m"}}, resume + " --model m"},
		{"no_such_sandbox", 2, fault.ErrNoSuchSandbox, "onboard prod --provider echo"},
		{"no_such_sandbox", 2, stored(fault.ErrNoSuchSandbox), "onboard prod --snapshot old:v1 --provider echo"},
		{"no_channel", 2, fault.ErrNoChannel, resume + " --channel telegram"},
		{"bad_tape", 2, &fault.TapeError{Err: cause, Flags: []string{"--image", "i"}}, again + " --image i"},
		{"no_such_snapshot", 2, stored(snapshot.ErrNoSuchTag), "snapshot list old"},
		{"bad_snapshot", 2, snapshot.ErrInvalid, again},
		{"no_interface", 2, fault.ErrNoInterface, "ask prod Hello"},
		{"node_missing", 2, npm.ErrNoNode, resume},
		{"runtime_fixed", 2, fault.ErrRuntimeFixed, "onboard prod"},
		{"runtime_fixed", 2, &fault.PlaceFixedError{Kept: []string{"--namespace", "a"}}, "onboard prod --namespace a"},
		{"bad_input", 2, &fault.NotOnClusterError{Flags: []string{"mount"}}, "onboard prod --mount none"},
		{"bad_input", 2, &fault.NeedsClusterError{Runtime: "cluster"}, "onboard prod --runtime cluster"},
		{"unsupported", 2, runtime.Unsupported.Because(cause), resume},

		{"cluster_unreachable", 5, runtime.ClusterUnreachable.Because(cause), again},
		{"login_expired", 5, runtime.LoginExpired.Because(cause), again},
		{"right_missing", 5, runtime.MissingRight.Because(cause), again},
		{"node_lost", 5, runtime.NodeLost.Because(cause), again},
		{"quota_exceeded", 5, runtime.OverQuota.Because(cause), resume},
		{"claim_unbound", 5, runtime.ClaimUnbound.Because(cause), resume},
		{"work_not_pulled", 4, runtime.ClaimDeleted.Because(cause), "destroy prod"},
		{"unschedulable", 5, runtime.Unschedulable.Because(cause), resume},
		{"not_admitted", 1, runtime.NotAdmitted.Because(cause), resume},

		{"inputs_changed", 3, &fault.DriftError{}, resume + " --recreate-sandbox"},

		{"busy", 4, &fault.BusyError{Holder: "another"}, again},
		{"busy", 4, registry.ErrStale, again},
		{"reserved", 4, &registry.ReservedError{}, "onboard prod --fresh"},
		{"claimed", 4, &registry.ClaimError{}, resume},
		{"state_copied", 4, &ownership.CopyError{}, "destroy prod --yes"},
		{"path_in_use", 4, &ownership.InTheWayError{}, again},
		{"port_in_use", 4, &fault.PortError{Err: cause, Instead: []registry.Port{}}, resume},
		{"bot_contested", 4, chat(messaging.Contested), resume},
		{"unfinished", 4, fault.ErrChecksOwed, resume},
		{"unfinished", 4, fault.ErrRestoring, resume},
		{"snapshot_exists", 4, fault.ErrTagTaken, again + " --replace"},
		{"checkpoint_missing", 4, &fault.GapError{Steps: 1}, again + " --further"},
		{"nothing_to_undo", 2, fault.ErrNothingToUndo, "snapshot list prod"},
		{"destroy_unfinished", 4, fault.ErrDestroying, "destroy prod --yes"},

		{"engine_unreachable", 5, runtime.Unreachable.Because(cause), again},
		{"engine_denied", 5, runtime.Denied.Because(cause), again},
		{"endpoint_unavailable", 5, model(inference.Down), resume},
		{"endpoint_slow", 5, model(inference.TooSlow),
			fmt.Sprint(resume, " --probe-timeout ", 4*option.DefaultProbeTimeout)},
		{"no_credit", 5, model(inference.NoCredit), resume},
		{"rate_limited", 5, model(inference.RateLimited), resume},
		{"budget_spent", 5, &usage.SpentError{Balance: usage.Balance{Budget: registry.Budget{USD: 5}}},
			resume + " --budget 10usd"},
		{"price_needed", 2, &usage.PriceError{Model: "m"}, resume},
		{"check_void", 5, &fault.VoidError{Cause: fault.ErrStopped}, resume},
		{"registry_unavailable", 5, npm.ErrUnavailable, resume + " --agent ''"},
		{"channel_unavailable", 5, chat(messaging.Unavailable), resume},

		{"state_newer", 6, stored(journal.ErrNewer), again},
		{"snapshot_damaged", 6, stored(&journal.DamagedError{Err: cause}), "snapshot remove old v1"},
		{"row_lost", 6, fault.ErrRowLost, repair},
		{"state_damaged", 6, &journal.DamagedError{Err: cause}, repair},
		{"route_unauthorized", 6, &registry.AuthorityError{}, repair},
		{"secret_lost", 6, home.ErrSecretLost, resume},
		{"files_missing", 6, fault.ErrFilesMissing, "destroy prod --yes"},
		{"files_missing", 6, fault.RescueError{Tag: "v1"}, "snapshot restore prod v1 --yes"},

		{"key_refused", 1, model(inference.KeyRefused), resume + " --api-key-env MODEL_API_KEY"},
		{"unknown_model", 1, model(inference.UnknownModel), resume},
		{"wrong_url", 1, model(inference.WrongURL), resume},
		{"tls_failed", 1, model(inference.TLSFailed), resume},
		{"request_rejected", 1, model(inference.Rejected), resume},
		{"server_failed", 1, model(inference.ServerFailed), resume},
		{"context_too_small", 1, &fault.ContextError{}, resume},
		{"install_failed", 1, npm.ErrFailed, resume + " --agent ''"},
		{"service_failed", 1, link.ErrServiceFailing, resume},
		{"token_refused", 1, chat(messaging.TokenRefused), resume},
		{"bot_misconfigured", 1, &messaging.Error{Channel: "telegram"}, resume},
		{"pull_failed", 1, runtime.PullFailed.Because(cause), resume},
		{"build_failed", 1, runtime.BuildFailed.Because(cause), resume},
		{"image_unfit", 1, runtime.ImageLacks.Because(cause), resume},
		{"gpu_failed", 1, runtime.NoGPU.Because(cause), resume},
		{"mount_unusable", 1, runtime.BadMount.Because(cause), resume},
		{"not_isolated", 1, runtime.NotIsolated.Because(cause), resume},
		{"start_failed", 1, runtime.StartFailed.Because(cause), resume},
		{"stopped", 1, fault.ErrStopped, "start prod"},
		{"not_answering", 1, link.ErrSilent, "restart prod"},
		{"not_answering", 1, gateway.ErrHung, "restart prod --gateway"},
		{"not_running", 1, fault.ErrSandboxGone, resume},
		{"not_running", 1, &fault.CopyError{Err: link.ErrLost}, resume},
		{"turn_timed_out", 1, &agent.TimeoutError{}, resume + " --turn-timeout 1h"},
		{"turn_failed", 1, agent.ErrTurnFailed, again},
		{"check_failed", 1, &fault.CheckError{}, resume},
		{"snapshot_failed", 1, snapshot.ErrCut, again},
		{"post_create_failed", 1, &devcontainer.CommandError{}, resume},
		{"clone_failed", 1, &fault.CloneError{Err: cause}, resume},
		{"no_repository", 2, fault.ErrNoRepo, resume + " --repo ."},
		{"work_unreadable", 1, &fault.PullError{Err: cause}, again},
		{"push_failed", 1, &fault.PushError{Err: cause}, again},
		{"work_not_pulled", 4, &fault.UnpulledError{Work: []string{"1 commit"}}, "pull prod"},
		{"work_not_pulled", 4, &fault.UnpulledError{Doubt: runtime.StartFailed.Because(cause)}, "pull prod"},
		{"branch_in_use", 4, &fault.BranchError{Branch: "berth/prod"}, again},
		{"apply_conflict", 4, &fault.ApplyError{Paths: []string{"a"}}, again},
		{"copy_failed", 1, &fault.CopyError{Err: transfer.ErrTooLarge}, again + " --max-size 1TiB"},
		{"copy_failed", 1, &fault.CopyError{Err: &journal.WriteError{Err: cause}}, again},
		{"autostart_failed", 1, &autostart.Error{}, again},
		{"declined", 1, fault.ErrDeclined, again},
		{"write_failed", 1, &journal.WriteError{Err: syscall.ENOSPC}, again},
		{"failed", 1, cause, again},
	}
}

func TestEachErrorGetsItsCodeExitStatusAndCommand(t *testing.T) {
	for _, want := range examples() {
		t.Run(want.code, func(t *testing.T) {
			got := Explain(fmt.Errorf("at work: %w", want.err), "prod", "ask", "prod", "hi")
			assert.Equal(t, want.code, got.Code)
			assert.Equal(t, want.exit, got.Exit)
			assert.Equal(t, "berth "+want.command, fault.Quote(got.Remedy.Command...))
		})
	}
}

// codesInSource returns each code's exit status. It reads the source, since errors are declared in no list.
func codesInSource(t *testing.T) map[string]int {
	files, err := filepath.Glob("../fault/*.go")
	require.NoError(t, err)
	var source string
	for _, file := range append(files, "table.go", "cluster.go") {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		source += string(text)
	}

	constants := map[string]string{}
	for _, m := range regexp.MustCompile(`(Code\w+) +Code = "(\w+)"`).FindAllStringSubmatch(source, -1) {
		constants[m[1]] = m[2]
	}
	statuses := map[string]int{
		"Failed": fault.ExitFailed, "BadInput": fault.ExitBadInput, "Drift": fault.ExitDrift,
		"Conflict": fault.ExitConflict, "Paused": fault.ExitPaused, "Damaged": fault.ExitDamaged,
		"Signal": fault.ExitSignal,
	}

	codes := map[string]int{}
	declaration := regexp.MustCompile(`(?:"(\w+)"|(Code\w+)),\s+(?:Exit:\s+)?(?:fault\.)?Exit(\w+)`)
	for _, m := range declaration.FindAllStringSubmatch(source, -1) {
		code, exit := m[1]+constants[m[2]], statuses[m[3]]
		if before, seen := codes[code]; seen {
			require.Equal(t, before, exit, "%s has two exit statuses", code)
		}
		codes[code] = exit
	}
	return codes
}

func TestTheDocsListEveryCode(t *testing.T) {
	text, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)

	for code, exit := range codesInSource(t) {
		status := fmt.Sprint(exit)
		if exit == fault.ExitSignal {
			status = "130, 143"
		}
		require.Regexp(t, `(?m)^\| `+status+` \|.*`+"`"+code+"`", string(text))
	}
}

func TestEveryCodeHasAnExample(t *testing.T) {
	tried := map[string]bool{}
	for _, e := range examples() {
		tried[e.code] = true
	}
	assert.Equal(t, slices.Sorted(maps.Keys(codesInSource(t))), slices.Sorted(maps.Keys(tried)))
}

func TestAnInterruptedOnboardingReadsAsAPause(t *testing.T) {
	for signal, want := range map[syscall.Signal]string{
		syscall.SIGINT:  "demo: paused by Ctrl-C. Nothing is lost.",
		syscall.SIGTERM: "demo: paused by SIGTERM. Nothing is lost.",
	} {
		got := ExplainIn(fmt.Errorf("pulling: %w", fault.Interrupted{Signal: signal}),
			Situation{Name: "demo", Recorded: true})
		assert.Equal(t, want, got.Message)
		assert.Equal(t, fault.Remedy{Command: fault.Command("onboard", "demo", "--resume")}, got.Remedy)
	}

	other := Explain(fault.Interrupted{Signal: syscall.SIGINT}, "demo", "stop")
	assert.Equal(t, "demo: stopped by Ctrl-C before it had finished.", other.Message)
}

func TestAStandaloneCommandIsRepeatedAndNeverResumed(t *testing.T) {
	const typed = "run --copy . --memory 1g -- make --memory 2g"
	line := WithOptions(fault.NewCommandLine("run").WithValue("copy", "."), option.Options{"memory": {"1g"}}).
		WithArguments([]string{"make", "--memory", "2g"})
	want := fault.Command(strings.Fields(typed)...)

	for _, err := range []error{
		npm.ErrUnavailable, link.ErrLost, link.ErrSilent, runtime.PullFailed.Because(os.ErrNotExist),
	} {
		assert.Equal(t, want, ExplainStandalone(err, line).Remedy.Command, err)
	}

	got := ExplainStandalone(fault.BadValue("memory", "1g", os.ErrInvalid), line).Remedy
	assert.Equal(t, want, got.Command)
	assert.Equal(t, "berth run --copy . -- make --memory 2g", fault.Quote(got.Or.Command...))
}

func TestAFirstOnboardingThatGetsNoAnswerIsResumed(t *testing.T) {
	for _, err := range []error{link.ErrSilent, gateway.ErrHung} {
		got := ExplainIn(err, Situation{Name: "demo", Recorded: true, Unfinished: true}).Remedy
		assert.Equal(t, fault.Command("onboard", "demo", "--resume"), got.Command)
		assert.NotContains(t, got.First, "restart")
	}
}
