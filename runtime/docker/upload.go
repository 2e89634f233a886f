package docker

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"

	"github.com/docker/docker/api/types/container"
)

// upload unpacks what fill writes in a folder of a container. It streams, since the guest is tens of megabytes.
// The engine locks the container meanwhile, so fill must not read from it.
func (d *driver) upload(ctx context.Context, name, folder string, fill func(*tar.Writer) error) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		archive := tar.NewWriter(to)
		to.CloseWithError(errors.Join(fill(archive), archive.Close()))
	}()
	return d.api.CopyToContainer(ctx, name, folder, from, container.CopyToContainerOptions{})
}

// addProgram adds a file that everyone may run.
func addProgram(archive *tar.Writer, name string, program *os.File) error {
	info, err := program.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o555, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, program)
	return err
}
