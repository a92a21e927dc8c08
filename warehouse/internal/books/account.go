package books

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Event is why an entry was made.
type Event string

// The events.
const (
	// Retired rows went into an archive, and Restored ones came out.
	Retired  Event = "retired"
	Restored Event = "restored"
	// Detached says that a partition became an archive. Its rows follow as Retired.
	Detached Event = "detached"
	// Found rows were there when the account took over an archive.
	Found Event = "found"
	// Altered is the change of the hash when we added or widened a column.
	Altered Event = "altered"
	// Accepted is a difference that a person has accepted.
	Accepted Event = "accepted"
	// Claimed rows are those that the history of format 1 knows of. Such an entry
	// names no archive, and is cancelled once the rows have been Found.
	Claimed Event = "claimed"
)

// Owner is the rule that retired some rows.
type Owner struct {
	// Root is the rule's own table.
	Root conn.Name
	// Rule is empty if it is not known, and lists several names if it is one of those.
	Rule string
	// Selection is the same for rules that choose their rows of Root by the same condition.
	Selection string
	// EarlierSelection is what the earliest entries of format 2 have for the same rule. It is not stored.
	EarlierSelection string
}

// selections lists what the books may have as the rule's Selection.
func (o Owner) selections() []string {
	return list.Distinct([]string{o.Selection, cmp.Or(o.EarlierSelection, o.Selection)})
}

// Includes reports whether the rows of other are this rule's, perhaps under an earlier name.
func (o Owner) Includes(other Owner) bool {
	return other.Rule == "" || strings.EqualFold(o.Rule, other.Rule) || o.Root == other.Root && slices.Contains(o.selections(), other.Selection)
}

// Entry is a change to what an archive must hold. Entries are only ever added.
type Entry struct {
	Attempt string
	Batch   int64
	Event   Event
	Kind    Kind
	// Archive holds rows of Table. It is an archive table or a period table.
	Archive, Table conn.Name
	Owner          Owner
	Sum            conn.Sum
}

// IsDisowned reports whether the statement of Account.Disown has changed the entry. No rule retires rows without a name.
func (e Entry) IsDisowned() bool { return e.Event == Retired && e.Owner.Rule == "" }

// Account is the table of entries. The sum of an archive's entries is what it must hold.
type Account struct{ books Books }

const entryColumns = "event, kind, archive_schema, archive_name, source_schema, source_table, root_schema, root_table, rule_name, selection"

// Add returns the statements that add entries. They belong in the transaction
// that does what the entries say.
func (a Account) Add(entries ...Entry) []string {
	return list.Map(entries, func(e Entry) string {
		texts := []string{
			e.Attempt, string(e.Event), string(e.Kind), e.Archive.Schema, e.Archive.Object, e.Table.Schema, e.Table.Object,
			e.Owner.Root.Schema, e.Owner.Root.Object, e.Owner.Rule, e.Owner.Selection,
		}
		return a.books.insert("account", "attempt, "+entryColumns+", batch, row_count, row_hash",
			append(list.Map(texts, conn.Bind), conn.BindInt(e.Batch), conn.BindInt(e.Sum.Rows), conn.BindInt(e.Sum.Hash))...)
	})
}

// Balances returns the entries, added up where they differ only in attempt and batch, oldest first.
func (a Account) Balances(ctx context.Context) ([]Entry, error) {
	if a.books.Format < Format {
		return a.claims(ctx)
	}
	rows, err := a.books.Conn.Query(ctx, fmt.Sprintf("SELECT %s, SUM(row_count), SUM(CAST(row_hash AS decimal(38, 0))) FROM %s GROUP BY %[1]s ORDER BY MAX(id)",
		entryColumns, a.books.name("account")))
	return list.Map(rows, func(row conn.Row) Entry {
		return Entry{
			Event: Event(row[0]), Kind: Kind(row[1]), Archive: row.Name(2), Table: row.Name(4),
			Owner: Owner{Root: row.Name(6), Rule: row[8], Selection: row[9]}, Sum: row.Sum(10),
		}
	}), conn.Wrap(err, "read "+table("account").String())
}

