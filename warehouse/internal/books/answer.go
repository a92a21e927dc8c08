package books

import (
	"context"
	"fmt"

	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
)

const (
	// nullAnswer is stored in place of a value to say that the rows stay null.
	nullAnswer = "lakearchive_null"
	yes, no    = "yes", "no"
)

// Answer is the row of layouts in which a user answers a question that the data leaves open.
type Answer struct {
	books Books
	id    string
}

// Answer says what retired rows hold in a column that they have no value for.
// It lapses when the column is replaced, or becomes required.
func (b Books) Answer(t *conn.Table, column conn.Column) Answer {
	return Answer{b, conn.OwnName("answer", fmt.Sprintln(t.ID, column.ID, column.Required))}
}

// KeepsOldValues says, by yes or no, whether the offloaded values of a dropped column belong in the new one of its name.
func (b Books) KeepsOldValues(t *conn.Table, added conn.Column) Answer {
	return Answer{b, conn.OwnName("keeps", fmt.Sprintln(t.ID, added.ID))}
}

// NoRowIsTwice says, by yes, that no row of an entity is another version of one in its table. It lapses when the entity's token changes.
func (b Books) NoRowIsTwice(entity string, token int64) Answer {
	return Answer{b, conn.OwnName("once", fmt.Sprintln(entity, token))}
}

// AreOwnChildren says, by yes, that some children in the lake belong to the rows that they now point at.
func (b Books) AreOwnChildren(children string) Answer {
	return Answer{b, conn.OwnName("own", children)}
}

// MayReuseKeys says, by yes, that rows may be offloaded although they have the keys of some destroyed ones.
func (b Books) MayReuseKeys(destroyed string) Answer {
	return Answer{b, conn.OwnName("reuse", destroyed)}
}

// HidesNoRows says, by yes, that no row outside a rule's tables keeps the marks that were set on some tables which are gone.
func (b Books) HidesNoRows(gone string) Answer {
	return Answer{b, conn.OwnName("gone", gone)}
}

// Given is what a user has answered.
type Given struct {
	IsGiven, IsNull bool
	Value           string
}

// IsYes reports whether the answer is yes.
func (g Given) IsYes() bool { return g.Value == yes }

// Read returns the answer, if there is one.
func (a Answer) Read(ctx context.Context) (Given, error) {
	if a.books.Format < Format {
		return Given{}, nil
	}
	rows, err := a.books.Conn.Query(ctx, "SELECT layout FROM "+a.books.name("layouts")+" WHERE id = "+conn.Bind(a.id))
	if err != nil || len(rows) == 0 {
		return Given{}, conn.Wrap(err, "read "+table("layouts").String())
	}
	return Given{IsGiven: true, IsNull: rows[0][0] == nullAnswer, Value: rows[0][0]}, nil
}

// RequireYes fails with a question and the statements that answer it, unless the user has run them.
func (a Answer) RequireYes(ctx context.Context, question string) error {
	if given, err := a.Read(ctx); err != nil || given.IsYes() {
		return err
	}
	return fmt.Errorf("%s, run this in the source:%s", question, conn.Offer(a.GiveYes()...))
}

// GiveValue returns the statements by which the user answers with a value. They fail until that is filled in.
func (a Answer) GiveValue() []string { return a.give("<value>") }

// GiveNull returns the statements by which the user answers with null.
func (a Answer) GiveNull() []string { return a.give(conn.Bind(nullAnswer)) }

// GiveYes returns the statements by which the user answers yes.
func (a Answer) GiveYes() []string { return a.give(conn.Bind(yes)) }

// GiveNo returns the statements by which the user answers no.
func (a Answer) GiveNo() []string { return a.give(conn.Bind(no)) }

func (a Answer) give(value string) []string {
	q, id := a.books.Conn.SQL, conn.Bind(a.id)
	return []string{q.Inline("DELETE FROM " + a.books.name("layouts") + " WHERE id = " + id), q.Inline(a.books.insert("layouts", "id, layout", id, value))}
}
