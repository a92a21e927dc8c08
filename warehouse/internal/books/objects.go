package books

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Kind is a kind of object.
type Kind string

// The kinds.
const (
	// KindPeriod is a period table, and KindCopy an archive table.
	KindPeriod Kind = "period"
	KindCopy   Kind = "copy"
	KindView   Kind = "view"
	// KindLake is an entity of the lake. Only the account has it, under the name of its table.
	KindLake Kind = "lake"
	// kindSource is no object, but the row that holds the database's own id.
	kindSource Kind = "source"
	// kindChild is no object either. In format 1 it said that rows of a table
	// had gone along with those of its origin. The account says so now.
	kindChild Kind = "child"
)

// Origin is the table that an object was made for.
type Origin struct {
	// Database is what Objects.Label gave. It is empty for the object's own database.
	Database string
	Table    conn.Name
}

func (o Origin) String() string {
	if o.Database == "" {
		return o.Table.String()
	}
	return o.Table.String() + " of database " + o.Database
}

// Object is a table or view of ours.
type Object struct {
	Kind   Kind
	Name   conn.Name
	Origin Origin
	// Detail is a period table's period, or a digest of a view's query.
	Detail string
	// Layout is nil for a view whose Access is empty, and for a table that only format 1 has worked on.
	Layout *Layout
}

// Layout ties the columns of an archive, and the readers of an archive or a view, to those of its source.
type Layout struct {
	// TableID is the source table's. The ids of columns hold only while it is the same.
	TableID string `json:"table_id"`
	// Columns gives the id in the source of each column, or "" if the source has dropped it.
	Columns map[string]string `json:"columns"`
	// Bounds are those that a detached partition had, as they were declared.
	Bounds string `json:"bounds,omitempty"`
	Access
}

// Access is what a table or view took over from the rights on its source. It names users and roles as a GRANT does.
type Access struct {
	// Readers may read it because they could read the source when it was made, or detached.
	Readers []string `json:"readers,omitempty"`
	// ReaderIDs gives the id that each of them had when a run last looked.
	ReaderIDs map[string]string `json:"reader_ids,omitempty"`
	// Writers are those of them who may change its rows because they could then run its rule.
	Writers []string `json:"writers,omitempty"`
	// Denied were denied the source when a run last looked. It is nil if none has, and on an engine without denials.
	Denied []string `json:"denied,omitzero"`
}

// id ignores case, as some servers do.
func (o Object) id() string { return conn.OwnName("object", strings.ToLower(o.Name.String())) }

// Record is all that a database's books say of its objects.
type Record []Object

// Find returns the table or view of that name.
func (r Record) Find(name conn.Name) (Object, bool) {
	i := slices.IndexFunc(r, func(o Object) bool { return o.Kind != kindChild && o.id() == Object{Name: name}.id() })
	if i < 0 {
		return Object{}, false
	}
	return r[i], true
}

// Of returns the objects of one kind that were made for a table.
func (r Record) Of(kind Kind, origin Origin) []Object {
	return list.Filter(r, func(o Object) bool { return o.Kind == kind && o.Origin == origin })
}

// Format1Roots returns the tables whose rules took rows of a table along in
// format 1, into archives of one kind.
func (r Record) Format1Roots(kind Kind, child Origin) []conn.Name {
	links := list.Filter(r, func(o Object) bool {
		intoPeriods := o.Detail == conn.OwnName(string(kindChild), o.Origin.Table.String()+" ")
		return o.Kind == kindChild && o.Name == child.Table && o.Origin.Database == child.Database && intoPeriods == (kind == KindPeriod)
	})
	return list.Map(links, func(o Object) conn.Name { return o.Origin.Table })
}

// Objects is the table of objects, with that of their layouts.
type Objects struct{ books Books }

// Read returns the whole record.
func (t Objects) Read(ctx context.Context) (Record, error) {
	b := t.books
	if b.Format == 0 {
		return nil, nil
	}
	layout := "''"
	if b.Format == Format {
		layout = "(SELECT layout FROM " + b.name("layouts") + " AS la_layout WHERE la_layout.id = la_object.id)"
	}
	rows, err := b.Conn.Query(ctx, "SELECT kind, schema_name, object_name, source_database, source_schema, source_table, detail, "+layout+
		" FROM "+b.name("objects")+" AS la_object ORDER BY detail, id")
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", table("objects"), err)
	}
	record := make(Record, len(rows))
	for i, row := range rows {
		record[i] = Object{Kind: Kind(row[0]), Name: row.Name(1), Origin: Origin{Database: row[3], Table: row.Name(4)}, Detail: row[6]}
		if row[7] == "" {
			continue
		}
		if err := json.Unmarshal([]byte(row[7]), &record[i].Layout); err != nil {
			return nil, fmt.Errorf("read the layout of %s in %s: %w", record[i].Name, table("layouts"), err)
		}
	}
	return record, nil
}

