package warehouse_test

import (
	"errors"
	"testing"

	"github.com/lakearchive/lakearchive/warehouse"
)

func TestARenamedLabelStopsARuleWhoseRowsAreOutsideTheSource(t *testing.T) {
	const rename, renameBack = "ALTER TYPE st RENAME VALUE 'it''s shut' TO 'cancelled'", "ALTER TYPE st RENAME VALUE 'cancelled' TO 'it''s shut'"
	for _, place := range []string{"lake", "target"} {
		t.Run(place, func(t *testing.T) {
			db := onlyPostgres(t)
			db.exec("CREATE TYPE st AS ENUM ('open', 'unused')", "CREATE TABLE t (id int PRIMARY KEY, day date, s st[])")
			w, _ := db.offloading()
			rule := offloadT()
			if place == "target" {
				w, rule.Mode, rule.Purges = db.warehouse(newDatabase(t, onPostgres)), warehouse.ModeArchive, true
			}
			run(t, w, rule)
			db.exec("ALTER TYPE st ADD VALUE 'it''s shut'")
			db.exec("INSERT INTO t VALUES (1, '2020-01-01', '{it''s shut}')")
			run(t, w, rule)

			db.exec(rename)
			const words = `"it's shut" is now "cancelled"`
			wantRefusal(t, dryRunOf(w), rule, words)
			wantRefusal(t, w, rule, words)
			wantError(t, errors.New(problems(t, w, rule)), words)
			_, err := w.Restore(t.Context(), rule, warehouse.Choice{})
			wantError(t, err, words, "nothing was restored")

			db.exec(renameBack)
			restore(t, w, rule, "")
			db.exec(rename)
			run(t, w, rule)

			db.exec("ALTER TYPE st RENAME VALUE 'unused' TO 'spare'")
			wantRefusal(t, w, rule, `"unused" is now "spare"`)
			acceptLoss(t, w, rule)
			restore(t, w, rule, "")
			db.want("SELECT s::text FROM t", "{cancelled}")
		})
	}
}

func TestARenamedLabelDoesNotStopARuleWhoseRowsAreInTheSource(t *testing.T) {
	db := onlyPostgres(t)
	db.exec("CREATE TYPE st AS ENUM ('open', 'unused')", "CREATE TABLE t (id int PRIMARY KEY, day date, s st)", "INSERT INTO t VALUES (1, '2020-01-01', 'open')")
	w, rule := db.warehouse(), offloadT()
	rule.Mode, rule.Purges = warehouse.ModeArchive, true
	run(t, w, rule)
	db.exec("ALTER TYPE st RENAME VALUE 'unused' TO 'spare'")
	run(t, w, rule)
}