// claims returns the least that the archives of format 1 must hold. Its count of
// restored rows includes those that were only un-marked, so they may hold more.
func (a Account) claims(ctx context.Context) ([]Entry, error) {
	if a.books.Format == 0 {
		return nil, nil
	}
	rows, err := a.books.Conn.Query(ctx, "SELECT source_table, mode, rule_name, "+
		"SUM(CASE WHEN mode = 'move' THEN rows_retired ELSE rows_purged END - rows_restored) FROM "+a.books.name("history")+
		" WHERE mode IN ('move', 'archive') AND batches > 0 GROUP BY source_table, mode, rule_name ORDER BY MIN(id)")
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", table("history"), err)
	}
	claims := make([]Entry, len(rows))
	for i, row := range rows {
		root, err := conn.ParseName(row[0])
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", table("history"), err)
		}
		claims[i] = Entry{Event: Claimed, Kind: KindCopy, Table: root, Owner: Owner{Root: root, Rule: row[2]}, Sum: conn.Sum{Rows: row.Int(3)}}
		if row[1] == "move" {
			claims[i].Kind = KindPeriod
		}
	}
	return claims, nil
}

// HasBatch reports whether a batch has committed its entry for an archive.
func (a Account) HasBatch(ctx context.Context, batch int64, archive conn.Name) (bool, error) {
	return a.books.Conn.Holds(ctx, conn.Exists(a.books.name("account"), conn.And("batch = "+conn.BindInt(batch), isNamed("archive_schema", "archive_name", archive))))
}

// Batches returns the id of each batch that has committed.
func (a Account) Batches() conn.RowSet {
	c := a.books.Conn
	return conn.RowSet{Conn: c, Columns: []conn.Column{c.SQL.OwnColumn("batch", conn.Integer())}, From: a.books.name("account")}
}

func isNamed(schemaColumn, objectColumn string, name conn.Name) string {
	return conn.And(schemaColumn+" = "+conn.Bind(name.Schema), objectColumn+" = "+conn.Bind(name.Object))
}

// rename spells out, for the user, the statement that changes a name in one of our tables.
func (b Books) rename(own, schemaColumn, objectColumn string, from, to conn.Name, where string) string {
	return b.Conn.SQL.Inline(fmt.Sprintf("UPDATE %s SET %s = %s, %s = %s WHERE %s", b.name(own),
		schemaColumn, conn.Bind(to.Schema), objectColumn, conn.Bind(to.Object), conn.And(isNamed(schemaColumn, objectColumn, from), where)))
}

// FollowRename returns the statements by which the user hands a table's entries to its new name.
func (a Account) FollowRename(from, to conn.Name) []string {
	return []string{
		a.books.rename("account", "source_schema", "source_table", from, to, conn.Always),
		a.books.rename("account", "root_schema", "root_table", from, to, conn.Always),
	}
}

// Disown returns the statement by which the user says that a child's rows no longer go with those of root.
// They keep no rule's name, or the child would seem to be an earlier name of that rule's table.
func (a Account) Disown(root, child conn.Name) string {
	return a.books.Conn.SQL.Inline(fmt.Sprintf("UPDATE %s SET root_schema = source_schema, root_table = source_table, rule_name = '' WHERE %s",
		a.books.name("account"), conn.And(isNamed("root_schema", "root_table", root), isNamed("source_schema", "source_table", child))))
}

// HandOver returns the statement by which the user makes all rows of an archive those of one rule.
func (a Account) HandOver(archive Object, to Owner) string {
	return a.books.Conn.SQL.Inline(fmt.Sprintf("UPDATE %s SET root_schema = %s, root_table = %s, rule_name = %s, selection = %s WHERE %s",
		a.books.name("account"), conn.Bind(to.Root.Schema), conn.Bind(to.Root.Object), conn.Bind(to.Rule), conn.Bind(to.Selection),
		conn.And("kind = "+conn.Bind(string(archive.Kind)), isNamed("archive_schema", "archive_name", archive.Name))))
}
