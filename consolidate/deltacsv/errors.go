package deltacsv

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/columnar/literal"
)

const (
	resaved = "; the exporter does not write this, so the file was probably edited or re-saved from a spreadsheet: " +
		"put the original back"
	notUTF8      = "the text is not UTF-8 (UTF-16 or a Windows code page, perhaps)" + resaved
	rowTooLong   = "the row is over the limit of 8 MiB"
	stopsAtComma = "the file stops before this value; run again when it has been written whole, " +
		"or end the line if the value is meant to be blank"
)

// Error is a fault in a delta.
type Error struct {
	File   string
	Line   int
	Column string // empty if the fault is in no one column
	Reason string

	cause error
}

func (e *Error) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("%s, line %d: %s", e.File, e.Line, e.Reason)
	}
	return fmt.Sprintf("%s, line %d, column %s: %s", e.File, e.Line, e.Column, e.Reason)
}

// Unwrap returns what Bind returned, a *TooLargeError, or nil.
func (e *Error) Unwrap() error { return e.cause }

// TooLargeError is the cause of an *Error about a well-formed number that is too
// large for its field's integer or decimal type. A wider type may hold it.
type TooLargeError struct {
	Column string // as the header spells it
	Type   columnar.Type
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a value of column %s is too large for %s", e.Column, e.Type)
}

// fault is an Error whose line is not known yet.
type fault struct {
	offset   int // in the chunk
	field    int // or -1
	reason   string
	tooLarge *TooLargeError // may be nil; its Column is not known yet
}

func (p *parser) lineAt(offset int) int {
	return p.firstLine + bytes.Count(p.text[:offset], []byte("\n"))
}

func (p *parser) errorAt(f fault) error {
	err := &Error{File: p.header.file, Line: p.lineAt(f.offset), Reason: f.reason}
	if f.field >= 0 {
		err.Column = p.header.names[f.field]
	}
	if f.tooLarge != nil {
		f.tooLarge.Column, err.cause = err.Column, f.tooLarge
	}
	return err
}

// Reject returns the *Error for a value that the caller cannot accept. It may be
// called only inside Prepare.
func (b *Batch) Reject(row, field int, reason string) error {
	p := b.parser
	return p.errorAt(fault{offset: int(p.starts[row*p.stride()+field]), field: field, reason: reason})
}

// refusal says why a value of the column was refused.
func (c *column) refusal(offset, field int, raw []byte, result literal.Outcome) *fault {
	f, value := &fault{offset: offset, field: field}, bare(raw)
	switch result {
	case lostQuotes:
		f.reason = show(value) + " has lost its quotes, so texts such as 0010 may have lost digits" + resaved
	case paddedQuote:
		f.reason = "a space comes between the comma and the quote of " + show(value) + resaved
	case quotedCode:
		f.reason = show(value) + " is a text, and would lose characters as a number, so the field's type has changed; " +
			`if it is a text now, run "Export schema" in Business Central; if it is a number now, reset the table there, ` +
			"let the export finish, and run consolidate --rebuild --since TIME"
	case literal.DoesNotFit:
		f.reason = fmt.Sprintf("%s does not fit the column's stored type, %s", show(value), c.storedAs())
		if c.Syntax == literal.Int || c.Syntax == literal.Decimal {
			f.tooLarge = &TooLargeError{Type: c.Type}
		}
	default:
		f.reason = fmt.Sprintf("%s is not %s; the file may have been re-saved from a spreadsheet with local formats, "+
			"or the field's type changed", show(value), c.Syntax)
	}
	return f
}

func (c *column) storedAs() string {
	switch c.Syntax {
	case literal.Int:
		return fmt.Sprintf("a %d-bit integer", 8*c.Width)
	case literal.DateTime, literal.TimeOfDay:
		return "a time in steps of " + c.Type.Unit.String()
	}
	return c.Type.String()
}

// show quotes a value for a message, and keeps it short.
func show(value []byte) string {
	const most = 60
	if len(value) > most {
		return strconv.Quote(string(value[:most])) + "..."
	}
	return strconv.Quote(string(value))
}
