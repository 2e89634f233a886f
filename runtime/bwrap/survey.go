package bwrap

import (
	"bytes"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"berth/runtime/hosttool"
)

// A survey is what a launch has to find out about this machine. That takes as long as the launch itself, so a driver
// does it once, and Check begins it, to go on while a run waits for the disk and the model.
type survey struct {
	settings func() hostSettings

	askHelp sync.Once
	canSize bool
}

// hostSettings are the files of /etc that programs in /usr link to, and the logins in /usr.
type hostSettings struct {
	linked []hosttool.File
	logins []string
}

func newSurvey() *survey { return &survey{settings: sync.OnceValue(readHostSettings)} }

func (s *survey) begin(program string) {
	go func() {
		s.settings()
		s.canSizeFolders(program)
	}()
}

// canSizeFolders is false for a bubblewrap before 0.7.
func (s *survey) canSizeFolders(program string) bool {
	s.askHelp.Do(func() {
		help, _ := exec.Command(program, "--help").Output() //nolint:noctx // it only prints
		s.canSize = bytes.Contains(help, []byte("--size "))
	})
	return s.canSize
}

func readHostSettings() hostSettings {
	go growDescriptorTable()
	shown := []string{"/etc/passwd", "/etc/group", "/etc/hosts"}
	for _, name := range etcFiles {
		shown = append(shown, "/etc/"+name)
	}
	return hostSettings{hosttool.LinkedSettings("/", shown), hosttool.SystemLogins("/")}
}

// growDescriptorTable makes room for a launch's files, each of which takes a descriptor. Linux stalls the thread that
// first needs more than 64 for about 10 ms.
func growDescriptorTable() {
	if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 255); err == nil {
		unix.Close(fd)
	}
}
