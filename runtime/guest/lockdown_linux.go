package guest

import (
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"berth/runtime"
)

// lockDown gives up all that the launcher left. args is empty, or the uid to change to.
func lockDown(args []string, ownFolders bool) error {
	if len(args) > 0 {
		uid, err := strconv.Atoi(args[0])
		if err == nil && ownFolders {
			err = errors.Join(os.Chown(runtime.Workspace, uid, uid), os.Chown(runtime.HomeDir, uid, uid))
		}
		if err != nil {
			return err
		}
		if err := become(uid); err != nil {
			return fmt.Errorf("change to user %d: %w", uid, err)
		}
	}
	syscall.Umask(0o022)
	return errors.Join(hide(), installFilter())
}

// hide keeps workloads, which share the guest's user, out of its memory and descriptors.
func hide() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// become changes every thread to an unprivileged user with no capability in any set.
func become(uid int) error {
	// Each call below stops every thread, which takes half as long if only one was running.
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(1))
	for capability := range uintptr(64) {
		if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0); held != 1 {
			continue
		}
		if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return errno
		}
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(uid), syscall.Setuid(uid)); err != nil {
		return err
	}
	// Changing user has emptied every set but the inheritable one.
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return errno
	}
	return nil
}
