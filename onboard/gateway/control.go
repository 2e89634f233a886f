package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"berth/onboard/inference/router"
	"berth/onboard/messaging"
	"berth/onboard/policy"
	"berth/runtime"
	"berth/runtime/link"
)

// An order is what a command asks of the gateway: one byte, answered by one line of JSON. A new Berth may talk to an
// old gateway, so no order and no JSON member may be removed.
type order byte

const (
	orderReport  order = 'r' // ping the guest, and report within guestTimeout whatever comes of that
	orderReload  order = 'l' // read the row, then report
	orderConnect order = 'c' // read the row, wait for each bridge to connect or fail, then report
	orderMeasure order = 'm' // report, with the footprints
	orderLink    order = 'k' // report, then become a link to the guest
	orderTap     order = 't' // report, then send each exchange, until a byte asks for the end
	orderWatch   order = 'w' // send an empty report, and then the Traffic since, once a byte asks for the end
	orderSend    order = 's' // send an empty report, then take an outbox.Request and answer it
	orderPolicy  order = 'p' // read the grants and write the denials, even with no link; report only on the rules
	orderPing    order = 'i' // send an empty report at once
)

// A Report is the gateway's status, as it sends it to commands.
type Report struct {
	PID      int                `json:"pid"`
	Settings string             `json:"settings"` // the digest of those in force
	Evidence runtime.Evidence   `json:"evidence"`
	Guest    GuestState         `json:"guest,omitempty"`    // only in the answer to orderReport
	Channels string             `json:"channels,omitempty"` // the digest of those in force
	Bridges  []messaging.Status `json:"bridges,omitempty"`
	Ports    []PortStatus       `json:"ports,omitempty"`
	Routes   router.Status      `json:"routes,omitzero"`
	Tapped   bool               `json:"tapped,omitempty"` // by another command, so this one gets no tap
	// a placeholder that no workload knows, for Berth's own requests
	OwnKey  string        `json:"own_key,omitempty"`
	Problem string        `json:"problem,omitempty"`
	Fault   runtime.Fault `json:"fault,omitempty"`
	Holds   Footprints    `json:"holds,omitzero"`
	// Unforwarded has a sentence for each --forward, or rule for this machine's loopback, that has no port inside.
	Unforwarded []string `json:"unforwarded,omitempty"`
	// PathRules is unset by an older gateway, which ignores a path rule and takes a preset for its whole hosts.
	PathRules bool `json:"path_rules,omitempty"`
}

// Misread returns the first of some rules that the gateway is too old to enforce as it is meant, or "".
func (r Report) Misread(rules []string) string {
	for _, rule := range rules {
		if r.PID != 0 && !r.PathRules && policy.Rule(rule).HasPaths() {
			return rule
		}
	}
	return ""
}

// Footprints are the memory use of the gateway and the guest. An older guest does not report it, and shows as zero.
type Footprints struct {
	Gateway link.Footprint `json:"gateway"`
	Guest   link.Footprint `json:"guest"`
}

func (g *gateway) serveCommands(ctx context.Context, listener net.Listener) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil { // out of descriptors, until a command ends
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go g.handleOrder(ctx, conn)
	}
}

func (g *gateway) handleOrder(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var asked [1]byte
	if _, err := io.ReadFull(conn, asked[:]); err != nil {
		return
	}

	switch o := order(asked[0]); o {
	case orderPing:
		_ = json.NewEncoder(conn).Encode(Report{})
	case orderPolicy:
		g.egress.Sync()
		g.openEntrances(ctx, g.guest.current())
		_ = json.NewEncoder(conn).Encode(Report{Unforwarded: g.forwarding.closed(), PathRules: true})
	case orderSend:
		g.serveSend(conn)
	case orderWatch:
		g.serveWatch(conn)
	case orderReport:
		state, evidence, err := g.guest.probe(ctx)
		if state == GuestAnswers {
			g.openEntrances(ctx, g.guest.current()) // a port may have come free
		}
		report := g.report(evidence, err)
		report.Guest = state
		_ = json.NewEncoder(conn).Encode(report)
	default:
		g.handleGuestOrder(ctx, conn, o)
	}
}

// handleGuestOrder does not ping the guest: the command has just asked for a report, and so knows that it answers.
func (g *gateway) handleGuestOrder(ctx context.Context, conn net.Conn, o order) {
	var holds Footprints
	client, evidence, err := g.guest.await(ctx)
	switch {
	case err != nil:
	case o == orderTap:
		g.serveTap(conn, g.report(evidence, nil))
		return
	case o == orderReload:
		err = g.reload(ctx, false)
	case o == orderConnect:
		err = g.connectBridges(ctx)
	case o == orderMeasure:
		holds.Gateway = link.OwnFootprint()
		holds.Guest, _ = client.Footprint(ctx)
	case o == orderLink:
		// A run that was killed just after publishing the row never asked for a reload.
		_ = g.reload(ctx, false)
		_ = g.refreshViews() // keepViewsFresh logs a failure that lasts.
	default:
		err = errors.New("the running gateway is from an older Berth: stop and start the sandbox to update it")
	}

	report := g.report(evidence, err)
	report.Holds = holds
	_ = json.NewEncoder(conn).Encode(report)
	if err == nil && o == orderLink {
		_ = client.Share(conn) // the command says how it ended
	}
}

// connectBridges reads the row, and waits for each bridge to connect or fail.
func (g *gateway) connectBridges(ctx context.Context) error {
	if err := g.reload(ctx, true); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout*2/3)
	defer cancel()
	g.hub.Settle(ctx)
	return nil
}

// report returns the gateway's status, with the failure of an order if there was one.
func (g *gateway) report(evidence runtime.Evidence, failure error) Report {
	c := g.config.Load()
	report := Report{
		Settings: c.digest, Evidence: evidence, Channels: c.channels.Digest(), Bridges: g.hub.Statuses(),
		Ports: g.ports.statuses(), OwnKey: c.ownKey, Routes: c.router.Status(),
		Unforwarded: g.forwarding.closed(), PathRules: true,
	}
	if classified, ok := errors.AsType[*runtime.Error](failure); ok {
		report.Fault, report.Problem = classified.Fault, classified.Cause.Error()
	} else if failure != nil {
		report.Problem = failure.Error()
	}
	return report
}
