package chat

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"

	"berth/journal/home"
	"berth/onboard/messaging"
)

// SlackBot is the user id of the stand-in's bot.
const SlackBot = "U0BOT"

const (
	slackBotToken = "xoxb-stand-in-bot"
	slackAppToken = "xapp-stand-in-app"
)

type slackObject = map[string]any

// Slack is the Web API and Socket Mode of one app. An envelope that is not
// acknowledged comes again on each new connection, where Slack would wait for its next retry.
type Slack struct {
	url     string
	sockets sync.WaitGroup

	mu        sync.Mutex
	serial    int
	tickets   map[string]bool
	open      []*slackSocket
	pending   []slackObject // envelopes, until they are acknowledged
	last      []slackObject // the events of the last message
	said      map[string]Said
	posts     []slackPost
	reactions map[string]bool // by the message's ts; false once removed
	canned    map[string]string
	limited   bool
	pinged    bool
	revoked   bool
}

type slackSocket struct {
	*websocket.Conn
	muted bool
}

type slackPost struct{ channel, thread, text string }

// NewSlack returns a *Slack.
func NewSlack(t testing.TB) Server {
	s := &Slack{tickets: map[string]bool{}, said: map[string]Said{}, reactions: map[string]bool{}, canned: map[string]string{}}
	server := httptest.NewServer(s)
	s.url = server.URL
	t.Cleanup(func() {
		server.Close()
		s.Revoke()
		s.sockets.Wait()
	})
	return s
}

func (s *Slack) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// next returns a new message timestamp, which serves as any other id too.
func (s *Slack) next() string {
	s.serial++
	return fmt.Sprintf("1700000000.%06d", s.serial)
}

// Config is part of Server.
func (s *Slack) Config() messaging.Config {
	return messaging.Config{APIURL: s.url + "/api/", Token: home.NewSecret(slackBotToken), AppToken: home.NewSecret(slackAppToken)}
}

// UserID is part of Server.
func (*Slack) UserID(sender int) string { return fmt.Sprintf("U%08d", sender) }

// RoomID is part of Server.
func (*Slack) RoomID(group int) string { return fmt.Sprintf("C%08d", group) }

func (s *Slack) place(said Said) (channel, thread string) {
	switch {
	case said.Group == 0:
		return fmt.Sprintf("D%08d", said.Sender), ""
	case said.Thread == 0:
		return s.RoomID(said.Group), ""
	}
	return s.RoomID(said.Group), fmt.Sprintf("1600000000.%06d", said.Thread)
}

// Say is part of Server. A mention in a channel comes as two events.
func (s *Slack) Say(said Said) {
	defer s.lock()()
	channel, thread := s.place(said)
	ts, text := s.next(), strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(said.Text)
	if said.Mention {
		text = "<@" + SlackBot + "> " + text
	}
	event := slackObject{"type": "app_mention", "channel": channel, "user": s.UserID(said.Sender), "ts": ts, "event_ts": ts, "text": text}
	if thread != "" {
		event["thread_ts"] = thread
	}
	if said.ByBot {
		event["bot_id"] = "B0OTHER"
	}
	if said.Photo {
		event["files"] = []slackObject{{"id": "F01", "mimetype": "image/png"}}
	}
	message := maps.Clone(event)
	message["type"], message["channel_type"] = "message", "channel"
	if said.Photo {
		message["subtype"] = "file_share"
	}
	s.said[ts], s.last = said, []slackObject{message}
	if said.Group == 0 {
		message["channel_type"] = "im"
	} else if said.Mention {
		s.last = append(s.last, event)
	}
	s.announce(s.last...)
}

// Repeat is part of Server.
func (s *Slack) Repeat() {
	defer s.lock()()
	s.announce(s.last...)
}

func (s *Slack) announce(events ...slackObject) {
	for _, event := range events {
		s.push("events_api", slackObject{"type": "event_callback", "team_id": "T01", "event_id": "Ev" + s.next(), "event": event})
	}
}

