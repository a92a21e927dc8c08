package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// takeOverFormat1 enters in the account what the archives of format 1 hold now,
// for our tables and those whose rules took them along. It returns a problem, and
// enters nothing, where that is less than the history of format 1 claims.
func (a *account) takeOverFormat1(ctx context.Context) (proofs []Proof, err error) {
	for _, kind := range []books.Kind{books.KindPeriod, books.KindCopy} {
		s := a.sideOf(kind)
		var roots []Name
		for _, table := range a.tables {
			roots = append(roots, format1Roots(s, kind, table)...)
		}
		for _, root := range list.Filter(list.Distinct(roots), func(root Name) bool { return a.reaches(kind, root) }) {
			proof, err := a.takeOverRoot(ctx, kind, root)
			if err != nil {
				return nil, fmt.Errorf("take over the archives of %s from format 1: %w", root, err)
			}
			if proof.Problem != "" {
				proofs = append(proofs, proof)
			}
		}
	}
	return proofs, nil
}

// format1Roots lists the tables whose rules may have retired rows of a table. It comes last itself.
func format1Roots(s side, kind books.Kind, table Name) []Name {
	return append(s.record.Format1Roots(kind, s.origin(table)), table)
}

func (a *account) takeOverRoot(ctx context.Context, kind books.Kind, root Name) (Proof, error) {
	s, proof := a.sideOf(kind), Proof{Table: root}
	var entries []books.Entry
	for _, claim := range a.claims(kind, root) {
		proof.Expected += claim.Sum.Rows
		if claim.Sum.Rows != 0 {
			claim.Sum = conn.Sum{}.Minus(claim.Sum)
			entries = append(entries, claim)
		}
	}
	for _, o := range s.record {
		if o.Kind != kind || o.Origin.Database != s.label || !slices.Contains(format1Roots(s, kind, o.Origin.Table), root) {
			continue
		}
		if known := a.entriesOf(o); len(known) > 0 || o.Layout != nil {
			proof.Found += total(list.Filter(known, func(e books.Entry) bool { return e.Event == books.Found })).Rows
			continue
		}
		if err := a.unsealMarkedRows(ctx, o); err != nil {
			return proof, err
		}
		sum, stands, err := sumArchive(ctx, s.books.Conn, o, true)
		if err != nil {
			return proof, err
		}
		if stands {
			proof.Found += sum.Rows
			entries = append(entries, books.Entry{Event: books.Found, Kind: kind, Archive: o.Name, Table: o.Origin.Table, Owner: a.format1Owner(o), Sum: sum})
		}
	}
	if proof.Found < proof.Expected {
		proof.Problem = fmt.Sprintf("the history says that %d rows of %s and its children are retired, but the %s database holds %d%s",
			proof.Expected, root, s.books.Conn.Role, proof.Found, a.foreignArchive(kind, root))
		return a.acceptIfAsked(ctx, proof, entries)
	}
	if len(entries) == 0 {
		return proof, nil
	}
	return proof, a.add(ctx, entries)
}

// unsealMarkedRows undoes a purge of format 1 that died between its two commits. That
// left no note, only sealed copies whose rows are live and bear the same mark of ours.
func (a *account) unsealMarkedRows(ctx context.Context, archive books.Object) error {
	source, target := a.source.Conn, a.sideOf(archive.Kind).books.Conn
	if archive.Kind != books.KindCopy || source.DryRun() {
		return nil
	}
	live, err := source.Catalog.Lookup(ctx, archive.Origin.Table)
	if err != nil || live == nil {
		return err
	}
	copies, err := target.Catalog.Lookup(ctx, archive.Name)
	if err != nil || copies == nil {
		return err
	}
	seal, hasSeal := copies.Column(sealColumn)
	// No rule is at hand to name the mark column, so each one that could be it is tried.
	for _, mark := range list.Filter(live.Columns, canTakeMarks) {
		names := append(slices.Clone(copies.Key.Columns), mark.Name)
		if !hasSeal || !copies.HasKey() || len(live.Pick(names)) < len(names) || len(copies.Pick(names)) < len(names) {
			continue
		}
		stage, err := target.Temp(ctx, "marked", copies.Pick(names), nil)
		if err != nil {
			return err
		}
		isMarked := a.source.Marks().Include(source.SQL.Ref(live, mark), mark, conn.Always)
		if err := (conn.RowSet{Conn: source, Columns: live.Pick(names), From: source.SQL.Where(live, isMarked)}).Ship(ctx, stage, nil); err != nil {
			return err
		}
		q, kept := target.SQL, conn.Names(stage.Columns)
		isLive := conn.Exists(stage.From+" AS la_live", q.Equal("la_live", kept, q.Alias(copies), kept))
		if err := target.Exec(ctx, q.Update(copies, seal, "NULL", conn.And(q.Ref(copies, seal)+" IS NOT NULL", isLive))); err != nil {
			return err
		}
	}
	return nil
}

// foreignArchive ends a problem with the archive that another source has for a table, if there is one.
func (a *account) foreignArchive(kind books.Kind, table Name) string {
	s := a.sideOf(kind)
	for _, o := range s.record {
		if o.Kind == kind && o.Origin.Table == table && o.Origin.Database != s.label {
			return ": " + s.books.Objects().ErrForeign(o, s.origin(table), "choose another name with archive_table").Error()
		}
	}
	return ""
}

func (a *account) claims(kind books.Kind, roots ...Name) []books.Entry {
	return list.Filter(a.entries, func(e books.Entry) bool {
		return e.Event == books.Claimed && e.Kind == kind && slices.Contains(roots, e.Table)
	})
}

// format1Owner returns the rule, or the rules, whose rows an archive of format 1 holds.
func (a *account) format1Owner(archive books.Object) books.Owner {
	roots := format1Roots(a.sideOf(archive.Kind), archive.Kind, archive.Origin.Table)
	rules := list.Distinct(list.Map(a.claims(archive.Kind, roots...), func(e books.Entry) string { return e.Owner.Rule }))
	return books.Owner{Root: roots[0], Rule: conn.Clip(strings.Join(rules, ","), func(text string) bool { return len(text) <= books.NameChars })}
}