// Forget returns the statements that take an object off the record.
func (t Objects) Forget(o Object) []string {
	return list.Map([]string{"objects", "layouts"}, func(own string) string {
		return "DELETE FROM " + t.books.name(own) + " WHERE id = " + conn.Bind(o.id())
	})
}

// Remember returns the statements that put an object on the record, in place of any of its name.
func (t Objects) Remember(o Object) []string {
	values := []string{o.id(), string(o.Kind), o.Name.Schema, o.Name.Object, o.Origin.Database, o.Origin.Table.Schema, o.Origin.Table.Object, o.Detail}
	statements := append(t.Forget(o), t.books.insert("objects",
		"id, kind, schema_name, object_name, source_database, source_schema, source_table, detail", list.Map(values, conn.Bind)...))
	if o.Layout == nil {
		return statements
	}
	layout, _ := json.Marshal(o.Layout) // it holds only strings
	return append(statements, t.books.insert("layouts", "id, layout", conn.Bind(o.id()), conn.Bind(string(layout))))
}

// noID ends the label of a source that has no id yet.
const noID = " (no id yet)"

// Label returns what another database knows this one by. Neither of its parts
// would do alone: a copy of the database, such as a test system, has the same
// id, and two servers may go by one address, as behind a tunnel. If there is no
// id yet, newID is stored, unless it is empty.
func (t Objects) Label(ctx context.Context, newID string) (string, error) {
	c := t.books.Conn
	id, err := t.ownID(ctx)
	if err == nil && id == "" && newID != "" {
		err = c.Locks.Alone(ctx, func() (err error) {
			if id, err = t.ownID(ctx); err != nil || id != "" {
				return err
			}
			if !c.DryRun() {
				id = newID
			}
			return c.Exec(ctx, t.Remember(Object{Kind: kindSource, Name: table("objects"), Detail: newID})...)
		})
	}
	place, fingerprint := c.Database+" at "+c.Engine.Address(), noID
	if id != "" {
		fingerprint = " (" + conn.HexHash(place+id) + ")"
	}
	return conn.Clip(place, func(text string) bool { return len(text+fingerprint) <= NameChars }) + fingerprint, err
}

func (t Objects) ownID(ctx context.Context) (string, error) {
	record, err := t.Read(ctx)
	own, _ := record.Find(table("objects"))
	return own.Detail, err
}

// ErrForeign refuses an object that was made for another origin. Way says how to do without it.
func (t Objects) ErrForeign(o Object, wanted Origin, way string) error {
	owner := o.Origin
	if owner.Table != wanted.Table || owner.Database == "" || wanted.Database == "" {
		return fmt.Errorf("%s belongs to %s; %s", o.Name, owner, way)
	}
	handover := "run this in the target:" + conn.Offer(t.books.Conn.SQL.Inline(fmt.Sprintf("UPDATE %s SET source_database = %s WHERE source_database = %s",
		t.books.name("objects"), conn.Bind(wanted.Database), conn.Bind(owner.Database))))
	if strings.HasSuffix(wanted.Database, noID) {
		handover = "a real run gives the statement that hands its archives over"
	}
	return fmt.Errorf("%s belongs to %s, and the source is %s; if that is another database, or a copy, %s, in a schema of its own; "+
		"if it is the same one, moved or renamed, %s", o.Name, owner, wanted.Database, way, handover)
}

// FollowRename returns the statement by which the user hands a table's objects to its new name.
func (t Objects) FollowRename(from Origin, to conn.Name) string {
	return t.books.rename("objects", "source_schema", "source_table", from.Table, to, "source_database = "+conn.Bind(from.Database))
}

// MatchByName returns the statement by which the user has the columns of a table's
// archives taken for those of the same name, whatever their ids.
func (t Objects) MatchByName(tableID string) string {
	return t.books.Conn.SQL.Inline(fmt.Sprintf("UPDATE %s SET layout = REPLACE(layout, %s, %s)",
		t.books.name("layouts"), conn.Bind(`"table_id":"`+tableID+`"`), conn.Bind(`"table_id":""`)))
}
