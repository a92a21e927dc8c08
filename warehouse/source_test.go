package warehouse_test

import (
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/pgtest"
	"github.com/lakearchive/lakearchive/warehouse"
)

// A copy of a database, such as a test system, differs from it only by its address.
func TestSourceAtAnotherAddressMustBeVouchedFor(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule, w := source.orders(2), source.warehouse(target)
		rule.PurgeAfter = 0
		run(t, w, rule)

		moved := *w
		moved.Source = source.open(pgtest.NewProxy(t, source.url).URL)
		_, err := moved.Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "silver.orders_archive belongs to", "archive_table")
		target.wantCount("silver.orders_archive", 1)

		target.paste(err, "run this in the target")
		wantEqual(t, "rows", restore(t, &moved, rule, "").Rows.Restored, 3)
		wantRefusal(t, w, rule, "belongs to")
	})
}

// Two servers can go by one address, as behind a tunnel.
func TestAnotherSourceOfTheSameNameAndAddressIsRefused(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule, w := source.orders(2), source.warehouse(target)
		run(t, w, rule)
		source.empty()
		source.orders(4)
		wantRefusal(t, w, rule, "silver.orders_archive belongs to", "nothing was retired")
		target.wantCount("silver.orders_archive", 1)

		rule.ArchiveTable = name("second.orders_archive")
		run(t, w, rule)
		target.wantCount("second.lines_archive", 4)
	})
}

// The id that a dry run makes up is not the one that a real run will store.
func TestDryRunOffersNoHandoverToASourceWithoutAnID(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule, w := source.orders(2), source.warehouse(target)
		run(t, w, rule)
		rehearsal := *w
		rehearsal.DryRun = true
		run(t, &rehearsal, rule)

		source.exec("DELETE FROM lakearchive.objects")
		_, err := rehearsal.Run(t.Context(), rule, warehouse.ByName)
		wantError(t, err, "silver.orders_archive belongs to", "a real run gives the statement")
		wantEqual(t, "a statement is offered", strings.Contains(err.Error(), "UPDATE"), false)
		wantRefusal(t, w, rule, "run this in the target:\n  UPDATE")
	})
}

func TestRestoreFromATargetWithoutTheArchiveFailsAndMakesNone(t *testing.T) {
	onEachPair(t, func(t *testing.T, source, target *database) {
		rule := source.orders(2)
		rule.PurgeAfter = 0
		run(t, source.warehouse(target), rule)
		_, err := source.warehouse().Restore(t.Context(), rule, warehouse.Choice{})
		wantError(t, err, "has no silver.orders_archive")
		wantEqual(t, "there is a view without the purged rows", source.has("silver.orders"), false)
	})
}
