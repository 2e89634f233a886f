package bwrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"strings"

	"berth/runtime"
	"berth/runtime/detach"
	"berth/runtime/guest"
	"berth/runtime/hosttool"
	"berth/runtime/limits"
)

// etcFiles are what programs in /usr need of /etc, beside what they link to. None holds a secret.
var etcFiles = [...]string{
	"alternatives", "ld.so.cache", "localtime", "os-release", "protocols", "services", "terminfo", "fonts",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted", "pki/tls/certs",
	"pki/ca-trust/extracted", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/java/cacerts", "crypto-policies",
	"java/java.conf", "java/maven.conf",
}

// A launch is a bubblewrap command line, with the descriptors that it refers to.
type launch struct {
	command []string
	files   []*os.File // from detach.FirstFD on
	options []string
	made    map[string]bool
	err     error
}

func newLaunch() *launch { return &launch{made: map[string]bool{"/": true}} }

// launch builds the same sandbox for a trial as for real, but for the name's own folders.
func (d driver) launch(spec runtime.Spec, mode string, inForce limits.InForce) (*launch, error) {
	program, err := d.program(spec.Name)
	if err != nil {
		return nil, err
	}
	binary, err := runtime.FindGuest(d.self, goruntime.GOARCH)
	if err != nil {
		return nil, err
	}
	l := newLaunch()
	become := l.namespaces()
	l.programs()
	sizes := d.folderSizes(program, mode, inForce)
	l.system(sizes)
	if mode != guest.ModeFiles && mode != guest.ModeTrial { // these run no program of the host
		settings := d.survey.settings()
		l.copies(settings.linked)
		l.cover(settings.logins)
	}
	entry := runtime.GuestPath
	if spec.NoGuestPath { // Running the guest from a descriptor saves a copy, and a third of the start-up time.
		entry = runtime.ByDescriptor + l.pass(os.Open(binary.Path))
	} else {
		l.guest(binary.Path, mode == guest.ModeOnce)
	}
	for inside, host := range d.folders(spec.Name) {
		switch mode {
		case guest.ModeServe, guest.ModeFiles, guest.ModeOnceOnFiles:
			l.bind("--bind", host, inside)
		case guest.ModeOnce:
			l.parents(inside)
			l.tmpfs(inside, "0755", map[string]int64{
				runtime.Workspace: sizes.Workspace, runtime.HomeDir: sizes.Home,
			}[inside])
		}
	}
	for _, dir := range spec.Folders {
		if dir != runtime.Workspace {
			l.parents(dir)
			l.tmpfs(dir, "0755", sizes.Workspace)
		}
	}
	if mode == guest.ModeOnce && become != nil {
		l.add("--cap-add", "CAP_CHOWN")
	}
	if mode == guest.ModeFiles && become != nil {
		l.add("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER")
	}
	if spec.Tools != "" {
		l.bind(bindOption(spec.FillTools), d.toolsDir(spec.Tools), runtime.ToolsDir)
	}
	if err := cmp.Or(l.hostTools(spec.HostTools), l.gpus(spec)); err != nil {
		l.close()
		return nil, err
	}
	for _, m := range spec.Mounts {
		l.bind(bindOption(m.Writable), m.Host, m.Guest)
	}
	if hosttool.InSystem(d.home.Dir()) {
		l.add("--tmpfs", d.home.Dir(), "--remount-ro", d.home.Dir())
	}
	l.add("--chdir", "/", "--remount-ro", "/dev", "--remount-ro", "/")
	// Through a descriptor, no wrapper such as systemd-run can expand a user's path.
	options := l.text(strings.Join(l.options, "\x00") + "\x00")
	l.command = append([]string{program, "--args", options, entry, "guest", mode}, become...)
	l.command = append(l.command, spec.Folders...)
	if mode != guest.ModeTrial {
		l.command = append(l.command, inForce.Args()...)
	}
	if l.err != nil {
		l.close()
		return nil, l.err
	}
	return l, nil
}

func findBubblewrap() (string, error) {
	if goruntime.GOOS != "linux" {
		return "", runtime.Unsupported.Because(errors.New("bubblewrap needs Linux")).OrUseRuntime(otherRuntime)
	}
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return "", runtime.Unsupported.Because(errors.New("bubblewrap is not installed: there is no bwrap on PATH")).
			WithFix("install the package bubblewrap, for example with `sudo apt install bubblewrap`")
	}
	return program, nil
}

// namespaces returns the guest's argument after its mode: the user that it is to become, if any.
func (l *launch) namespaces() (become []string) {
	l.add("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--hostname", runtime.Hostname, "--as-pid-1", "--clearenv", "--cap-drop", "ALL")
	uid, _ := user()
	if uid == os.Getuid() {
		l.add("--unshare-user")
		return nil
	}
	// In a user namespace made by root, any uid is still the host's root. So the
	// guest keeps just enough to change to a real user, and does that first.
	l.add("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP")
	return []string{strconv.Itoa(uid)}
}

