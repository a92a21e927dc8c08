package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/backoff"
	"github.com/lakearchive/lakearchive/internal/redact"
)

const webhookTries = 3

// Webhook posts notices as JSON that Teams, Slack and scripts can each read.
type Webhook struct {
	address *url.URL
}

// NewWebhook checks the address. It makes no request.
func NewWebhook(address string) (*Webhook, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("the webhook is not an https:// or http:// address")
	}
	return &Webhook{address: parsed}, nil
}

// message has an Adaptive Card for Teams workflows, text for Slack and its
// imitators, and plain fields for scripts.
type message struct {
	Type        string       `json:"type"`
	Attachments []attachment `json:"attachments"`
	Text        string       `json:"text"`
	Event       string       `json:"event"`
	Job         string       `json:"job"`
	Lake        string       `json:"lake,omitempty"`
	Time        time.Time    `json:"time"`
}

type attachment struct {
	ContentType string  `json:"contentType"`
	Content     element `json:"content"`
}

// element is any part of an Adaptive Card.
type element struct {
	Type    string    `json:"type"`
	Version string    `json:"version,omitempty"`
	Body    []element `json:"body,omitempty"`
	Inlines []element `json:"inlines,omitempty"`
	Text    string    `json:"text,omitempty"`
}

func newMessage(n Notice) message {
	paragraphs := append([]string{n.subject()}, n.paragraphs()...)
	card := element{Type: "AdaptiveCard", Version: "1.2"}
	for _, paragraph := range paragraphs {
		// Unlike a TextBlock, a TextRun does not read its text as Markdown.
		card.Body = append(card.Body, element{Type: "RichTextBlock", Inlines: []element{{Type: "TextRun", Text: paragraph}}})
	}
	return message{
		Type:        "message",
		Attachments: []attachment{{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}},
		// Slack reads <...> as a link or a mention.
		Text:  strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(strings.Join(paragraphs, "\n\n")),
		Event: n.event(),
		Job:   n.Job,
		Lake:  n.Lake,
		Time:  n.Time.UTC(),
	}
}

// Send tries again only if the server says that it is busy. After a lost
// reply, another try could post the notice twice.
func (w *Webhook) Send(ctx context.Context, n Notice) error {
	body, err := json.Marshal(newMessage(n))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	policy := backoff.Policy{FirstPause: 500 * time.Millisecond, MaxTries: webhookTries}
	err = policy.Retry(ctx, func() error { return w.post(ctx, body) }, isBusy)
	if err != nil {
		return fmt.Errorf("send the notice to the webhook at %s: %w", w.address.Host, err)
	}
	return nil
}

func (w *Webhook) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address.String(), bytes.NewReader(body))
	if err != nil {
		return redact.WithoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// Following a redirect would turn the POST into a GET that looks like success.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return redact.WithoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	return nil
}

// statusError is the HTTP status with which a webhook refused a notice.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("it answered %d %s", int(e), http.StatusText(int(e)))
}

func isBusy(err error) bool {
	return errors.Is(err, statusError(http.StatusTooManyRequests)) || errors.Is(err, statusError(http.StatusServiceUnavailable))
}
