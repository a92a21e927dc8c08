package notify

import (
	"errors"
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/tidwall/gjson"
)

func failure() Notice {
	return Notice{Job: "rule sales", Host: "build7", Time: time.Date(2026, 1, 4, 2, 0, 0, 0, time.UTC), Cause: "no table <!channel>"}
}

func webhookAt(t *testing.T, handler http.HandlerFunc) (*Webhook, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	webhook, err := NewWebhook(server.URL + "/hook/s3cret?sig=s3cret")
	if err != nil {
		t.Fatal(err)
	}
	return webhook, server
}

func TestWebhookPostsACardTextAndFields(t *testing.T) {
	bodies := make(chan gjson.Result, 1)
	webhook, _ := webhookAt(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s with %v: %v", r.Method, r.Header, err)
		}
		bodies <- gjson.ParseBytes(body)
		w.WriteHeader(http.StatusAccepted)
	})
	send := func(n Notice, want map[string]string) gjson.Result {
		if err := webhook.Send(t.Context(), n); err != nil {
			t.Fatal(err)
		}
		body := <-bodies
		for path, text := range want {
			if !strings.Contains(body.Get(path).String(), text) {
				t.Errorf("%s lacks %q in %s", path, text, body.Raw)
			}
		}
		return body
	}
	n := failure()
	send(n, map[string]string{
		"event": "failed", "job": "rule sales", "time": "2026-01-04T02:00:00Z",
		"text": "no table &lt;!channel&gt;\n\nNothing was changed",
		"attachments.0.content.body.2.inlines.0.text": "no table <!channel>",
	})
	n.Cause = strings.Repeat("é", 50_000)
	if body := send(n, map[string]string{"text": "the log has the rest"}); len(body.Raw) > 20_000 {
		t.Errorf("a long cause gives %d bytes", len(body.Raw))
	}
	n.Cause = ""
	send(n, map[string]string{"event": "recovered", "text": "succeeded again on build7 at 2026-01-04 02:00 UTC"})
}

func TestWebhookTriesAgainOnlyWhenAskedTo(t *testing.T) {
	for first, wantCalls := range map[int]int32{http.StatusTooManyRequests: 2, http.StatusNotFound: 1, http.StatusFound: 1} {
		var calls atomic.Int32
		webhook, _ := webhookAt(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.Header().Set("Location", "/login")
				w.WriteHeader(first)
			}
		})
		if err := webhook.Send(t.Context(), failure()); calls.Load() != wantCalls || (err == nil) != (wantCalls == 2) {
			t.Errorf("after a %d: %d calls, %v", first, calls.Load(), err)
		}
	}
}

func TestWebhookErrorsHideTheAddress(t *testing.T) {
	webhook, _ := webhookAt(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, parseErr := NewWebhook("example.com/hook/s3cret")
	for _, err := range []error{webhook.Send(t.Context(), failure()), parseErr} {
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v", err)
		}
	}
}

// inbox is one session of a mail server that wants a password.
type inbox struct {
	from     string
	to       []string
	data     string
	received chan<- inbox
}

func (*inbox) AuthMechanisms() []string { return []string{sasl.Plain} }

func (*inbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if user == "m365@example.com" {
			return &smtp.SMTPError{Code: 535, EnhancedCode: smtp.EnhancedCode{5, 7, 139}, Message: "Authentication unsuccessful, SmtpClientAuthentication is disabled for the Tenant."}
		}
		if user != "robot@example.com" || password != "p@ss" {
			return errors.New("wrong password")
		}
		return nil
	}), nil
}

func (i *inbox) Mail(from string, _ *smtp.MailOptions) error { i.from = from; return nil }
func (i *inbox) Reset()                                      { i.to = nil }
func (*inbox) Logout() error                                 { return nil }

func (i *inbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to == "left@example.com" {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	i.to = append(i.to, to)
	return nil
}

func (i *inbox) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	i.data = string(data)
	i.received <- *i
	return err
}

