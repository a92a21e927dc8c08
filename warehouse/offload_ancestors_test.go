package warehouse_test

import (
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse/offload"
)

func TestOffloadedRowsKnowTheirAncestors(t *testing.T) {
	db := onlyPostgres(t)
	db.exec(`CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (1, '2020-01-01');
		CREATE TABLE lines (id int PRIMARY KEY, t_id int REFERENCES t); INSERT INTO lines VALUES (1, 1);
		CREATE TABLE notes (id int PRIMARY KEY, t_id int REFERENCES t); INSERT INTO notes VALUES (1, 1);
		CREATE TABLE lots (id int PRIMARY KEY, line_id int REFERENCES lines); INSERT INTO lots VALUES (1, 1)`)
	w, st := db.offloading()
	rule := offloadT()
	rule.Children = true
	run(t, w, rule)
	for name, want := range map[string][]string{"public.t": nil, "public.notes": {"public.t"}, "public.lots": {"public.lines", "public.t"}} {
		ancestors, err := offload.Ancestors(t.Context(), st, name)
		must(t, err)
		var names []string
		for _, ancestor := range ancestors {
			names = append(names, ancestor.Name)
		}
		slices.Sort(names)
		wantLines(t, "ancestors of "+name, names, want...)
	}
}
