package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/calendar"
)

func isOneOf(text []byte, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(string(text))))
}

// Hold says why no row may be destroyed. The empty Hold lifts a remembered one.
type Hold string

var errNoReason = errors.New("give the reason for the hold in a few words, in quotes if it holds a #, or off to lift it")

// UnmarshalText reads a reason, or off.
func (h *Hold) UnmarshalText(text []byte) error {
	const mostBytes = 1000
	switch reason := strings.TrimSpace(string(text)); {
	case isOneOf(text, "off", "false", "no", "none"):
		*h = ""
	case reason == "" || len(reason) > mostBytes:
		return errNoReason
	default:
		*h = Hold(reason)
	}
	return nil
}

// Retain is how long archived rows must be kept. The empty Retain forgets a
// remembered period.
type Retain string

// UnmarshalText reads a span, or off.
func (r *Retain) UnmarshalText(text []byte) error {
	if isOneOf(text, "off") {
		*r = ""
		return nil
	}
	span, err := calendar.ParseSpan(string(text))
	*r = Retain(span.String())
	return err
}

// KeepVersions is how long the older versions of a Delta table stay readable.
type KeepVersions calendar.Duration

// UnmarshalText reads a duration. It refuses 6m, which would be minutes here
// but is months in the keys beside it.
func (k *KeepVersions) UnmarshalText(text []byte) error {
	if span, err := calendar.ParseSpan(string(text)); err == nil && span.Months > 0 {
		return fmt.Errorf("%q could be months or minutes; write %dd or 0h%dm", text, 31*span.Months, span.Months)
	}
	return (*calendar.Duration)(k).UnmarshalText(text)
}

// KeepRemoved is how long rows stay in removed/.
type KeepRemoved struct {
	// Span is nil for ever.
	Span *calendar.Span
}

// UnmarshalText reads a span, or forever.
func (k *KeepRemoved) UnmarshalText(text []byte) error {
	if isOneOf(text, "forever") {
		*k = KeepRemoved{}
		return nil
	}
	span, err := calendar.ParseSpan(string(text))
	if err != nil {
		return fmt.Errorf("%w, or forever", err)
	}
	k.Span = &span
	return nil
}
