package consolidate

import (
	"strings"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures"
)

func TestRebuildIsTheWayOutOfAChangedType(t *testing.T) {
	t.Parallel()
	asText, asNumber := entries(fixtures.Column{Name: project, Type: fixtures.Option}), entries(fixtures.Column{Name: project, Type: fixtures.Int32})
	named := func(r row) row { return with(r, project, "Invoice") }
	beside := func(r row) row { return with(r, project+"_old", "Invoice") }
	b := newBooks(t, asText, []row{named(entry(1, oldDay)), named(entry(2, newDay)), named(south(entry(5, oldDay))), with(south(entry(4, newDay)), project, "7")}).split()
	c := b.clock()
	b.export("unmerged.csv", named(south(entry(3, newDay))))
	b.redefine(asNumber)
	c.now = c.now.Add(time.Hour)
	fresh := with(entry(2, newDay), project, "2")
	b.export("reset.csv", fresh)
	b.wantRefusal(rebuilding(), "unmerged.csv", "--since")

	result := b.consolidate(Options{Rebuild: true, Since: c.now})
	wantNote(t, result, project+"_old")
	want := []row{fresh, beside(south(entry(5, oldDay))), with(south(entry(4, newDay)), project, "7"), beside(south(entry(3, newDay)))}
	b.want(want...)
	b.wantRemoved(named(entry(1, oldDay)), named(entry(2, newDay)))
	b.restore(result.Outcome.Record.Run)
	b.want(append(want, beside(entry(1, oldDay)))...)
}

func TestRebuildSetsAsideAnUnmergedDeltaOfTheOldType(t *testing.T) {
	t.Parallel()
	named := func(r row) row { return with(r, project, "Invoice") }
	b := newBooks(t, entries(fixtures.Column{Name: project, Type: fixtures.Option}), []row{named(entry(1, newDay))})
	c := b.clock()
	b.export("unmerged.csv", named(entry(2, newDay)))
	b.redefine(entries(fixtures.Column{Name: project, Type: fixtures.Int32}))
	c.now = c.now.Add(time.Hour)
	fresh := with(entry(1, newDay), project, "2")
	b.export("reset.csv", fresh)
	b.consolidate(Options{Rebuild: true, Since: c.now})
	b.want(fresh)
	b.wantRemoved(named(entry(1, newDay)), named(entry(2, newDay)))
}

func TestRebuildAfterAChangeOfKeyOrColumns(t *testing.T) {
	t.Parallel()
	noCompany := without(entries(), fixtures.Company)
	for _, c := range [][2]fixtures.Entity{{entries(), noCompany}, {noCompany, entries()}, {entries(), without(entries(), text)}} {
		b := newBooks(t, c[0], []row{entry(1, newDay), entry(2, oldDay)}).split()
		b.redefine(c[1])
		b.export("a.csv", entry(1, newDay))
		if result := b.consolidate(rebuilding()); result.SetAside != 2 || result.Inserted != 1 {
			t.Errorf("%+v", result)
		}
		b.wantColumns(root+"/", c[1])
	}
}

func TestRebuildAsksWhoseThePurgedRowsAreWhenCompaniesCome(t *testing.T) {
	t.Parallel()
	purged, recent := entry(1, oldDay), entry(2, time.Now().Format(time.DateOnly))
	b := newBooks(t, without(entries(), fixtures.Company), []row{purged, recent}).split()
	b.redefine(entries())
	b.export("north.csv", recent)
	b.export("south.csv", south(entry(3, oldDay)))
	opts := Options{Rebuild: true, Window: &Window{Months: 12}}
	b.wantRefusal(opts, "name it with --company")
	opts.Company = "North"
	b.consolidate(opts)
	b.want(purged, recent, south(entry(3, oldDay)))
}

func TestSeveralCompaniesAreNotMatchedWithoutTheirColumn(t *testing.T) {
	t.Parallel()
	purged, sent, other := entry(1, oldDay), entry(2, oldDay), south(entry(3, oldDay))
	b := newBooks(t, entries(), []row{purged, sent}, []row{other}).split()
	b.redefine(without(entries(), fixtures.Company))
	b.export("a.csv", sent)
	b.wantRefusal(Options{Rebuild: true, Window: &Window{Months: 12}}, "several companies", "--delete-window off")
	run := b.consolidate(Options{Rebuild: true, Window: &Window{}, AllowShrink: true}).Outcome.Record.Run
	if _, err := RestoreRemoved(t.Context(), b, name, run, Common{}); err == nil || !strings.Contains(err.Error(), "several companies") {
		t.Fatalf("the restore ended with %v", err)
	}
	b.want(with(sent, fixtures.Company, ""))

	b.redefine(entries())
	b.export("b.csv", sent)
	b.consolidate(Options{Rebuild: true})
	b.restore(run)
	b.want(purged, sent, other)
}

func TestPurgedRowsOutliveAChangeOfKey(t *testing.T) {
	t.Parallel()
	bare := func(r row) row { return with(r, fixtures.Company, "") }
	noCompany, purged, recent := without(entries(), fixtures.Company), entry(1, oldDay), entry(2, time.Now().Format(time.DateOnly))
	for _, c := range []struct {
		from, to fixtures.Entity
		want     []row
	}{
		{noCompany, entries(), []row{purged, recent}},
		{entries(), noCompany, []row{with(bare(purged), fixtures.Company+"_old", "North"), bare(recent)}},
	} {
		for _, window := range []Window{{Months: 12}, {}} {
			b := newBooks(t, c.from, []row{purged, recent}).split()
			b.redefine(c.to)
			b.export("a.csv", recent)
			result := b.consolidate(Options{Rebuild: true, Window: &window})
			if !window.isOn() {
				b.restore(result.Outcome.Record.Run)
			}
			b.want(c.want...)
			b.export("b.csv", entry(3, newDay))
			wantCounts(t, b.consolidate(Options{}), counts{inserted: 1})
		}
	}
}
