package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// The columns that an archive table has beside those of its source.
const (
	// sealColumn is set on a copy whose row has been purged.
	sealColumn = "lakearchive_sealed_at"
	// batchColumn names the batch that last wrote a copy, and ruleColumn the rule.
	batchColumn = "lakearchive_batch"
	ruleColumn  = "lakearchive_rule"
)

func isOwnColumn(name string) bool {
	return slices.Contains([]string{sealColumn, batchColumn, ruleColumn}, strings.ToLower(name))
}

// archiveTable is an archive table or a period table.
type archiveTable struct {
	*conn.Table
	object books.Object
	// planned is set in a dry run, on one that is not as described yet.
	planned bool
}

// dataColumns returns the columns that hold the values of rows.
func (a *archiveTable) dataColumns() []conn.Column {
	return list.Filter(a.Columns, func(column conn.Column) bool { return a.object.Kind == books.KindPeriod || !isOwnColumn(column.Name) })
}

// givenBy returns, for each data column, the one of live that fills it. That has
// no name where live has dropped it.
func (a *archiveTable) givenBy(live *conn.Table) []conn.Column {
	return list.Map(a.dataColumns(), func(kept conn.Column) conn.Column { return counterpart(live, a.Table, kept) })
}

// counterpart returns the column of t that stands for one of other, or one without a name.
// A name in another case counts, unless other has that one too.
func counterpart(t, other *conn.Table, column conn.Column) conn.Column {
	found, _ := t.Column(column.Name)
	if found.Name != column.Name && slices.Contains(conn.Names(other.Columns), found.Name) {
		return conn.Column{}
	}
	return found
}

// retired is true of the rows that the account counts.
func (a *archiveTable) retired(q conn.Syntax) string {
	if a.object.Kind != books.KindCopy {
		return conn.Always
	}
	return q.Alias(a.Table) + "." + q.Quote(sealColumn) + " IS NOT NULL"
}

func (a *archiveTable) sum(ctx context.Context, c *conn.Conn) (conn.Sum, error) {
	return conn.RowSet{Conn: c, Columns: a.dataColumns(), From: c.SQL.Where(a.Table, a.retired(c.SQL))}.Sum(ctx)
}

// builder makes and updates our tables and views in one database. Its writes
// belong in one transaction, so that a refusal leaves nothing half made.
type builder struct {
	job   *job
	books books.Books
	conn  *conn.Conn
	// label is what the database knows the source by, unless it is the source.
	label  string
	record books.Record
	// ready are the archives that are up to date with their sources.
	ready map[Name]*archiveTable
	// plannedViews are those that a dry run would have made.
	plannedViews map[Name]*conn.Table
	// setAside are the views that were dropped so that a column could change, with their readers.
	setAside map[Name][]string
	// changedAccount is set once the account has a new entry, or one is pending.
	changedAccount bool
}

// building gets our tables and views ready, before any row moves.
type building struct{ job *job }

// newBuilder reads the record afresh. A dry run writes none, so it keeps to one builder.
func (building building) newBuilder(ctx context.Context, kind books.Kind) (b *builder, err error) {
	j := building.job
	if j.dryBuilder != nil {
		return j.dryBuilder, nil
	}
	s := j.account.sideOf(kind)
	b = &builder{
		job: j, books: s.books, conn: s.books.Conn, label: s.label,
		ready: map[Name]*archiveTable{}, plannedViews: map[Name]*conn.Table{}, setAside: map[Name][]string{},
	}
	if b.record, err = s.books.Objects().Read(ctx); err == nil && b.conn.DryRun() {
		j.dryBuilder = b
	}
	return b, err
}

// build runs work in a transaction of the database that holds a kind of archive,
// and then brings the account up to date with it.
func (building building) build(ctx context.Context, kind books.Kind, work func(*builder) error) error {
	j := building.job
	stale := false
	return j.main.retry(ctx, func() error {
		b, err := building.newBuilder(ctx, kind)
		if err != nil {
			return err
		}
		err = b.conn.Transact(ctx, func() error { return work(b) })
		stale = stale || b.changedAccount
		if err != nil || !stale {
			return err
		}
		return j.account.refresh(ctx)
	})
}

