package messaging

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

// DialSocket returns a WebSocket that takes the Transport's proxy and CA, and is closed when ctx ends.
func (c Config) DialSocket(ctx context.Context, target *url.URL, header http.Header) (*websocket.Conn, error) {
	transport := c.Transport.Clone()
	secure := cmp.Or(transport.TLSClientConfig, new(tls.Config))
	secure.NextProtos = nil // the Transport offers HTTP/2, which has no upgrade
	if transport.DialContext == nil {
		transport.DialContext = new(net.Dialer).DialContext
	}
	var proxy *url.URL
	var err error
	if transport.Proxy != nil {
		web := *target
		web.Scheme = strings.Replace(web.Scheme, "ws", "http", 1)
		if proxy, err = transport.Proxy(&http.Request{URL: &web}); err != nil {
			return nil, err
		}
	}
	connect := func(opening context.Context, network, host string) (net.Conn, error) {
		conn, err := transport.DialContext(opening, network, host)
		if err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	dialer := websocket.Dialer{NetDialContext: connect, TLSClientConfig: secure, HandshakeTimeout: c.Patience}
	if proxy != nil && strings.HasPrefix(proxy.Scheme, "socks5") {
		dialer.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5", User: proxy.User, Host: proxy.Host})
	} else if proxy != nil {
		dialer.NetDialContext = func(opening context.Context, network, host string) (net.Conn, error) {
			port := cmp.Or(proxy.Port(), map[string]string{"https": "443"}[proxy.Scheme], "80")
			conn, err := connect(opening, network, net.JoinHostPort(proxy.Hostname(), port))
			if err != nil {
				return nil, err
			}
			if proxy.Scheme == "https" {
				config := secure.Clone()
				config.ServerName = proxy.Hostname()
				conn = tls.Client(conn, config)
			}
			return conn, errors.Join(conn.SetDeadline(time.Now().Add(c.Patience)), tunnel(conn, proxy.User, host))
		}
	}
	socket, response, err := dialer.DialContext(ctx, target.String(), header)
	if response != nil {
		if response.Body.Close(); err != nil {
			err = fmt.Errorf("%w: %s", err, response.Status)
		}
	}
	return socket, err
}

// tunnel asks a proxy for a host. The library's own way knows no https proxy,
// and panics at a refusal that gives no reason.
func tunnel(conn net.Conn, user *url.Userinfo, host string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: host}, Host: host, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %s", response.Status)
	}
	return err
}
