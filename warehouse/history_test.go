package warehouse_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestHistoryKeepsNoValueThatTheServerQuotes(t *testing.T) {
	t.Parallel()
	for code, body := range map[string]string{
		"P0001": "RAISE 'no way for %', OLD.who",
		"23514": "RAISE check_violation USING MESSAGE = OLD.who, DETAIL = OLD.who || ' depends on it'",
		"22P02": "PERFORM OLD.who::int",
	} {
		t.Run(code, func(t *testing.T) {
			db, rule := onlyPostgres(t), offloadT()
			db.exec("CREATE TABLE t (id int PRIMARY KEY, day date, who text)", "INSERT INTO t VALUES (1, '2021-01-01', 'Alice')")
			db.trigger("BEFORE DELETE", "t", body+"; RETURN OLD")
			rule.Mode, rule.AllowTriggers = warehouse.ModeDelete, true
			wantRefusal(t, db.warehouse(), rule, "Alice")
			kept := history(t, db.warehouse())[0].Error
			if strings.Contains(kept, "Alice") || !strings.Contains(kept, code) || !strings.Contains(kept, "delete rows of public.t") {
				t.Errorf("the history has %q", kept)
			}
		})
	}
}
