package guest

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"berth/runtime/link"
)

// forwards are the loopback addresses whose connections go to the host. They stay taken while there is no link.
type forwards struct {
	network   network
	mu        sync.Mutex
	host      ssh.Conn
	listeners map[netip.AddrPort]net.Listener
}

// answer takes a link.RequestForward.
func (f *forwards) answer(host ssh.Conn, payload []byte) (ok bool, reply []byte) {
	var wanted []netip.AddrPort
	if json.Unmarshal(payload, &wanted) != nil {
		return false, nil
	}
	reply, err := json.Marshal(f.listenOn(host, wanted))
	return err == nil, reply
}

// listenOn opens the wanted addresses and closes all others. Ending connections is left to the host.
func (f *forwards) listenOn(host ssh.Conn, wanted []netip.AddrPort) link.ListenProblems {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept, problems := map[netip.AddrPort]net.Listener{}, link.ListenProblems{}
	for address, listener := range f.listeners {
		if slices.Contains(wanted, address) {
			kept[address] = listener
		} else {
			listener.Close()
		}
	}

	for _, address := range wanted {
		if kept[address] != nil {
			continue
		}
		listener, err := f.network.listen(address.String())
		if err != nil {
			problems[address] = listenProblem(err)
			continue
		}
		kept[address] = listener
		go acceptAll(listener, func(conn net.Conn) { f.carry(address, conn) })
	}
	f.host, f.listeners = host, kept
	return problems
}

func listenProblem(err error) link.ListenProblem {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return link.PortInUse
	case errors.Is(err, syscall.EACCES):
		return link.PortPrivileged
	case errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, syscall.EAFNOSUPPORT):
		return link.NoSuchAddress
	}
	return link.ListenFailed
}

// carry passes one connection to the host. Plain TCP has no way to say why that failed, so it is only closed.
func (f *forwards) carry(address netip.AddrPort, conn net.Conn) {
	defer conn.Close()
	f.mu.Lock()
	host := f.host
	f.mu.Unlock()
	channel, requests, err := host.OpenChannel(link.ChannelForward, []byte(address.String()))
	if err == nil {
		spliceUntilClosed(channel, requests, conn)
	}
}

// spliceUntilClosed joins a connection to a channel, and stops reading the connection once the host closes that.
func spliceUntilClosed(channel ssh.Channel, requests <-chan *ssh.Request, conn net.Conn) {
	go func() {
		ssh.DiscardRequests(requests)
		_ = conn.SetReadDeadline(time.Now())
	}()
	link.Splice(channel, conn)
}