// Push delivers an envelope of any type.
func (s *Slack) Push(kind, payload string) {
	defer s.lock()()
	s.push(kind, json.RawMessage(payload))
}

func (s *Slack) push(kind string, payload any) {
	envelope := slackObject{"type": kind, "envelope_id": "envelope-" + s.next(), "payload": payload}
	s.pending = append(s.pending, envelope)
	s.write(envelope)
}

// write uses the newest connection. What is lost there is made up for on the next.
func (s *Slack) write(frame slackObject) {
	if len(s.open) == 0 {
		return
	}
	if socket := s.open[len(s.open)-1]; !socket.muted {
		_ = socket.SetWriteDeadline(time.Now().Add(10 * time.Second))
		_ = socket.WriteJSON(frame)
	}
}

// Unacknowledged counts the envelopes that would come again.
func (s *Slack) Unacknowledged() int {
	defer s.lock()()
	return len(s.pending)
}

// Disconnect tells the bot that its connection is over, and says no more on it.
func (s *Slack) Disconnect(reason string) {
	defer s.lock()()
	s.write(slackObject{"type": "disconnect", "reason": reason})
	s.mute()
}

// Can makes a method answer 200 with a body.
func (s *Slack) Can(method, body string) {
	defer s.lock()()
	s.canned[method] = body
}

// Replies is part of Server. Those to a mention outside a thread are in the thread under it.
func (s *Slack) Replies(to Said) (texts []string) {
	defer s.lock()()
	channel, thread := s.place(to)
	for _, post := range s.posts {
		here := post.thread == thread
		if to.Group != 0 && to.Thread == 0 && to.Mention {
			here = s.said[post.thread].Mention && s.said[post.thread].Thread == 0
		}
		if post.channel == channel && here {
			texts = append(texts, post.text)
		}
	}
	return texts
}

// Working is part of Server.
func (s *Slack) Working(on Said) bool {
	defer s.lock()()
	channel, thread := s.place(on)
	for ts := range s.reactions {
		if c, t := s.place(s.said[ts]); c == channel && t == thread {
			return true
		}
	}
	return false
}

// Reacting reports whether a reaction of the bot's is still shown.
func (s *Slack) Reacting() bool {
	defer s.lock()()
	return slices.Contains(slices.Collect(maps.Values(s.reactions)), true)
}

// Pinged is part of Server.
func (s *Slack) Pinged() bool {
	defer s.lock()()
	return s.pinged
}

// LimitNextSend is part of Server.
func (s *Slack) LimitNextSend() {
	defer s.lock()()
	s.limited = true
}

// Drop is part of Server.
func (s *Slack) Drop() {
	defer s.lock()()
	for _, socket := range s.open {
		socket.Close()
	}
	s.open = nil
}

// Mute is part of Server.
func (s *Slack) Mute() {
	defer s.lock()()
	s.mute()
}

func (s *Slack) mute() {
	for _, socket := range s.open {
		socket.muted = true
	}
}

// Revoke is part of Server.
func (s *Slack) Revoke() {
	s.mu.Lock()
	s.revoked = true
	s.mu.Unlock()
	s.Drop()
}

func (s *Slack) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method, isMethod := strings.CutPrefix(r.URL.Path, "/api/")
	switch {
	case r.URL.Path == "/link/":
		s.serveSocket(w, r)
	case !isMethod || r.ParseForm() != nil:
		http.NotFound(w, r)
	default:
		defer s.lock()()
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		if body, ok := s.canned[method]; ok {
			fmt.Fprint(w, body)
		} else {
			_ = json.NewEncoder(w).Encode(s.call(w, r, method))
		}
	}
}

func slackRefusal(code string) slackObject { return slackObject{"ok": false, "error": code} }

