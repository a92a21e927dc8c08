package retain_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/retain"
)

func TestAMistypedGuardErasesNothingAndSaysWhy(t *testing.T) {
	l := newLedger(t)
	for _, c := range []struct {
		guards []string
		says   string
	}{
		{[]string{"CustomerNo = C1, C2"}, `some have "C1"`},
		{[]string{"CustomerNo != C1%", "EntryNo < 9"}, `some have "C1"`},
		{[]string{"CustomerNo = c1"}, `only as "C1"`},
		{[]string{"CustomerNo != C1; C2", "EntryNo < 9"}, `some have "C1"`},
		{[]string{"CustomerNo != c2", "EntryNo < 9"}, `only as "C2"`},
		{[]string{"Company != north, South", "EntryNo < 9"}, `some have "North"`},
	} {
		wantRefused(t, l, true, c.says, func(st lake.Store) (*retain.Result, error) {
			return retain.Erase(t.Context(), st, name, guards(t, c.guards...), nil, confirmed())
		})
		found, err := retain.Find(t.Context(), l, name, guards(t, c.guards...), calendar.Zone{}, 1)
		must(t, err)
		if !strings.Contains(strings.Join(found.Warnings, "\n"), c.says) {
			t.Errorf("find of %q warns of %q, want %q", c.guards, found.Warnings, c.says)
		}
	}
}

func TestAGuardThatIsRightMayMatchNoRow(t *testing.T) {
	l := newLedger(t)
	for _, texts := range [][]string{{"Name = Nobody, Else"}, {"Company = NORTH", "EntryNo = 99"}, {"CustomerNo != C9", "EntryNo = 99"}} {
		_, err := retain.Erase(t.Context(), l, name, guards(t, texts...), nil, confirmed())
		must(t, err)
	}
	wantStored(t, l, l.rows)
}
