package retain_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/retain"
)

// retyped returns a lake whose customers have become numbers. The source had
// deleted entry 7 by then, and the wanted customer's entry 14 now has customer 0.
func retyped(t *testing.T, window *consolidate.Window) lake.Store {
	t.Helper()
	st, now := exported(t, entries(1, 14)), table()
	exportWith(t, st, consolidate.Options{Window: window}, table().Deletion(entry(7)))
	now.Columns[slices.IndexFunc(now.Columns, func(c fixtures.Column) bool { return c.Name == customer })].Type = fixtures.Int32
	var rows []row
	for n := 1; n <= 14; n++ {
		if n != 7 {
			rows = append(rows, with(entry(n), customer, strconv.Itoa(n%7)))
		}
	}
	since := time.Now()
	must(t, now.WriteDefinition(t.Context(), st))
	must(t, now.WriteDelta(t.Context(), st, "reset.csv", rows))
	_, err := consolidate.Run(t.Context(), st, name, consolidate.Options{Rebuild: true, Since: since})
	must(t, err)
	return st
}

func TestEraseReachesValuesOfAnEarlierType(t *testing.T) {
	for label, c := range map[string]struct {
		window *consolidate.Window
		column string
	}{
		"set aside":              {nil, "CustomerNo"},
		"kept":                   {&consolidate.Window{Days: 90}, "CustomerNo"},
		"by the kept one's name": {&consolidate.Window{Days: 90}, customer + "_old"},
	} {
		t.Run(label, func(t *testing.T) {
			st, old := retyped(t, c.window), guards(t, c.column+" = "+wanted)
			wantRefused(t, st, true, "give a number", func(st lake.Store) (*retain.Result, error) {
				return retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = C9"), nil, confirmed())
			})
			if _, err := retain.Find(t.Context(), st, name, guards(t, "CustomerNo = C9"), calendar.Zone{}, 10); err == nil {
				t.Error("find took a value that no type holds")
			}
			found, err := retain.Find(t.Context(), st, name, old, calendar.Zone{}, 10)
			must(t, err)
			if found.Matches != 2 {
				t.Errorf("find gave %d rows", found.Matches)
			}

			result, err := retain.Erase(t.Context(), st, name, guards(t, "CustomerNo = 0"), nil, confirmed())
			must(t, err)
			if !strings.Contains(strings.Join(result.Notes, " "), "has changed its type") {
				t.Errorf("the notes are %q", result.Notes)
			}
			_, err = retain.Erase(t.Context(), st, name, old, nil, confirmed())
			must(t, err)
			wantNowhere(t, st, wanted, secret)
			if left := readback.Entity(t, st, name); len(left) != 12 {
				t.Errorf("%d rows are left", len(left))
			}
		})
	}
}