func (l *launch) programs() {
	for _, dir := range hosttool.SystemFolders() {
		if target, err := os.Readlink(dir); err == nil {
			l.add("--symlink", target, dir)
		} else {
			l.add("--ro-bind-try", dir, dir)
		}
	}
}

func (l *launch) system(sizes limits.FolderSizes) {
	for _, name := range etcFiles {
		info, err := os.Stat("/etc/" + name)
		switch {
		case err != nil:
		case info.Mode().IsRegular() && info.Mode()&0o004 != 0:
			// For each bind bubblewrap reads the whole table of mounts, which takes longer than a copy.
			l.parents("/etc/" + name)
			l.add("--perms", "0644", "--file", l.pass(os.Open("/etc/"+name)), "/etc/"+name)
		default:
			l.bind("--ro-bind", "/etc/"+name, "/etc/"+name)
		}
	}
	uid, gid := user()
	l.write("/etc/passwd", "root:x:0:0::/:/bin/sh\n"+runtime.Passwd(uid, gid))
	l.write("/etc/group", "root:x:0:\n"+runtime.Group(gid))
	l.write("/etc/hosts", runtime.Hosts)
	l.write(runtime.SSHConfigPath, runtime.SSHConfig)
	l.add("--proc", "/proc", "--dev", "/dev")
	l.tmpfs("/dev/shm", "1777", sizes.Shm)
	l.tmpfs("/tmp", "1777", sizes.Tmp)
	l.made["/dev"], l.made["/tmp"] = true, true
}

// guest binds the binary, or copies it in if the user inside could not run it or
// is not to learn its path: a bind shows that in /proc/self/mountinfo.
func (l *launch) guest(path string, hidePath bool) {
	info, err := os.Stat(path)
	if uid, _ := user(); !hidePath && (err != nil || uid == os.Getuid() || info.Mode()&0o005 == 0o005) {
		l.bind("--ro-bind", path, runtime.GuestPath)
		return
	}
	file, err := os.Open(path)
	l.parents(runtime.GuestPath)
	l.add("--perms", "0555", "--file", l.pass(file, err), runtime.GuestPath)
}

func (l *launch) add(options ...string) { l.options = append(l.options, options...) }

func (l *launch) bind(option, host, inside string) {
	l.parents(inside)
	l.add(option, host, inside)
	l.made[inside] = true
}

func bindOption(writable bool) string {
	if writable {
		return "--bind"
	}
	return "--ro-bind"
}

func (l *launch) write(inside, content string) {
	l.parents(inside)
	l.add("--perms", "0644", "--file", l.text(content), inside)
}

// parents makes the folders above a path, which bubblewrap would make 0700.
func (l *launch) parents(inside string) {
	if dir := filepath.Dir(inside); !l.made[dir] {
		l.parents(dir)
		l.add("--perms", "0755", "--dir", dir)
		l.made[dir] = true
	}
}

// text returns the number of a descriptor from which content can be read.
func (l *launch) text(content string) string {
	file, err := memoryFile()
	if err == nil {
		_, err = file.WriteAt([]byte(content), 0)
	}
	return l.pass(file, err)
}

func (l *launch) pass(file *os.File, err error) string {
	l.files, l.err = append(l.files, file), errors.Join(l.err, err)
	return strconv.Itoa(detach.FirstFD + len(l.files) - 1)
}

func (l *launch) close() {
	for _, file := range l.files {
		file.Close()
	}
}

// makeMountPoints makes the folders that lead to mounts inside the name's own
// files, for the user inside. It refuses a link there: a workload may have made
// it, and bubblewrap would follow it with the host's rights.
func (d driver) makeMountPoints(spec runtime.Spec) error {
	outer := d.folders(spec.Name)
	for _, m := range spec.Mounts { // parents first
		for dir := filepath.Dir(m.Guest); dir != "/"; dir = filepath.Dir(dir) {
			host, ok := outer[dir]
			if !ok {
				continue
			}
			if err := makeParents(host, strings.TrimPrefix(m.Guest, dir+"/")); err != nil {
				return runtime.BadMount.Because(fmt.Errorf("%s: %w", m.Guest, err)).
					WithFix("mount it at another path, with --mount and --recreate-sandbox")
			}
			break
		}
		outer[m.Guest] = m.Host
	}
	return nil
}

func makeParents(dir, relative string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	path := ""
	for part := range strings.SplitSeq(relative, "/") {
		path = filepath.Join(path, part)
		info, err := root.Lstat(path)
		switch {
		case err == nil && info.Mode()&os.ModeSymlink != 0:
			return fmt.Errorf("%s is a symbolic link", path)
		case err != nil && path != relative:
			if err := errors.Join(root.Mkdir(path, 0o755), chownToSandboxUser(path, root.Lchown)); err != nil {
				return err
			}
		}
	}
	return nil
}
