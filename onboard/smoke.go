package onboard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"berth/fingerprint"
	"berth/onboard/fault"
	"berth/registry"
	"berth/runtime"
	"berth/runtime/link"
)

// smokeTest tries a new sandbox from the inside, while the old one can still come back.
func (r *run) smokeTest(
	ctx context.Context, spec runtime.Spec, inputs fingerprint.Inputs, results *registry.Results,
) error {
	guest, err := r.gateway(spec.ID).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()
	status, said, err := guest.Output(ctx, "/bin/sh", "-c", ":")
	if err != nil {
		return err
	}
	if status != 0 {
		return runtime.ImageLacks.Because(fmt.Errorf("its shell does not run: %s", said)).
			WithFix("use an image whose /bin/sh runs, or change the --env or --workdir that keeps commands from " +
				"starting")
	}
	binds, err := spec.Binds()
	if err != nil {
		return err
	}
	for _, m := range inputs.Mounts {
		m.Writable = m.Writable && slices.Contains(binds, m) // The guard makes a git folder read-only.
		if err := r.tryMount(ctx, guest, m, results.Evidence.UID); err != nil {
			return err
		}
	}
	if len(spec.GPUs) == 0 {
		return nil
	}
	if status, said, err = guest.Output(ctx, "nvidia-smi", "-L"); err != nil {
		return err
	}
	results.GPU = judgeGPU(inputs.GPU, status, said)
	switch {
	case results.GPU.Proof == registry.ProofVerified:
	case results.GPU.Proof == registry.ProofUnverified || inputs.GPU == fingerprint.GPUAuto:
		r.events.Warn(fmt.Sprintf("the GPU is %s: %s", results.GPU.Proof, results.GPU.Detail))
	default:
		return runtime.NoGPU.Because(errors.New("inside, nvidia-smi -L said: " + results.GPU.Detail)).
			WithFix("check the driver with `nvidia-smi` on the host and generate the CDI spec again, or use --gpu off")
	}
	return nil
}

// tryWorkdir tries a new working folder before it is published, since no command could start without it.
func (r *run) tryWorkdir(ctx context.Context, dir string) error {
	if err := r.ensureRunning(ctx); err != nil {
		return err
	}
	guest, err := r.GatewayOf(r.Row).Link(ctx)
	if err != nil {
		return err
	}
	defer guest.Close()
	status, _, err := guest.Output(ctx, "/bin/sh", "-c", `[ -d "$1" ] || mkdir -p "$1"`, "sh", dir)
	// 126 says that the old folder is the one that has gone, which this change is to repair.
	if err == nil && status != 0 && status != 126 {
		return runtime.ImageLacks.Because(fmt.Errorf("the working folder %s does not exist inside, and cannot be made",
			dir)).
			WithFix("add --workdir with a folder in " + runtime.Workspace + ", or one that exists")
	}
	return err
}

func judgeGPU(mode fingerprint.GPU, status int, said string) registry.GPUProof {
	proof := registry.GPUProof{
		Proof:    registry.ProofFailed,
		Detail:   fmt.Sprintf("%.1000s", strings.ToValidUTF8(said, "")),
		Attached: true,
	}
	listed := 0
	for line := range strings.Lines(said) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "GPU ") || strings.HasPrefix(line, "MIG ") {
			listed++
		}
	}
	switch {
	case status == 127 && strings.HasSuffix(said, "command not found"):
		proof.Proof, proof.Detail = registry.ProofUnverified, "there is no nvidia-smi in the sandbox"
	case status == 0 && listed >= len(mode.Devices()):
		proof.Proof = registry.ProofVerified
	}
	return proof
}

// tryMount asks the kernel as the user inside, since modes, groups and ACLs all have a say.
func (r *run) tryMount(ctx context.Context, guest *link.Client, m fingerprint.Mount, uid int) error {
	test, rights := "-r", "rX"
	if m.Writable {
		test, rights = "-w", "rwX"
	}
	status, _, err := guest.Output(ctx, "/bin/sh", "-c", `test "$1" "$2"`, "sh", test, m.Guest)
	if err != nil || status == 0 {
		return err
	}
	fix := "give your user that right to " + m.Host
	if uid != os.Getuid() && uid != 0 {
		fix = fmt.Sprintf("let that user in with `setfacl -R -m u:%d:%s %s` or `chown -R %[1]d %[3]s`, or run "+
			"Berth as the folder's owner", uid, rights, fault.Quote(m.Host))
	}
	if m.Writable {
		return runtime.BadMount.Because(fmt.Errorf("the sandbox runs as user %d, who cannot write %s", uid, m.Host)).
			WithFix(fix)
	}
	r.events.Warn(fmt.Sprintf("the sandbox runs as user %d, who cannot read %s: %s", uid, m.Host, fix))
	return nil
}
