package calendar

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"time"
)

// A span reads back from its own text, and counts back by whole months and days.
func FuzzSpan(f *testing.F) {
	for _, text := range []string{"2y", "18 Months", "6w", "90d", "0y", "200y", "1m", "99999d", "1h30m"} {
		f.Add(text, uint16(19_812))
	}
	f.Fuzz(func(t *testing.T, text string, daysSince1970 uint16) {
		if d, err := ParseDuration(text); err == nil {
			if again, err := ParseDuration(d.String()); d < 0 || again != d || err != nil {
				t.Fatalf("%q is the duration %v, which reads as %v, %v", text, d, again, err)
			}
		}
		span, err := ParseSpan(text)
		if err != nil {
			return
		}
		if again, err := ParseSpan(span.String()); again != span || err != nil {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, span, again, err)
		}
		today := time.Unix(int64(daysSince1970)*86400, 0).UTC()
		month := time.Date(today.Year()-span.Years, today.Month()-time.Month(span.Months), 1, 0, 0, 0, 0, time.UTC)
		day := min(today.Day(), month.AddDate(0, 1, -1).Day())
		if got, want := span.Before(today), month.AddDate(0, 0, day-1-span.Days); !got.Equal(want) {
			t.Fatalf("%v before %v is %v, want %v", span, today, got, want)
		}
	})
}

// A zone is stored by its name, which must give the same zone on every machine.
func FuzzZone(f *testing.F) {
	for _, name := range []string{"Europe/Berlin", " utc ", "Local", "Etc/GMT+5", "../UTC", "localtime", "Europe//Berlin", "./UTC", "posixrules", "posix/Europe/Berlin"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var zone, again Zone
		if zone.UnmarshalText([]byte(text)) != nil {
			return
		}
		stored, _ := json.Marshal(zone.String()) // text always encodes
		if err := json.Unmarshal(stored, &again); err != nil || again.String() != zone.String() {
			t.Fatalf("%q is stored as %s, which reads as %q, %v", text, stored, again, err)
		}
		if name := zone.String(); !fs.ValidPath(name) || strings.HasPrefix(name, "posix") || strings.HasPrefix(strings.ToLower(name), "local") {
			t.Fatalf("accepted %q, which only a file of this machine defines", text)
		}
	})
}
