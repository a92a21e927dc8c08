package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// droppedPrefix starts the name by which a user says that the source has dropped an archive's column.
const droppedPrefix = "lakearchive_dropped_"

// aligner brings the columns of one table's archives up to date with it.
type aligner struct {
	builder *builder
	conn    *conn.Conn
	live    *conn.Table
	model   *conn.Table
}

// align renames, adds and widens the columns of archives of one kind as their source's were.
func (b *builder) align(ctx context.Context, live *conn.Table, archives ...*archiveTable) error {
	if len(archives) == 0 {
		return nil
	}
	model, err := b.model(archives[0].object.Kind, live)
	if err != nil {
		return err
	}
	a := aligner{builder: b, conn: b.conn, live: live, model: model}
	var unclear []error
	for _, archive := range archives {
		renames := a.renames(archive)
		if err := a.refuseReplaced(archive, renames); err != nil {
			unclear = append(unclear, err)
			continue
		}
		if err := a.rename(ctx, archive, renames); err != nil {
			return err
		}
		unclear = append(unclear, a.refuseUnclear(archive))
	}
	if err := errors.Join(unclear...); err != nil {
		return err
	}
	for _, archive := range archives {
		if err := a.update(ctx, archive); err != nil {
			return err
		}
		if err := b.markReady(ctx, archive, live); err != nil {
			return err
		}
	}
	return nil
}

// idsInSource returns the id that each column of an archive had in the source,
// unless that has been replaced or loaded from a dump since.
func (a aligner) idsInSource(archive *archiveTable) map[string]string {
	if layout := archive.object.Layout; layout != nil && layout.TableID == a.live.ID {
		return layout.Columns
	}
	return nil
}

// renames returns the new names of the columns that the catalogue shows to have been renamed in the source.
func (a aligner) renames(archive *archiveTable) map[string]string {
	renames, ids := map[string]string{}, a.idsInSource(archive)
	for _, kept := range archive.dataColumns() {
		i := slices.IndexFunc(a.live.Columns, func(column conn.Column) bool { return column.ID == ids[kept.Name] })
		if i >= 0 && a.live.Columns[i].Name != kept.Name {
			renames[kept.Name] = a.live.Columns[i].Name
		}
	}
	return renames
}

func (a aligner) rename(ctx context.Context, archive *archiveTable, renames map[string]string) error {
	if len(renames) == 0 {
		return nil
	}
	// Each column passes through a name of its own, so that two can trade theirs.
	var aside, into []string
	for i, kept := range archive.Columns {
		to, renamed := renames[kept.Name]
		if !renamed {
			continue
		}
		passing := "lakearchive_renaming_" + strconv.Itoa(i)
		aside = append(aside, a.conn.Engine.RenameColumn(archive.Name, kept.Name, passing))
		into = append(into, a.conn.Engine.RenameColumn(archive.Name, passing, to))
	}
	if err := a.conn.Alter(ctx, archive.Name, append(aside, into...)...); err != nil {
		return fmt.Errorf("rename columns of %s: %w", archive.Name, err)
	}
	for i, kept := range archive.Columns {
		archive.Columns[i].Name = cmp.Or(renames[kept.Name], kept.Name)
	}
	archive.Key.Columns = list.Map(archive.Key.Columns, func(name string) string { return cmp.Or(renames[name], name) })
	return a.builder.reread(ctx, archive)
}

// refuseReplaced fails if another column of the source now has the name of one that was dropped.
// Only the user knows whether the archive's values belong in it.
func (a aligner) refuseReplaced(archive *archiveTable, renames map[string]string) error {
	for _, kept := range archive.dataColumns() {
		id, known := a.idsInSource(archive)[kept.Name]
		now := counterpart(a.live, archive.Table, kept)
		if _, renamed := renames[kept.Name]; !known || renamed || now.Name == "" || now.ID == id {
			continue
		}
		return fmt.Errorf("column %s of %s is not the one whose values %s holds; if they belong in it, run%s:%sand if they do not, run%[4]s:%[6]s",
			kept.Name, a.live.Name, archive.Name, a.inDatabase(), conn.Offer(a.builder.books.Objects().MatchByName(a.live.ID)), conn.Offer(a.setAsideStatement(archive, kept.Name)))
	}
	return nil
}

// inDatabase tells the user where to run a statement on an archive, if that is not the source.
func (a aligner) inDatabase() string {
	if a.builder.label == "" {
		return ""
	}
	return " this in the target"
}

