package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"berth/fingerprint"
	"berth/journal"
	"berth/journal/mask"
	"berth/onboard/agent"
	"berth/onboard/credential"
	"berth/onboard/fault"
	"berth/onboard/files"
	"berth/onboard/gateway"
	"berth/onboard/manage"
	"berth/onboard/option"
	"berth/onboard/prose"
	"berth/onboard/report"
	"berth/onboard/state"
	"berth/onboard/tape"
	"berth/registry"
	"berth/runtime/link"
	"berth/runtime/snapshot"
)

// A Recording is a turn's reply, and the tape that it went on.
type Recording struct {
	manage.Answer
	Tape      string   `json:"tape,omitempty"`
	Plan      string   `json:"plan,omitempty"` // its digest
	Exchanges int      `json:"exchanges,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Traffic is what the gateway saw of the turn.
	Traffic gateway.Traffic `json:"-"`
}

// Record is Ask, and keeps the turn in a file. A turn that ended well has its reply
// returned even if no tape could be made of it. A turn that failed returns its error together with
// its tape, which is beside the file if that exists.
func Record(
	ctx context.Context, store state.Store, name string, turn agent.Turn, file string, sink report.Sink,
) (made Recording, err error) {
	if err := cmp.Or(option.CheckTurn(turn), checkTapeTarget(file)); err != nil {
		return made, err
	}
	guest, row, err := manage.Link(ctx, store, name)
	if err != nil {
		return made, err
	}
	defer guest.Close()
	snapshots, discard, err := store.ScratchStore(ctx)
	if err != nil {
		return made, err
	}
	defer discard()
	r := recording{Store: store, row: row, store: snapshots, warn: func(text string) {
		made.Warnings = append(made.Warnings, text)
		sink(report.Event{Time: time.Now(), Kind: report.Warning, Name: name, Message: text})
	}}
	plan, err := r.freeze(ctx, turn)
	if err != nil {
		return made, err
	}
	warn := func(e report.Event) { r.warn(e.Message) }
	if err := manage.Checkpoint(ctx, store, row, files.StepAsk, turn.Prompt, warn); err != nil {
		return made, err
	}
	var failure error
	err = r.tap(ctx, func() { made.Reply, made.Traffic, failure = r.ask(ctx, guest, turn) })
	made.Usage = made.Traffic.Used.Figures()
	if failure != nil && ctx.Err() == nil {
		if kept, err := r.keepFailed(ctx, file, failure, err == nil); err != nil {
			r.warn("the failed turn's tape could not be written: " + err.Error())
		} else {
			made.Tape, made.Plan, made.Exchanges = kept, plan, r.recorder.Len()
		}
	}
	if err := cmp.Or(failure, err); err != nil {
		return made, err
	}

	after, err := r.capture(ctx, snapshot.Workspace)
	if err == nil {
		err = journal.WriteStream(file, func(w io.Writer) error { return r.recorder.Write(ctx, w, after) })
	}
	if err == nil {
		made.Tape, made.Plan, made.Exchanges = file, plan, r.recorder.Len()
	}
	return made, err
}

// checkTapeTarget makes sure that the tape can be written before the turn spends money and changes files.
func checkTapeTarget(file string) error {
	if file == "" || file == "-" || file == "/dev/stdout" {
		return fault.UsageError{Err: errors.New("--record needs the name of a file, since the reply goes to stdout")}
	}
	if err := option.CheckWritable(file); err != nil {
		return &fault.TapeError{
			Err: fmt.Errorf("no tape can be written at %s: %w", file, err),
			Fix: "make that path writable, or give --record another path",
		}
	}
	return nil
}

type recording struct {
	state.Store
	row      registry.Row
	store    *snapshot.Store
	recorder *tape.Recorder
	warn     func(string)
}

// freeze takes the baseline, and returns the digest of the plan.
func (r *recording) freeze(ctx context.Context, turn agent.Turn) (digest string, err error) {
	redactor, masks, err := r.redactor()
	if err != nil {
		return "", err
	}
	r.warnOfWhatIsLeftOut()
	r.recorder = tape.NewRecorder(r.store, redactor)
	in, settings := r.row.Sandbox.Receipt.Inputs, r.row.Settings
	limit := registry.Duration(turn.Limit(settings))
	plan := tape.Plan{
		Fingerprint: in.Digest(), Route: routeIdentity(settings.Route),
		Deadlines: tape.Deadlines{Turn: limit, Tool: limit / 2},
		Prompt:    snapshot.Text(turn.Prompt), Conversation: snapshot.Text(turn.Conversation),
		Sandbox: tape.Sandbox{
			Runtime: r.row.Place.Runtime, Image: imageForTape(in), ImageDigest: r.row.Sandbox.Results.ImageDigest,
			Limits: limitsForTape(in.Limits),
			Agent:  in.Agent, AgentVersion: in.AgentVersion, Manifest: settings.Manifest.Text,
			Env: in.Env, Masks: masks, Workdir: settings.WorkingFolder(), Git: settings.Git,
		},
	}
	if plan.Baseline, err = r.capture(ctx, snapshot.Home, snapshot.Workspace); err != nil {
		return "", err
	}
	return r.recorder.Freeze(plan)
}

// routeIdentity leaves out a URL's path and query, which may hold a key, and a port of this machine, which may change.
func routeIdentity(route registry.Route) tape.Route {
	identity := tape.Route{
		Provider: route.Provider, Model: route.Model,
		APIs: agent.Offered(route.Probe), Tools: route.Probe.Tools, Context: route.Probe.Context,
	}
	if u, err := url.Parse(route.Endpoint); err == nil && u.Host != "" && !registry.Loopback(u.Hostname()) {
		identity.Origin = u.Scheme + "://" + u.Host
	}
	return identity
}

// ownPaths masks the folders that say who runs Berth.
func ownPaths(store state.Store) (r tape.Redactor) {
	for _, dir := range []string{store.Home.Dir(), store.Getenv("HOME")} {
		r.Path(dir)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved != dir {
			r.Path(resolved)
		}
	}
	return r
}

// redactor also returns the mask of each --secret, and the placeholder of each credential.
func (r *recording) redactor() (redactor tape.Redactor, masks map[string]string, err error) {
	redactor, masks = ownPaths(r.Store), map[string]string{}
	settings := r.row.Settings
	redactor.Path(settings.Route.Server().File)
	for _, m := range r.row.Sandbox.Receipt.Inputs.Mounts {
		redactor.Path(m.Host)
	}
	keys := r.row.Channels.Secrets()
	for _, route := range settings.Routes() {
		keys = append(keys, route.Keys()...)
	}
	for _, c := range settings.Credentials {
		keys, masks[c.Variable] = append(keys, c.Value), credential.Placeholder(c.Variable)
	}
	for _, id := range keys {
		key, err := r.Home.ReadSecret(id)
		if err != nil {
			return redactor, nil, err
		}
		_, token, _ := strings.Cut(key.Reveal(), " ") // A header's value may be "Bearer TOKEN".
		for _, text := range []string{key.Reveal(), token} {
			if len(text) >= mask.ShortestKey {
				redactor.Secret(text)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Handed)) {
		secret, err := r.Home.ReadSecret(settings.Handed[name])
		if err != nil {
			return redactor, nil, err
		}
		masks[name] = redactor.Secret(secret.Reveal())
		if len(secret.Reveal()) < mask.ShortestSecret {
			r.warn(fmt.Sprintf("the secret %s is under %d bytes, too short to be told from other text: "+
				"it is not masked where the turn shows it", name, mask.ShortestSecret))
		}
	}

	former, err := r.Home.ReadDigests(r.row.Name)
	redactor.FormerSecrets(former)
	return redactor, masks, err
}

func (r *recording) warnOfWhatIsLeftOut() {
	in := r.row.Sandbox.Receipt.Inputs
	var has []string
	if len(in.Mounts) > 0 {
		has = append(has, "mounts")
	}
	if rules, _ := r.RulesInForce(r.row.Name, r.row.Settings.Allow); len(rules) > 0 {
		has = append(has, "network rules")
	}
	if len(r.row.Settings.Forward) > 0 {
		has = append(has, "forwarded ports")
	}
	if len(in.Tools) > 0 {
		has = append(has, "tools of this machine")
	}
	if in.GPU != fingerprint.GPUOff {
		has = append(has, "a GPU")
	}
	if in.RuntimeClass != "" {
		has = append(has, "a runtime class")
	}
	if len(has) > 0 {
		r.warn("this sandbox has " + prose.List(has) +
			", which a replay will lack: if the agent relies on that, the replay will not match")
	}
}

// capture holds the name's lock only for as long as the files are read.
func (r *recording) capture(ctx context.Context, roots ...string) (snapshot.Tree, error) {
	lock, err := r.Lock(ctx, r.row.Name, 30*time.Second)
	if err != nil {
		return snapshot.Tree{}, err
	}
	defer lock.Release()
	// Another run may have replaced the sandbox, or its files, while this one waited.
	if now, err := r.Rows().Load(r.row.Name); err != nil || now.Sandbox.ID != r.row.Sandbox.ID {
		return snapshot.Tree{}, cmp.Or(err, link.ErrLost)
	}
	lock.Sign("a recording")
	return files.Capture(ctx, r.Store, r.row, r.store, r.recorder.Files(roots...))
}

// tap gives the recorder each exchange of a turn, however that ends. It returns nil only if none was lost.
func (r *recording) tap(ctx context.Context, turn func()) error {
	err := r.GatewayOf(r.row).Tap(ctx, r.recorder.Add, turn)
	if errors.Is(err, gateway.ErrTapped) {
		return &fault.BusyError{Holder: err.Error()}
	}
	return err
}

func (r *recording) ask(ctx context.Context, guest *link.Client, turn agent.Turn) (string, gateway.Traffic, error) {
	a, err := state.AgentOf(r.row)
	if err != nil {
		return "", gateway.Traffic{}, err
	}
	return r.GatewayOf(r.row).Ask(ctx, a, guest, r.SettingsInForce(r.row), turn)
}

// imageForTape names the image only if that name alone gives the sandbox's programs. A tape holds no setup commands,
// since a replay would run them as root and with the network.
func imageForTape(in fingerprint.Inputs) string {
	if in.AddsToImage() {
		return ""
	}
	return in.Image
}

// limitsForTape leaves out a limit that is lifted, since a tape may not lift one on another machine.
func limitsForTape(asked fingerprint.Limits) fingerprint.Limits {
	asked.Memory, asked.Pids = max(0, asked.Memory), max(0, asked.Pids)
	return asked
}