func (s *Slack) call(w http.ResponseWriter, r *http.Request, method string) slackObject {
	const open = "apps.connections.open"
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if token == "" && method != open { // which takes its token only in the header
		token = r.PostForm.Get("token")
	}
	switch {
	case token == "":
		return slackRefusal("not_authed")
	case token != slackBotToken && token != slackAppToken:
		return slackRefusal("invalid_auth")
	case s.revoked:
		return slackRefusal("token_revoked")
	case (token == slackAppToken) != (method == open):
		return slackRefusal("not_allowed_token_type")
	}
	switch method {
	case "auth.test":
		w.Header().Set("X-OAuth-Scopes", "app_mentions:read,chat:write,im:history,reactions:write")
		return slackObject{"ok": true, "user": "berth", "user_id": SlackBot, "bot_id": "B0BOT", "team_id": "T01"}
	case open:
		ticket, scheme := s.next(), "ws"
		if s.tickets[ticket] = true; r.TLS != nil {
			scheme = "wss"
		}
		return slackObject{"ok": true, "url": scheme + "://" + r.Host + "/link/?ticket=" + ticket}
	case "chat.postMessage":
		return s.post(w, r)
	case "reactions.add", "reactions.remove":
		ts := r.PostForm.Get("timestamp")
		if channel, _ := s.place(s.said[ts]); channel != r.PostForm.Get("channel") {
			return slackRefusal("message_not_found")
		}
		s.reactions[ts] = method == "reactions.add"
		return slackObject{"ok": true}
	}
	return slackRefusal("unknown_method")
}

func (s *Slack) post(w http.ResponseWriter, r *http.Request) slackObject {
	channel, thread, text := r.PostForm.Get("channel"), r.PostForm.Get("thread_ts"), r.PostForm.Get("text")
	switch {
	case s.limited:
		s.limited = false
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return slackRefusal("ratelimited")
	case text == "":
		return slackRefusal("no_text")
	case utf8.RuneCountInString(text) > 4000: // stricter than Slack, which would cut it up
		return slackRefusal("msg_too_long")
	}
	ping := `<!(everyone|channel|here|subteam)`
	if r.PostForm.Get("parse") == "full" || slices.Contains([]string{"1", "true"}, r.PostForm.Get("link_names")) {
		ping += `|@(everyone|channel|here)`
	}
	s.pinged = s.pinged || regexp.MustCompile(ping).MatchString(text)
	// A reader does not see the brackets of markup.
	seen := strings.NewReplacer("<", "", ">", "", "&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(text)
	s.posts = append(s.posts, slackPost{channel, thread, seen})
	ts := s.next()
	s.announce(slackObject{"type": "message", "channel": channel, "user": SlackBot, "bot_id": "B0BOT", "ts": ts, "text": text})
	return slackObject{"ok": true, "channel": channel, "ts": ts}
}

func (s *Slack) accept(w http.ResponseWriter, r *http.Request) *slackSocket {
	defer s.lock()()
	ticket := r.URL.Query().Get("ticket")
	if !s.tickets[ticket] || s.revoked {
		http.Error(w, "bad ticket", http.StatusUnauthorized)
		return nil
	}
	delete(s.tickets, ticket)
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	socket := &slackSocket{Conn: conn}
	s.sockets.Add(1)
	s.open = append(s.open, socket)
	s.write(slackObject{"type": "hello", "num_connections": len(s.open)})
	for _, envelope := range s.pending {
		s.write(envelope)
	}
	return socket
}

func (s *Slack) serveSocket(w http.ResponseWriter, r *http.Request) {
	socket := s.accept(w, r)
	if socket == nil {
		return
	}
	defer s.sockets.Done()
	defer socket.Close()
	pong := socket.PingHandler()
	socket.SetPingHandler(func(data string) error {
		defer s.lock()()
		if socket.muted {
			return nil
		}
		return pong(data)
	})
	for err := error(nil); err == nil; {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		err = socket.ReadJSON(&ack)
		s.mu.Lock()
		if err != nil {
			s.open = slices.DeleteFunc(s.open, func(other *slackSocket) bool { return other == socket })
		} else if !socket.muted {
			s.pending = slices.DeleteFunc(s.pending, func(envelope slackObject) bool { return envelope["envelope_id"] == ack.ID })
		}
		s.mu.Unlock()
	}
}
