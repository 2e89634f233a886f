package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"berth/runtime/link"
	"berth/runtime/snapshot"
)

// A server is the guest's end of every link.
type server struct {
	config   *ssh.ServerConfig
	network  network
	children *children
	services *services
	gateway  atomic.Pointer[gateway]

	interfaces interfaces
	terminals  terminals
	forwards   forwards
}

// gateway is the link that sent the last setup.
type gateway struct {
	conn  ssh.Conn
	setup link.Setup
}

func newServer(maxProcesses int64, network network) (*server, error) {
	config, err := link.ServerConfig()
	if err != nil {
		return nil, err
	}
	s := &server{config: config, network: network, children: newChildren(maxProcesses, network)}
	s.forwards.network = network
	s.services = newServices(s.children)
	return s, nil
}

func acceptAll(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go handle(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, until a connection ends
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// handshakeTimeout ends a link whose host went away before an engine could tell.
const handshakeTimeout = time.Minute

// serve runs one link until it ends.
func (s *server) serve(stream io.ReadWriteCloser) {
	defer stream.Close()
	silence := time.AfterFunc(handshakeTimeout, func() { stream.Close() })
	conn, channels, requests, err := ssh.NewServerConn(link.Conn(link.Resting(stream)), s.config)
	if silence.Stop(); err != nil {
		return
	}
	go func() {
		var begun []byte
		for request := range requests {
			if request.Payload, begun = append(begun, request.Payload...), nil; request.Type == link.RequestPart {
				begun = request.Payload
			}
			_ = request.Reply(s.answer(conn, request))
		}
	}()
	for offer := range channels {
		go s.open(offer)
	}
}

func (s *server) answer(conn ssh.Conn, request *ssh.Request) (ok bool, reply []byte) {
	switch request.Type {
	case link.RequestEvidence:
		evidence, err := gatherEvidence(s.network)
		if err == nil {
			reply, err = json.Marshal(evidence)
		}
		return err == nil, reply
	case link.RequestFootprint:
		reply, err := json.Marshal(link.OwnFootprint())
		return err == nil, reply
	case link.RequestInterfaces:
		reply, err := json.Marshal(s.interfaces.list())
		return err == nil, reply
	case link.RequestAbilities:
		return s.terminals.learn(request.Payload), nil
	case link.RequestForget:
		s.interfaces.forget(string(request.Payload))
		return true, nil
	case link.RequestForward:
		return s.forwards.answer(conn, request.Payload)
	case link.RequestPart, link.RequestRoots:
		return true, nil
	case link.RequestSetup:
		next := &gateway{conn: conn}
		if json.Unmarshal(request.Payload, &next.setup) != nil {
			return false, nil
		}
		_ = writeSetupFiles(next.setup.Files, true) // a full disk must not keep out the command that makes room
		s.gateway.Store(next)
		s.services.follow(next.setup)
		return true, nil
	}
	return false, nil
}

func (s *server) open(offer ssh.NewChannel) {
	switch offer.ChannelType() {
	case "session":
		if channel, requests, err := offer.Accept(); err == nil {
			(&session{server: s, channel: channel}).serve(requests)
		}
	case link.ChannelInterface:
		s.attach(offer)
	case link.ChannelFreeze:
		s.children.freeze(offer)
	case link.ChannelService:
		s.services.reportAgent(offer)
	case link.ChannelUserService:
		s.services.reportUser(offer)
	case link.ChannelFiles:
		serveFilesOn(offer)
	case "direct-tcpip":
		dialInside(offer)
	default:
		_ = offer.Reject(ssh.UnknownChannelType, "unknown channel type")
	}
}

func serveFilesOn(offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	_ = snapshot.Serve(snapshot.NewConn(channel, channel), Roots()) // The host sees the stream end.
}

// dialInside connects the host to an address in the sandbox (RFC 4254, section 7.2).
func dialInside(offer ssh.NewChannel) {
	var target struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	err := ssh.Unmarshal(offer.ExtraData(), &target)
	var conn net.Conn
	if err == nil {
		conn, err = dialLoopback(context.Background(), "tcp", net.JoinHostPort(target.Host, strconv.Itoa(int(target.Port))))
	}
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer conn.Close()
	if channel, requests, err := offer.Accept(); err == nil {
		spliceUntilClosed(channel, requests, conn)
	}
}

// forward carries a connection to one of the guest's ports over to the gateway.
func (s *server) forward(port link.Port, conn net.Conn) {
	defer conn.Close()
	why := "berth: the gateway is not running\n"
	if g := s.gateway.Load(); g != nil {
		channel, requests, err := g.conn.OpenChannel(string(port), nil)
		if err == nil {
			go ssh.DiscardRequests(requests)
			link.Join(conn, channel)
			return
		}
		if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
			why = "berth: " + refusal.Message + "\n"
		}
	}
	// Both ports speak HTTP. A client drops an answer that comes before its request,
	// and closing on an unread request would reset the connection before the answer is seen.
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = conn.Read(make([]byte, 1))
	_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: "+
		strconv.Itoa(len(why))+"\r\n\r\n"+why)
	_, _ = io.Copy(io.Discard, conn)
}
