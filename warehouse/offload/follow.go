package offload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// Questions answers what the catalogue cannot tell about a table's new columns.
type Questions struct {
	// OldValue returns, as plain text, what the rows that left the table before it gained
	// a column would hold there. It is not known if they are to be null.
	OldValue func(added conn.Column) (value string, known bool, err error)
	// KeepsOldValues reports whether the stored values of a dropped column belong in the new one that has its name.
	KeepsOldValues func(added conn.Column) (bool, error)
}

// Follow matches the entity's columns with those of the table as it is now. It
// writes nothing, and returns what the user should be told. Linking are the
// columns that tie the table's rows to their parents and children.
func (e *Entity) Follow(live *conn.Table, linking []conn.Column, ask Questions) (notes []string, err error) {
	stored := e.record.definition
	holdsRows := entity.TotalOf(e.snapshot.Files).Rows > 0
	if !holdsRows {
		stored = definition{} // no earlier type or column matters
	}
	if e.definition, err = stored.following(live, ask); err != nil {
		return nil, err
	}
	e.definition.Required = conn.Names(list.Filter(live.Columns, func(c conn.Column) bool {
		return (c.Required || c.TypeRejectsNull) && !c.Generated || slices.Contains(linking, c)
	}))
	var unknown []error
	for i, c := range e.definition.Columns {
		if i < len(stored.Columns) && c.Dropped && !stored.Columns[i].Dropped {
			notes = append(notes, fmt.Sprintf("%s no longer has column %s; its values stay in the lake, and it is null in the rows to come", live.Name, c.Name))
		}
		if c.storedName != "" || !holdsRows {
			continue
		}
		value, known, err := ask.OldValue(c.live)
		unknown = append(unknown, err)
		if known {
			e.definition.Columns[i].oldValue = append([]byte{}, value...)
		}
	}
	return notes, errors.Join(unknown...)
}

// TextColumns tells of the columns that are about to be stored as text only because of some of their values.
func (e *Entity) TextColumns() (notes []string) {
	for _, c := range e.definition.Columns {
		wasText := slices.ContainsFunc(e.record.Columns, func(old column) bool { return old.Name == c.storedName && old.Form == asText })
		if c.Form == asText && !c.Dropped && !wasText && storageOf(c.live.Shape).Form != asText {
			notes = append(notes, fmt.Sprintf("column %s of %s has a value that Parquet cannot hold exactly as %s, so the lake stores the column as text", c.Name, e.Table, c.Type))
		}
	}
	return notes
}

// Conform writes the entity's files anew if their columns are not the table's,
// since readers take the types of all files from the first. It is one commit.
// It also tells the entity if the columns have other ids now, or others are required.
func (e *Entity) Conform(ctx context.Context) error {
	for len(e.snapshot.Files) > 0 && !e.conforms() {
		err := e.commit(ctx, func(ctx context.Context, r *entity.Run, next *record) error {
			for _, f := range r.Snapshot.Files {
				if err := e.conformFile(ctx, r, f); err != nil {
					return err
				}
			}
			r.Count("files_rewritten", int64(len(r.Snapshot.Files)))
			next.definition, next.Links = e.definition, e.linksToStore(r.Snapshot)
			return nil
		})
		if err == nil {
			e.definition = e.definition.asStored()
		} else if !errors.Is(err, ErrWidened) {
			return err
		}
	}
	if !e.Exists() || e.knowsTable() {
		return nil
	}
	return e.commit(ctx, func(_ context.Context, r *entity.Run, next *record) error {
		next.Links = e.linksToStore(r.Snapshot)
		next.TableID, next.Columns, next.Required = e.definition.TableID, e.definition.Columns, e.definition.Required
		return nil
	})
}

// knowsTable reports whether the record has the table's present ids, by which a later rename is followed, and knows what find and erase must of its columns.
func (e *Entity) knowsTable() bool {
	stored, now := e.record, e.definition
	return stored.TableID == now.TableID && slices.Equal(stored.Required, now.Required) &&
		slices.EqualFunc(stored.Links, e.linksToStore(e.snapshot), func(a, b storedLink) bool { return a.Equals(b.Link) && a.Key.ID == b.Key.ID }) &&
		maps.Equal(e.snapshot.State.Source.Text, e.textKinds(now.Columns)) &&
		slices.EqualFunc(stored.Columns, now.Columns, func(a, b column) bool {
			return a.ID == b.ID && a.ShortestScale == b.ShortestScale && slices.Equal(a.ComputedFrom, b.ComputedFrom)
		})
}

// textKinds says how to compare those of some columns that are stored as text.
// A column that has not been matched with one of the table keeps the kind that it had.
func (e *Entity) textKinds(columns []column) map[string]entity.TextKind {
	kinds := map[string]entity.TextKind{}
	for _, c := range columns {
		kind := e.snapshot.State.Source.Text[c.Name]
		if at := slices.IndexFunc(e.definition.Columns, func(now column) bool { return now.live.Name == c.Name }); at >= 0 {
			kind = textKindOf(e.definition.Columns[at].live)
		}
		if kind != "" && c.Form == asText {
			kinds[c.Name] = kind
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	return kinds
}

// textKindOf is empty for a column whose text is compared as it stands.
func textKindOf(live conn.Column) entity.TextKind {
	if live.Caseless {
		return entity.CaselessText
	}
	if live.Portable == "money" && live.Shape.Kind != conn.KindDecimal {
		return entity.MoneyText
	}
	return map[conn.Kind]entity.TextKind{
		conn.KindInt: entity.NumberText, conn.KindDecimal: entity.NumberText,
		conn.KindDate: entity.DateText, conn.KindTimestamp: entity.TimestampText, conn.KindInstant: entity.TimestampText,
	}[live.Shape.Kind]
}

func (e *Entity) conforms() bool {
	return slices.EqualFunc(e.record.Columns, e.definition.Columns, func(stored, wanted column) bool {
		hasSameName := stored.Name == wanted.Name && (wanted.storedName == "" || wanted.storedName == wanted.Name)
		return hasSameName && stored.storage == wanted.storage && stored.KeepsScales == wanted.KeepsScales && !wanted.trims
	})
}

func (e *Entity) conformFile(ctx context.Context, r *entity.Run, f entity.File) error {
	spool := e.NewSpool(1)
	defer spool.Close()
	copier := spool.NewCopier(ctx)
	copier.Period = Period{Name: periodOf(f)}
	spool.fileOf(copier.Period) // a file without rows shows readers the columns
	if f.Rows > 0 {
		if err := checkBytes(ctx, e.store, []entity.File{f}); err != nil {
			return err
		}
		rows, err := spool.definition.open(ctx, e.store, f)
		if err != nil {
			return err
		}
		if err := rows.eachRow(ctx, copier.add); err != nil {
			return err
		}
	}
	if _, err := copier.Close(); err != nil {
		return err
	}
	staged, err := spool.stage(ctx, r, f.Side)
	if err != nil {
		return err
	}
	r.Drop(f)
	return spool.readBack(ctx, staged)
}