func (a aligner) setAsideStatement(archive *archiveTable, column string) string {
	return a.conn.SQL.Inline(a.conn.Engine.RenameColumn(archive.Name, column, conn.Clip(droppedPrefix+column, a.conn.Dialect.Fits)))
}

// refuseUnclear fails if the source has both lost and gained a column since we
// last looked. The new one may hold the values of the old, and only the user knows.
func (a aligner) refuseUnclear(archive *archiveTable) error {
	gained := list.Filter(a.live.Columns, func(column conn.Column) bool { return counterpart(archive.Table, a.live, column).Name == "" })
	lost := list.Filter(archive.dataColumns(), func(kept conn.Column) bool {
		knownAsDropped := strings.HasPrefix(kept.Name, droppedPrefix)
		if layout := archive.object.Layout; layout != nil {
			id, known := layout.Columns[kept.Name]
			knownAsDropped = knownAsDropped || known && id == ""
		}
		return !knownAsDropped && counterpart(a.live, archive.Table, kept).Name == ""
	})
	if len(gained) == 0 || len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("%s has gained %s and lost %s; if a column was renamed, rename it in %s too, and for one that was dropped run%s:%s",
		a.live.Name, strings.Join(conn.Names(gained), ", "), strings.Join(conn.Names(lost), ", "), archive.Name, a.inDatabase(),
		conn.Offer(list.Map(lost, func(kept conn.Column) string { return a.setAsideStatement(archive, kept.Name) })...))
}

// update adds and widens columns. Where that changes the rows' hashes, it leaves
// the difference as a pending write, so that the account can follow.
func (a aligner) update(ctx context.Context, archive *archiveTable) error {
	if err := a.refuseUnfit(archive); err != nil {
		return err
	}
	statements, changesRows, err := a.changes(ctx, archive)
	if err != nil || len(statements) == 0 {
		return err
	}
	var before, after conn.Sum
	measures := changesRows && !a.conn.DryRun()
	if measures {
		if before, err = archive.sum(ctx, a.conn); err != nil {
			return err
		}
	}
	if err := a.conn.Alter(ctx, archive.Name, statements...); err != nil {
		return fmt.Errorf("give %s the columns of %s: %w", archive.Name, a.live.Name, err)
	}
	archive.Columns = append(archive.Columns, a.missing(archive)...)
	if err := a.builder.reread(ctx, archive); err != nil || !measures {
		return err
	}
	if after, err = archive.sum(ctx, a.conn); err != nil || after == before {
		return err
	}
	a.builder.changedAccount = true
	return a.conn.Exec(ctx, a.builder.books.Pending().Add(books.PendingWrite{
		Attempt: a.builder.job.token, Batch: newBatchID(a.conn), Event: books.Altered, Archive: archive.Name, Hash: after.Minus(before).Hash,
	}))
}

func (a aligner) refuseUnfit(archive *archiveTable) error {
	switch {
	case a.live.HasKey() && !slices.EqualFunc(archive.Key.Columns, a.live.Key.Columns, strings.EqualFold):
		return fmt.Errorf("the primary key of %s is (%s), but the key of %s is (%s); make them alike, "+
			"and if you add a column for that, accept its values with sql verify --accept-loss REASON", archive.Name,
			strings.Join(archive.Key.Columns, ", "), a.live.Name, strings.Join(a.live.Key.Columns, ", "))
	case len(archive.Obstacles) > 0:
		return fmt.Errorf("%s cannot serve as an archive: %s", archive.Name, archive.Obstacles[0])
	}
	return nil
}

func (a aligner) missing(archive *archiveTable) []conn.Column {
	return list.Filter(a.model.Columns, func(wanted conn.Column) bool { return counterpart(archive.Table, a.model, wanted).Name == "" })
}

