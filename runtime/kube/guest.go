package kube

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	goruntime "runtime"
	"strings"

	"berth/journal/home"
	"berth/runtime"
	"berth/runtime/kube/api"
)

//go:embed receive.sh
var receiveScript string

// guestKey names this build of Berth. A claim keeps the guest under it, so only a sandbox's first pod needs an upload,
// and the cluster can make a pod again while no Berth is there.
func (d *driver) guestKey() (string, error) {
	guest, err := runtime.FindGuest(d.self, goruntime.GOARCH)
	if err != nil {
		return "", err
	}
	return guest.Digest[len(guest.Digest)-24:], nil
}

// sendGuest gives the guest for the node's architecture to a pod whose first container runs, unless the pod has it.
func (d *driver) sendGuest(ctx context.Context, pod api.Pod) error {
	receiver := d.exec(ctx, pod.Name, furnishContainer,
		"/bin/sh", "-c", receiveScript, "receive", pod.Annotations[annotationGuest], home.NewID())
	defer receiver.Close()
	defer context.AfterFunc(ctx, func() { receiver.Close() })()

	answers := bufio.NewReader(io.LimitReader(receiver, 1<<10))
	answer, err := answers.ReadString('\n')
	if err != nil {
		return ignore(err, io.EOF)
	}
	machine, unpacker, _ := strings.Cut(strings.TrimSpace(answer), " ")
	guest, err := runtime.FindGuest(d.self, architectureOf(machine))
	if err != nil {
		return err
	}
	if err := writeGuest(receiver.input, guest.Path, unpacker == "gunzip"); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, answers)
	return err
}

// writeSized writes a line with a file's size, and then the file. Compression spares a laptop's uplink 60% of a guest.
func writeSized(to io.Writer, file *os.File, compress bool) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}

	buffered := bufio.NewWriterSize(to, 32<<10) // Each write is a message of its own, and gzip makes small ones.
	fmt.Fprintln(buffered, info.Size())
	if compress {
		packer, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // The level is valid.
		_, err = io.Copy(packer, file)
		err = cmp.Or(err, packer.Close())
	} else {
		_, err = io.Copy(buffered, file)
	}
	return cmp.Or(err, buffered.Flush())
}

// writeGuest writes what receive.sh reads, and ends its input.
func writeGuest(to io.WriteCloser, path string, compress bool) error {
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	return cmp.Or(writeSized(to, program, compress), to.Close())
}

// architectureOf returns Go's name for what `uname -m` prints.
func architectureOf(machine string) string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[machine], machine)
}