func mailServer(t *testing.T) (address string, received <-chan inbox) {
	t.Helper()
	messages := make(chan inbox, 2)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &inbox{received: messages}, nil }))
	server.AllowInsecureAuth = true
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // ends with Close
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String(), messages
}

func sendMail(t *testing.T, server string, n Notice) error {
	t.Helper()
	channel, err := NewMail(server, "", []string{"data@example.com", "Ops <ops@example.com>"})
	if err != nil {
		t.Fatal(err)
	}
	return channel.Send(t.Context(), n)
}

func TestMailReachesEveryRecipient(t *testing.T) {
	address, received := mailServer(t)
	n := failure()
	n.Job += "\r\nBcc: other@example.com"
	if err := sendMail(t, "smtp://robot%40example.com:p%40ss@"+address, n); err != nil {
		t.Fatal(err)
	}
	got := <-received
	for len(received) > 0 {
		got.to = append(got.to, (<-received).to...)
	}
	if got.from != "robot@example.com" || !slices.Equal(got.to, []string{"data@example.com", "ops@example.com"}) {
		t.Errorf("sent from %s to %s", got.from, got.to)
	}
	message, err := mail.ReadMessage(strings.NewReader(got.data))
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil || message.Header.Get("Bcc") != "" || !strings.HasPrefix(message.Header.Get("Subject"), "lakearchive: rule sales") ||
		!strings.Contains(string(body), "no table <!channel>\r\n\r\nNothing was changed") {
		t.Errorf("got %v in:\n%s", err, got.data)
	}
}

func TestARefusedRecipientDoesNotSilenceTheOthers(t *testing.T) {
	address, received := mailServer(t)
	for others, to := range [][]string{{"left@example.com"}, {"left@example.com", "ops@example.com"}} {
		channel, err := NewMail("smtp://"+address, "", to)
		if err != nil {
			t.Fatal(err)
		}
		err = channel.Send(t.Context(), failure())
		if len(received) != others || err == nil || !strings.Contains(err.Error(), "left@example.com") || errors.Is(err, ErrInPart) != (others > 0) {
			t.Errorf("to %s: %d messages, %v", to, len(received), err)
		}
	}
}

func TestMailIsNotSentWithoutTheRightPasswordOrTLS(t *testing.T) {
	address, received := mailServer(t)
	for _, server := range []string{"smtp://robot:s3cret@" + address, "smtps://robot%40example.com:p%40ss@" + address} {
		if err := sendMail(t, server, failure()); err == nil || strings.Contains(err.Error(), "s3cret") || len(received) > 0 {
			t.Errorf("%s gives %v", server, err)
		}
	}
}

func TestARefusedPasswordPointsToTheWebhookOrARelay(t *testing.T) {
	address, _ := mailServer(t)
	err := sendMail(t, "smtp://m365%40example.com:s3cret@"+address, failure())
	if err == nil || !strings.Contains(err.Error(), "5.7.139") || !strings.Contains(err.Error(), "webhook, or a relay") {
		t.Errorf("got %v", err)
	}
}

func TestBadMailSettingsAreRefusedBeforeAnyFailure(t *testing.T) {
	for _, c := range []struct{ server, to, want string }{
		{"mail.example.com:25", "a@example.com", "not of the form"},
		{"smtp://u:s3cret/x@mail.example.com", "a@example.com", "percent-encode"},
		{"smtp://u:s3cret@mail.example.com?tls=off", "a@example.com", "in clear"},
		{"smtp://mail.example.com?tls=insecure", "a@example.com", "only option"},
		{"smtp://mail.example.com:99999", "a@example.com", "port"},
		{"smtp://mail.example.com", "the data team", "the data team"},
		{"smtp://mail.example.com", "a@example.com, b@example.com", "to: [a@example.com, b@example.com]"},
	} {
		if _, err := NewMail(c.server, "", []string{c.to}); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v", c.server, err)
		}
	}
}