// changes returns the statements that make an archive like the model.
func (a aligner) changes(ctx context.Context, archive *archiveTable) (statements []string, changesRows bool, err error) {
	q := a.conn.SQL
	missing := missingValues{source: a.builder.job.books, live: a.live}
	var formulas []string
	var questions []error
	for _, wanted := range a.model.Columns {
		kept := counterpart(archive.Table, a.model, wanted)
		original, _ := a.live.Column(wanted.Name)
		switch {
		case kept.Name == "" && original.Generated && original.Expression != "" && a.builder.label == "":
			statements = append(statements, q.AddColumn(archive.Name, wanted))
			formulas, changesRows = append(formulas, q.Update(archive.Table, wanted, original.Expression, conn.Always)), true
		case kept.Name == "":
			value, known, err := a.valueInNewColumn(ctx, missing, archive, original)
			questions = append(questions, err)
			if !known {
				statements = append(statements, q.AddColumn(archive.Name, wanted))
				continue
			}
			add := a.conn.Engine.AddColumn(archive.Name, wanted, q.Define(wanted, false), q.Literal(value, wanted))
			statements, changesRows = append(statements, add...), true
		case kept.Type != wanted.Type || kept.CodePage && !strings.EqualFold(kept.Collation, wanted.Collation):
			if err := a.prepareToWiden(ctx, archive, kept, wanted); err != nil {
				return nil, false, err
			}
			statements, changesRows = append(statements, a.conn.Engine.RetypeColumn(archive.Table, wanted)...), true
		case kept.Mask == "" && wanted.Mask != "":
			statements = append(statements, conn.Words("ALTER TABLE", q.Name(archive.Name), "ALTER COLUMN", q.Quote(kept.Name), "ADD", wanted.Mask))
		}
	}
	fills, err := missing.fillFormat1(ctx, a.conn, archive)
	retypes := a.admitNulls(archive)
	return slices.Concat(statements, retypes, fills, formulas), changesRows || len(fills)+len(retypes) > 0, errors.Join(append(questions, err)...)
}

// valueInNewColumn asks the user nothing about an archive that has no retired rows.
func (a aligner) valueInNewColumn(ctx context.Context, missing missingValues, archive *archiveTable, column conn.Column) (string, bool, error) {
	if column.Name == "" { // one of our own
		return "", false, nil
	}
	if hasRows, err := a.conn.Holds(ctx, conn.Exists(a.conn.SQL.Name(archive.Name), archive.retired(a.conn.SQL))); err != nil || !hasRows {
		return "", false, err
	}
	return missing.inNewColumn(ctx, column)
}

// admitNulls returns the statements that give the base type to each column which
// the source has dropped, if its own type would refuse the nulls of the rows to come.
func (a aligner) admitNulls(archive *archiveTable) (statements []string) {
	for _, kept := range archive.dataColumns() {
		if kept.TypeRejectsNull && counterpart(a.live, archive.Table, kept).Name == "" {
			kept.Type = kept.Portable
			statements = append(statements, a.conn.Engine.RetypeColumn(archive.Table, kept)...)
		}
	}
	return statements
}

// prepareToWiden fails unless a column keeps every value under its new type. It
// drops our views over the archive, which could not stand through the change.
func (a aligner) prepareToWiden(ctx context.Context, archive *archiveTable, kept, wanted conn.Column) error {
	c, from, to := a.conn, kept.Shape.Kind, wanted.Shape.Kind
	fits := from == to && from != conn.KindOther || from == conn.KindInt && to == conn.KindDecimal || from == conn.KindDate && to == conn.KindTimestamp
	arrays := strings.HasSuffix(kept.Type, "[]") && strings.HasSuffix(wanted.Type, "[]")
	fits = fits || arrays
	if kept.CodePage && !strings.HasPrefix(wanted.Type, "n") && !strings.EqualFold(kept.Collation, wanted.Collation) {
		fits = false // the new code page may lack characters
	}
	if fits {
		old := c.SQL.Quote(kept.Name)
		back := "CAST(CAST(" + old + " AS " + wanted.Type + ") AS " + kept.Type + ")"
		if from == conn.KindText || arrays {
			old, back = conn.Words(c.Engine.Text(old, kept), c.Dialect.ExactCollation), c.Engine.Text(back, kept)
		}
		altered, err := c.Holds(ctx, conn.Exists(c.SQL.Name(archive.Name), old+" <> "+back))
		if err != nil {
			return fmt.Errorf("try the values of column %s of %s as %s: %w", kept.Name, archive.Name, wanted.Type, err)
		}
		fits = !altered
	}
	if !fits {
		return fmt.Errorf("column %s is %s in %s, but %s needs %s, which may not hold its values as they are; "+
			"change its type there, and then accept the changed values with sql verify --accept-loss REASON",
			kept.Name, conn.Words(kept.Type, kept.Collation), archive.Name, a.live.Name, conn.Words(wanted.Type, wanted.Collation))
	}
	return a.builder.setViewsAside(ctx, a.live)
}
