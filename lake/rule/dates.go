package rule

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
)

// notADate is the day number of text that is no date.
const notADate = math.MinInt32

// DayReader returns the function that gives a value of the column its day
// number, calendar.Blank or notADate.
func DayReader(c columnar.Column, zone *time.Location) (func(value []byte) int32, error) {
	switch {
	case c.Nested:
		return nil, lake.Invalidf("column %q is nested, so it cannot date a row; name a plain date column", c.Name)
	case c.Type.Kind == columnar.KindDate:
		return func(value []byte) int32 { return calendar.DayNumber(int64(int32(binary.LittleEndian.Uint32(value)))) }, nil
	case c.Type.Kind == columnar.KindTimestamp:
		return func(value []byte) int32 { return calendar.DayIn(c.Type.Time(value), zone) }, nil
	case c.Type.IsText():
		return func(value []byte) int32 { return dayOfText(value, zone) }, nil
	}
	return nil, lake.Invalidf("column %q is of type %s, which is no date; "+
		"name a date, timestamp or ISO text column", c.Name, c.Type)
}

func dayOfText(value []byte, zone *time.Location) int32 {
	if value = bytes.TrimSpace(value); len(value) == 0 {
		return calendar.Blank
	}
	t, hasTime, ok := calendar.ParseISO(string(value))
	if !ok {
		return notADate
	}
	// A blank date is blank as it is written, whichever day its offset would make it.
	if _, offset := t.Zone(); calendar.DayIn(t.Add(time.Duration(offset)*time.Second), time.UTC) == calendar.Blank {
		return calendar.Blank
	}
	if !hasTime {
		zone = time.UTC
	}
	return calendar.DayIn(t, zone)
}