// openSchemas makes the schemas of these objects where they are missing.
func (building building) openSchemas(ctx context.Context, c *conn.Conn, objects ...Name) error {
	j := building.job
	return j.main.retry(ctx, func() error {
		for _, schema := range list.Distinct(list.Map(objects, func(name Name) string { return name.Schema })) {
			if err := c.Catalog.EnsureSchema(ctx, schema); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *builder) origin(live *conn.Table) books.Origin {
	return books.Origin{Database: b.label, Table: live.Name}
}

func (b *builder) remember(ctx context.Context, o books.Object) error {
	b.record = append(b.without(o), o)
	return b.conn.Exec(ctx, b.books.Objects().Remember(o)...)
}

func (b *builder) forget(ctx context.Context, o books.Object) error {
	b.record = b.without(o)
	delete(b.ready, o.Name)
	return b.conn.Exec(ctx, b.books.Objects().Forget(o)...)
}

func (b *builder) without(o books.Object) books.Record {
	old, _ := b.record.Find(o.Name)
	return list.Filter(b.record, func(other books.Object) bool { return other != old })
}

// own returns the table or view that an object stands for, or nil if there is
// none. One that we did not make for the same origin is an error.
func (b *builder) own(ctx context.Context, wanted books.Object) (*conn.Table, error) {
	if err := b.checkLength(wanted.Name.Object); err != nil {
		return nil, err
	}
	if view := b.plannedViews[wanted.Name]; view != nil {
		return view, nil
	}
	found, err := b.conn.Catalog.Lookup(ctx, wanted.Name)
	if err != nil || found == nil {
		return nil, err
	}
	way := map[books.Kind]string{
		books.KindPeriod: "rename it", books.KindCopy: "choose another name with archive_table", books.KindView: "choose another name with view",
	}[wanted.Kind]
	recorded, _ := b.record.Find(wanted.Name)
	if recorded.Kind != wanted.Kind || found.IsView != (wanted.Kind == books.KindView) {
		return nil, fmt.Errorf("%s exists in the %s database, and lakearchive did not make it; %s", found.Name, b.conn.Role, way)
	}
	if recorded.Origin != wanted.Origin {
		return nil, b.books.Objects().ErrForeign(recorded, wanted.Origin, way)
	}
	return found, nil
}

// standing returns the recorded objects of a kind that were made for live and still exist.
func (b *builder) standing(ctx context.Context, kind books.Kind, live *conn.Table) (objects []books.Object, err error) {
	for _, o := range b.record.Of(kind, b.origin(live)) {
		found, err := b.conn.Catalog.Find(ctx, o.Name)
		if err != nil {
			return nil, err
		}
		if _, aside := b.setAside[o.Name]; found != nil || aside || b.plannedViews[o.Name] != nil {
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// checkLength refuses a name that the server would cut short.
func (b *builder) checkLength(identifier string) error {
	if !b.conn.Dialect.Fits(identifier) {
		return fmt.Errorf("the name %s is too long for %s", identifier, b.conn.Dialect.Name)
	}
	return nil
}

// archives returns live's recorded archives of one kind, brought up to date with
// it. It forgets those that are gone, of which the account expects nothing.
func (b *builder) archives(ctx context.Context, kind books.Kind, live *conn.Table) ([]*archiveTable, error) {
	var all, unchecked []*archiveTable
	for _, o := range b.record.Of(kind, b.origin(live)) {
		archive := b.ready[o.Name]
		if archive == nil {
			table, err := b.own(ctx, o)
			if err == nil && table == nil {
				err = b.forget(ctx, o)
			}
			if err != nil {
				return nil, err
			}
			if table == nil {
				continue
			}
			archive = &archiveTable{Table: table, object: o}
			unchecked = append(unchecked, archive)
		}
		all = append(all, archive)
	}
	slices.SortFunc(all, func(a, b *archiveTable) int {
		return cmp.Or(cmp.Compare(a.object.Detail, b.object.Detail), cmp.Compare(a.Name.String(), b.Name.String()))
	})
	return all, b.align(ctx, live, unchecked...)
}

// archive returns one of live's archives, and makes it if it is missing.
func (b *builder) archive(ctx context.Context, wanted books.Object, live *conn.Table) (*archiveTable, error) {
	archive := b.ready[wanted.Name]
	if archive == nil {
		table, err := b.own(ctx, wanted)
		if err != nil {
			return nil, err
		}
		if table == nil {
			return b.create(ctx, wanted, live)
		}
		recorded, _ := b.record.Find(wanted.Name)
		archive = &archiveTable{Table: table, object: recorded}
		if err := b.align(ctx, live, archive); err != nil {
			return nil, err
		}
	}
	if archive.object.Origin != wanted.Origin {
		return nil, b.books.Objects().ErrForeign(archive.object, wanted.Origin, "choose another name with archive_table")
	}
	return archive, nil
}

// create leaves every column but the key nullable, since the source may drop it
// one day, and makes no index unique, since a value may return in time.
func (b *builder) create(ctx context.Context, wanted books.Object, live *conn.Table) (*archiveTable, error) {
	c, q, name := b.conn, b.conn.SQL, wanted.Name
	model, err := b.model(wanted.Kind, live)
	if err != nil {
		return nil, err
	}
	if err := c.Catalog.RefusePublished(ctx, name.Schema); err != nil {
		return nil, err
	}
	definitions := list.Map(model.Columns, func(column conn.Column) string { return q.Define(column, model.InKey(column)) })
	if model.HasKey() {
		key, err := b.keyConstraint(ctx, name, model.Key)
		if err != nil {
			return nil, err
		}
		definitions = append(definitions, key)
	}
	statements := []string{conn.Words(q.CreateTable(name, definitions...), model.Storage)}
	if !model.HasKey() && c.Dialect.ReplicateWhole != "" {
		statements = append(statements, conn.Words("ALTER TABLE", q.Name(name), c.Dialect.ReplicateWhole))
	}
	for _, index := range model.Indexes {
		if index.Name != "" {
			index.Name = q.Quote(index.Name)
		}
		statements = append(statements, conn.Words("CREATE", index.Kind, "INDEX", index.Name, "ON", q.Name(name), index.Definition, index.Storage))
	}
	if err := c.Exec(ctx, statements...); err != nil {
		return nil, fmt.Errorf("create %s: %w", name, err)
	}
	source := live.Name
	if b.label != "" {
		source = Name{} // a separate target cannot tell who may read it
	}
	if err := c.Catalog.Restrict(ctx, name, source); err != nil {
		return nil, err
	}
	model.Name = name
	archive := &archiveTable{Table: model, object: wanted}
	access, err := b.firstAccess(ctx, name, source)
	if err != nil {
		return nil, err
	}
	archive.object.Layout = &books.Layout{Access: access}
	if err := b.reread(ctx, archive); err != nil {
		return nil, err
	}
	return archive, b.markReady(ctx, archive, live)
}

// keyConstraint declares the primary key of a table of ours. A table that was renamed may still have the usual name.
func (b *builder) keyConstraint(ctx context.Context, table Name, key conn.Index) (string, error) {
	name, err := b.conn.Catalog.FreeName(ctx, Name{Schema: table.Schema, Object: conn.OwnName("key", table.String())})
	return conn.Words("CONSTRAINT", name.Object, "PRIMARY KEY", key.Kind, "("+b.conn.SQL.List(key.Columns)+")", key.Storage), err
}

// reread describes an archive that has just been changed.
func (b *builder) reread(ctx context.Context, archive *archiveTable) (err error) {
	if b.conn.DryRun() {
		archive.planned = true
		return nil
	}
	archive.Table, err = b.conn.Catalog.Describe(ctx, archive.Table)
	return err
}

// markReady records an archive that is up to date with live, and which column of live each of its own copies.
// In the source, it first follows the rights on live.
func (b *builder) markReady(ctx context.Context, archive *archiveTable, live *conn.Table) (err error) {
	layout := &books.Layout{TableID: live.ID, Columns: map[string]string{}}
	for _, kept := range archive.dataColumns() {
		layout.Columns[kept.Name] = counterpart(live, archive.Table, kept).ID
	}
	if archive.object.Layout != nil {
		layout.Bounds, layout.Access = archive.object.Layout.Bounds, archive.object.Layout.Access
	}
	if b.label == "" {
		if layout.Access, err = b.followAccess(ctx, archive.Name, live.Name, layout.Access); err != nil {
			return err
		}
	}
	b.ready[archive.Name] = archive
	if recorded, _ := b.record.Find(archive.Name); recorded == archive.object && reflect.DeepEqual(layout, recorded.Layout) {
		return nil
	}
	archive.object.Layout = layout
	return b.remember(ctx, archive.object)
}

// model returns the table that can hold live's rows as one kind of archive.
func (b *builder) model(kind books.Kind, live *conn.Table) (*conn.Table, error) {
	model := &conn.Table{Name: live.Name, Columns: list.Map(live.Columns, conn.Column.Plain), Key: conn.Index{Columns: live.Key.Columns}}
	var faults []error
	if kind == books.KindPeriod {
		model.Key, model.Indexes, model.Storage = live.Key, live.Indexes, live.Storage
	} else {
		for i, column := range live.Columns {
			kept, err := b.copyColumn(live, column)
			model.Columns[i], faults = kept, append(faults, err)
		}
		q := b.conn.SQL
		model.Columns = append(model.Columns,
			q.OwnColumn(sealColumn, conn.Instant()), q.OwnColumn(batchColumn, conn.Integer()), q.OwnColumn(ruleColumn, conn.Text(books.NameChars)))
	}
	for _, column := range live.Columns {
		faults = append(faults, b.checkLength(column.Name))
	}
	return model, errors.Join(faults...)
}

// copyColumn returns the column of an archive table that holds the values of one of live.
func (b *builder) copyColumn(live *conn.Table, column conn.Column) (conn.Column, error) {
	kept, dialect := column.Plain(), b.conn.Dialect
	switch {
	case column.Portable == "":
		kept.Type = ""
	case dialect.Name != b.job.main.source.Dialect.Name:
		kept.Type, kept.Collation, kept.Mask = b.conn.Engine.Declare(column.Shape, live.InKey(column)), "", ""
		if column.Shape.Kind == conn.KindText {
			kept.Collation = dialect.ExactCollation
		}
	case b.label != "":
		kept.Type = column.Portable
		if !dialect.SharesCollations {
			kept.Collation = ""
		}
	}
	if kept.Type == "" {
		return kept, fmt.Errorf("column %s of %s is of type %s, which cannot be copied to %s without loss", column.Name, live.Name, column.Type, dialect.Name)
	}
	if isOwnColumn(column.Name) {
		return kept, fmt.Errorf("%s has a column %s, a name that its archive needs", live.Name, column.Name)
	}
	return kept, nil
}

// dropEmpty drops a period table, and fails if it has a row.
func (b *builder) dropEmpty(ctx context.Context, archive *archiveTable) error {
	c, name := b.conn, b.conn.SQL.Name(archive.Name)
	// The constraint fails if there is a row, and its lock keeps new ones out.
	statements := append(c.Engine.AddCheck(name, conn.OwnName("empty", archive.Name.String()), conn.Never), "DROP TABLE "+name)
	return conn.Wrap(c.Alter(ctx, archive.Name, statements...), fmt.Sprintf("drop %s, which should be empty now", archive.Name))
}
