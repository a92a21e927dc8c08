package warehouse_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/lakearchive/lakearchive/warehouse"
	"github.com/lakearchive/lakearchive/warehouse/postgres"
	"github.com/lakearchive/lakearchive/warehouse/sqlserver"
)

// Any names come back whole from a child's "on" clause that quotes them.
func FuzzJoin(f *testing.F) {
	for _, seed := range []string{"order_no", `a" AND "b`, "] and [", "x = y", " ", "a.b = c"} {
		f.Add(seed, "no"+seed)
	}
	f.Fuzz(func(t *testing.T, own, other string) {
		var join warehouse.Join
		if join.UnmarshalText([]byte(own)) == nil {
			names := slices.Concat(join.Columns, join.OtherColumns)
			if len(names) == 0 || len(names) != 2*len(join.Columns) || slices.Contains(names, "") {
				t.Fatalf("%q was read as %q", own, join)
			}
		}
		if own == "" || other == "" || !utf8.ValidString(own+" "+other) || strings.ContainsFunc(own+other, unicode.IsControl) {
			return
		}
		for _, engine := range []warehouse.Engine{new(postgres.Engine), new(sqlserver.Engine)} {
			clause := fmt.Sprintf("%s = %s and %[2]s=%[1]s", engine.Quote(own), engine.Quote(other))
			err := join.UnmarshalText([]byte(clause))
			if err != nil || !slices.Equal(join.Columns, []string{own, other}) || !slices.Equal(join.OtherColumns, []string{other, own}) {
				t.Fatalf("%q was read as %q, %v", clause, join, err)
			}
		}
	})
}
