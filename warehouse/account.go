package warehouse

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// account is what the source's books say of the archives of some tables, and the means to check it.
type account struct {
	// target is the source too, unless archive tables stand in another database.
	source, target books.Books
	// label is what a separate target knows the source by.
	label string
	// knowsTarget is unset for a rule that has no use for a target. It then leaves
	// out the archive tables that the source does not hold.
	knowsTarget bool
	// reason, if set, accepts each difference that is found.
	reason string
	now    time.Time
	// markColumns has the mark column of each table whose rule is known, for an acceptance.
	markColumns map[Name]string

	// tables are the live tables whose archives count.
	tables  []Name
	entries []books.Entry
	// sourceRecord and targetRecord list the objects of each side.
	sourceRecord, targetRecord books.Record
	// unsettled are the archives with a pending write that a dry run has left as it is.
	unsettled []Name
}

// checkAccount fails unless each archive of the rule's tables holds as many rows
// as the account says. Whatever an earlier run left half done is settled first.
func (j *job) checkAccount(ctx context.Context, target books.Books, label string) error {
	a := &account{source: j.books, target: target, label: label, knowsTarget: j.rule.NeedsTarget(), now: j.started}
	err := j.main.retry(ctx, func() error {
		if err := a.load(ctx); err != nil {
			return err
		}
		a.tables = nil
		a.include(j.rule.Name, j.plan.family)
		// The family is locked already. A run on any other table may end before its lock is ours.
		if len(a.tables) > len(j.plan.family.members) {
			if err := j.lock(ctx, a.tables...); err != nil {
				return err
			}
			if err := a.load(ctx); err != nil {
				return err
			}
		}
		renamed, err := a.proveNames(ctx, j.rule.Name, j.plan.family)
		if err != nil {
			return err
		}
		proofs, err := a.proveAll(ctx, false)
		if err != nil {
			return err
		}
		relabelled, updates, err := a.proveLabels(ctx, j.plan.family)
		if err := cmp.Or(err, errUnlessProven(slices.Concat(renamed, proofs, relabelled))); err != nil || len(updates) == 0 {
			return err
		}
		return a.add(ctx, nil, updates...)
	})
	j.account = a
	return err
}

// on returns the account over a worker's connections, to settle that worker's writes.
func (a *account) on(w *worker) *account {
	moved := *a
	moved.source, moved.target = a.source.On(w.source), a.target.On(cmp.Or(w.target, w.source))
	return &moved
}

func (a *account) load(ctx context.Context) (err error) {
	if a.entries, err = a.source.Account().Balances(ctx); err != nil {
		return err
	}
	if a.sourceRecord, err = a.source.Objects().Read(ctx); err != nil {
		return err
	}
	a.targetRecord = a.sourceRecord
	if a.label != "" {
		a.targetRecord, err = a.target.Objects().Read(ctx)
	}
	return err
}

// refresh settles what has become pending, and reads the account again. A dry run has changed nothing.
func (a *account) refresh(ctx context.Context) error {
	if a.source.Conn.DryRun() {
		return nil
	}
	if err := a.settle(ctx); err != nil {
		return err
	}
	return a.load(ctx)
}

// include adds the tables of a family, which may be nil, and any whose rows a rule has retired in the past.
func (a *account) include(rule string, f *family) {
	if f != nil {
		a.tables = append(a.tables, f.names()...)
	}
	for _, e := range a.entries {
		if strings.EqualFold(e.Owner.Rule, rule) || f != nil && e.Owner.Root == f.root().Name {
			a.tables = append(a.tables, e.Table)
		}
	}
	a.tables = list.Distinct(a.tables)
}

// includeAll adds every table that has entries or archives.
func (a *account) includeAll() {
	tables := list.Map(a.entries, func(e books.Entry) Name { return e.Table })
	for _, kind := range []books.Kind{books.KindPeriod, books.KindCopy} {
		s := a.sideOf(kind)
		for _, o := range s.record {
			if o.Kind == kind && o.Origin.Database == s.label {
				tables = append(tables, o.Origin.Table)
			}
		}
	}
	a.tables = list.Distinct(append(a.tables, tables...))
}

// side is the database that holds one kind of archive.
type side struct {
	books  books.Books
	record books.Record
	label  string
}

func (s side) origin(table Name) books.Origin { return books.Origin{Database: s.label, Table: table} }

func (a *account) sideOf(kind books.Kind) side {
	if kind == books.KindCopy {
		return side{a.target, a.targetRecord, a.label}
	}
	return side{a.source, a.sourceRecord, ""}
}

// reaches reports whether a table's archives of one kind are in a database that we are connected to.
func (a *account) reaches(kind books.Kind, table Name) bool {
	if kind == books.KindLake {
		return false
	}
	return kind == books.KindPeriod || a.knowsTarget || len(a.sourceRecord.Of(kind, books.Origin{Table: table})) > 0
}

// archives lists those that the account or the record knows for our tables.
func (a *account) archives() []books.Object {
	var all []books.Object
	for _, e := range a.entries {
		if !e.Archive.IsZero() && slices.Contains(a.tables, e.Table) && a.reaches(e.Kind, e.Table) {
			all = append(all, books.Object{Kind: e.Kind, Name: e.Archive, Origin: a.sideOf(e.Kind).origin(e.Table)})
		}
	}
	for _, kind := range []books.Kind{books.KindPeriod, books.KindCopy} {
		s := a.sideOf(kind)
		for _, table := range a.tables {
			// One without a layout is of format 1, and joins once it has entries.
			for _, o := range list.Filter(s.record.Of(kind, s.origin(table)), func(o books.Object) bool { return o.Layout != nil }) {
				all = append(all, books.Object{Kind: kind, Name: o.Name, Origin: o.Origin})
			}
		}
	}
	return list.Distinct(all)
}

// entriesOf returns those of one archive.
func (a *account) entriesOf(archive books.Object) []books.Entry {
	return list.Filter(a.entries, func(e books.Entry) bool {
		return e.Kind == archive.Kind && e.Archive == archive.Name && e.Table == archive.Origin.Table
	})
}

func total(entries []books.Entry) (sum conn.Sum) {
	for _, e := range entries {
		sum = sum.Plus(e.Sum)
	}
	return sum
}

// shares returns how many of an archive's rows one rule has retired, and how many others have.
func (a *account) shares(archive books.Object, owner books.Owner) (own, others int64) {
	entries := a.entriesOf(archive)
	all := total(entries).Rows
	own = total(list.Filter(entries, func(e books.Entry) bool { return owner.Includes(e.Owner) })).Rows
	own = max(0, min(all, own))
	return own, all - own
}

// rulesOf names the rules that have retired rows into an archive.
func (a *account) rulesOf(archive books.Object, wanted func(books.Owner) bool) []string {
	entries := list.Filter(a.entriesOf(archive), func(e books.Entry) bool { return e.Owner.Rule != "" && wanted(e.Owner) })
	return list.Distinct(list.Map(entries, func(e books.Entry) string { return e.Owner.Rule }))
}

// add commits entries together with other statements of the source.
func (a *account) add(ctx context.Context, entries []books.Entry, others ...string) error {
	c := a.source.Conn
	err := c.Transact(ctx, func() error { return c.Exec(ctx, append(others, a.source.Account().Add(entries...)...)...) })
	if err == nil {
		a.entries = append(a.entries, entries...)
	}
	return err
}
