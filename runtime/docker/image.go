package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"berth/runtime"
)

// transferTimeout bounds a pull or a build, which show their own progress.
const transferTimeout = 6 * time.Hour

func (d *driver) Prepare(
	ctx context.Context, ref runtime.Ref, want runtime.ImageRequest, report func(runtime.Progress),
) (digest string, err error) {
	t, err := d.describe(ctx)
	if err != nil {
		return "", err
	}
	err = d.call(ctx, transferTimeout, func(ctx context.Context) error {
		if digest, err = d.obtain(ctx, want, report); err != nil {
			return err
		}
		if want.Inputs.AddsToImage() && digest != want.Prefer {
			base := digest
			if err := d.whileTagsMove(ctx, func() error {
				digest, err = d.addTo(ctx, t, ref, base, want, report)
				return err
			}); err != nil {
				return err
			}
		}
		return d.whileTagsMove(ctx, func() error { return d.fillCache(ctx, t, ref, digest, want.Needs) })
	})
	return digest, err
}

// obtain returns the id of the image that is wanted, once the engine has it.
func (d *driver) obtain(ctx context.Context, want runtime.ImageRequest, report func(runtime.Progress)) (string, error) {
	for _, name := range []string{want.Prefer, want.Inputs.Image} {
		if name == "" {
			continue
		}
		if found, err := d.api.ImageInspect(ctx, name); !errdefs.IsNotFound(err) {
			return found.ID, err
		}
	}
	if want.Inputs.Image == "" && want.Tree == nil {
		return "", runtime.BuildFailed.Because(errors.New("the image is gone, and its Dockerfile has not been read")).
			WithFix("make sure that " + want.Source.Dockerfile + " exists")
	}
	if want.Inputs.Image == "" {
		if want.CompleteTree != nil {
			var err error
			if want.Tree, err = want.CompleteTree(ctx, pullingBases{d, report}); err != nil {
				return "", runtime.BuildFailed.Because(err).WithFix("leave the file out with .dockerignore")
			}
		}
		return d.build(ctx, want, report)
	}
	if err := d.pull(ctx, want.Inputs.Image, report); err != nil {
		general := "check the name " + want.Inputs.Image +
			", the engine's network and `docker login`, or name another image with --image"
		return "", runtime.PullFailed.Because(err).WithFix(cmp.Or(pullAdvice(err), general))
	}
	found, err := d.api.ImageInspect(ctx, want.Inputs.Image)
	return found.ID, err
}

func (d *driver) pull(ctx context.Context, name string, report func(runtime.Progress)) error {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return err
	}
	login, err := d.login(reference.Domain(named))
	if err != nil {
		return err
	}
	encoded, err := registry.EncodeAuthConfig(login)
	if err != nil {
		return err
	}
	report(runtime.Progress{Message: "pulling " + name})
	stream, err := d.api.ImagePull(ctx, named.String(), image.PullOptions{RegistryAuth: encoded})
	if err != nil {
		return err
	}
	defer stream.Close()
	layers := map[string]layerProgress{}
	return follow(stream, func(m message) {
		switch layer := layers[m.ID]; m.Status {
		case "Downloading":
			layers[m.ID] = m.Detail
		case "Download complete":
			layers[m.ID] = layerProgress{layer.Total, layer.Total}
		default:
			return
		}
		sum := runtime.Progress{Message: "pulling " + name}
		for _, layer := range layers {
			sum.Current, sum.Total = sum.Current+layer.Current, sum.Total+layer.Total
		}
		report(sum)
	})
}

// login returns the user's credentials for a registry.
func (d *driver) login(domain string) (registry.AuthConfig, error) {
	file, err := loadConfig(d.getenv)
	if err != nil {
		return registry.AuthConfig{}, err
	}
	if domain == "docker.io" || domain == "registry-1.docker.io" {
		domain = "https://index.docker.io/v1/" // the key that `docker login` uses
	}
	found, err := file.GetAuthConfig(domain)
	if err != nil {
		err = &helperError{cmp.Or(file.CredentialHelpers[domain], file.CredentialsStore), file.Filename, err}
	}
	return registry.AuthConfig(found), err
}

// A message is one object in the stream of a pull or a build.
type message struct {
	ID     string          `json:"id"`
	Status string          `json:"status"`
	Stream string          `json:"stream"`
	Detail layerProgress   `json:"progressDetail"`
	Aux    json.RawMessage `json:"aux"`
	Error  string          `json:"error"`
	Fault  struct {
		Message string `json:"message"`
	} `json:"errorDetail"`
}

type layerProgress struct {
	Current int64 `json:"current"`
	Total   int64 `json:"total"`
}

// follow reads such a stream. A failure arrives inside it, after a status of 200.
func follow(stream io.Reader, each func(message)) error {
	for dec := json.NewDecoder(stream); ; {
		var m message
		err := dec.Decode(&m)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return runtime.Unreachable.Because(fmt.Errorf("its response was cut off: %w", err))
		case m.Fault.Message != "":
			return errors.New(strings.TrimSpace(m.Fault.Message))
		case m.Error != "":
			return errors.New(strings.TrimSpace(m.Error))
		}
		each(m)
	}
}
