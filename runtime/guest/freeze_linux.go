package guest

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// freeze answers a link.ChannelFreeze: no workload runs or starts until that channel ends, however it does.
func (c *children) freeze(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	c.frozen.Lock()
	defer c.frozen.Unlock()
	before := workloads()
	defer thaw(before)
	// A task in a long system call stops only when that returns, and a vfork's parent not before its child goes on.
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		_ = syscall.Kill(-1, syscall.SIGSTOP)
		if !slices.ContainsFunc(workloads(), func(p process) bool { return !p.isStopped() }) {
			break
		}
	}
	word := []byte{0}
	if _, err := channel.Write(word); err != nil {
		return
	}
	if _, err := io.ReadFull(channel, word); err == nil {
		os.Exit(0) //nolint:gocritic // with no thaw: the kernel kills the rest where they stand
	}
}

type process struct {
	pid, began int
	stopped    bool
}

// statOf returns the fields of a stat file from the state on.
func statOf(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// workloads lists the processes that the guest may signal, the youngest first.
func workloads() (all []process) {
	const startTime = 19
	for _, pid := range processIDs() {
		if pid <= 1 || syscall.Kill(pid, 0) != nil {
			continue
		}
		if fields := statOf("/proc/" + strconv.Itoa(pid) + "/stat"); len(fields) > startTime {
			began, _ := strconv.Atoi(fields[startTime])
			all = append(all, process{pid, began, fields[0] == "T"})
		}
	}
	slices.SortFunc(all, func(a, b process) int { return cmp.Or(b.began-a.began, b.pid-a.pid) })
	return all
}

func (p process) isStopped() bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(p.pid) + "/task/*/stat")
	return !slices.ContainsFunc(threads, func(path string) bool {
		fields := statOf(path)
		return len(fields) > 0 && !strings.ContainsAny(fields[0], "TtZX")
	})
}

// thaw leaves a job that was stopped before as it is. Children go on before their
// parents, or a shell would see its job stopped and take the terminal back.
func thaw(before []process) {
	for _, p := range workloads() {
		if !slices.Contains(before, process{p.pid, p.began, true}) {
			_ = syscall.Kill(p.pid, syscall.SIGCONT)
		}
	}
}
