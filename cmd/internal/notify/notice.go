// Package notify tells people, by webhook or mail, that a scheduled job has
// begun to fail or has recovered. No error of this package holds an address's
// password, path or query.
package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	sendTimeout = 30 * time.Second
	// maxCauseBytes keeps a message well under the 28 KB that Teams accepts.
	maxCauseBytes = 4000
)

// ErrInPart marks the error of a notice that reached only some of its recipients.
var ErrInPart = errors.New("the other recipients have it")

// Notice is one change in a job's health.
type Notice struct {
	Job string
	// Lake is the lake's folder or address, without secrets. It is empty if there is none.
	Lake string
	Host string
	Time time.Time
	// Cause is the error, with secrets removed. It is empty for a recovery.
	Cause string
}

// Channel delivers notices.
type Channel interface {
	Send(ctx context.Context, n Notice) error
}

func (n Notice) event() string {
	if n.Cause == "" {
		return "recovered"
	}
	return "failed"
}

func (n Notice) subject() string {
	return fmt.Sprintf("lakearchive: %s %s", strings.Join(strings.Fields(n.Job), " "), n.event())
}

func (n Notice) paragraphs() []string {
	if n.Lake == "" {
		return n.outcome()
	}
	return append(n.outcome(), "Lake: "+n.Lake)
}

func (n Notice) outcome() []string {
	when := fmt.Sprintf("on %s at %s", n.Host, n.Time.UTC().Format("2006-01-02 15:04 UTC"))
	if n.Cause == "" {
		return []string{fmt.Sprintf("The run of %s succeeded again %s.", n.Job, when)}
	}
	cause := n.Cause
	if len(cause) > maxCauseBytes {
		cause = strings.ToValidUTF8(cause[:maxCauseBytes], "") + " ... (the log has the rest)"
	}
	return []string{
		fmt.Sprintf("The run of %s failed %s:", n.Job, when),
		cause,
		"Nothing was changed by the step that failed, unless the error says otherwise. Steps that had already finished stand.",
		"The next notice comes when it succeeds again.",
	}
}
