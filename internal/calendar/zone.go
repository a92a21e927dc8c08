package calendar

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database.
)

// ianaName keeps out the other files of a machine's zone folder, such as "localtime".
var ianaName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// Zone is a named time zone. The zero Zone is unset, and counts as UTC.
type Zone struct {
	location *time.Location
}

// UnmarshalText reads an IANA name, and no other: a rule is stored in the lake,
// and must mean the same on every machine.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	name := strings.TrimSpace(string(text))
	if strings.EqualFold(name, "UTC") {
		name = "UTC"
	}
	if !ianaName.MatchString(name) {
		return notAZone(name)
	}
	z.location, err = LoadZone(name)
	return err
}

// LoadZone finds the zone of a stored rule, which an older release may have let
// name any of this machine's zone files. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, notAZone(name)
	}
	return location, nil
}

func notAZone(name string) error {
	return fmt.Errorf("%q is not a time zone; write its IANA name, such as Europe/Amsterdam or UTC", name)
}

// String returns the zone's name, or "" if it is unset.
func (z Zone) String() string {
	if z.location == nil {
		return ""
	}
	return z.location.String()
}

// Location returns the zone for the time package.
func (z Zone) Location() *time.Location {
	if z.location == nil {
		return time.UTC
	}
	return z.location
}

// In returns t on the zone's clock.
func (z Zone) In(t time.Time) time.Time { return t.In(z.Location()) }
