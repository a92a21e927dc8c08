package warehouse

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/warehouse/internal/books"
	"github.com/lakearchive/lakearchive/warehouse/internal/conn"
	"github.com/lakearchive/lakearchive/warehouse/internal/list"
)

// proveLabels finds the members whose enum labels have been renamed while rows are in the lake
// or a separate target, which hold labels as text. It also returns the statements that
// record the present labels of the other members, which must run before more rows leave.
func (a *account) proveLabels(ctx context.Context, f *family) (proofs []Proof, updates []string, err error) {
	for _, live := range f.members {
		labels, err := labelsOf(live)
		if err != nil {
			return nil, nil, err
		}
		if len(labels) == 0 {
			continue
		}
		known, err := a.source.Labels(ctx, live)
		if err != nil {
			return nil, nil, err
		}
		if maps.Equal(known, labels) {
			continue
		}
		var renames []string
		for _, id := range slices.Sorted(maps.Keys(known)) {
			if now, found := labels[id]; found && now != known[id] {
				renames = append(renames, fmt.Sprintf("%q is now %q", known[id], now))
			}
		}
		update, entries := a.source.SetLabels(live, labels), a.entriesOutsideSource(live.Name)
		if len(renames) == 0 || total(entries).Rows <= 0 {
			updates = append(updates, update...)
			continue
		}
		e := entries[0]
		proof, err := a.acceptIfAsked(ctx, Proof{Table: live.Name, Problem: fmt.Sprintf(
			"enum labels of %s were renamed (%s), but its rows in the lake or a separate target keep the old ones; "+
				"rename the labels back, restore those rows, and then rename them again; "+
				"accept this only if no such row has an old label, since a restore would fail on it or give it another meaning",
			live.Name, strings.Join(renames, ", ")),
		}, []books.Entry{{Event: books.Accepted, Kind: e.Kind, Archive: e.Archive, Table: e.Table, Owner: e.Owner}}, update...)
		if err != nil {
			return nil, nil, err
		}
		proofs = append(proofs, proof)
	}
	return proofs, updates, nil
}

// labelsOf returns, by id, the enum labels that a table's columns can hold.
func labelsOf(t *conn.Table) (map[string]string, error) {
	labels := map[string]string{}
	for _, column := range list.Filter(t.Columns, func(c conn.Column) bool { return c.Labels != "" }) {
		if err := json.Unmarshal([]byte(column.Labels), &labels); err != nil {
			return nil, fmt.Errorf("read the labels of column %s of %s: %w", column.Name, t.Name, err)
		}
	}
	return labels, nil
}

// entriesOutsideSource returns those of a table's archives in the lake or a separate target.
func (a *account) entriesOutsideSource(table Name) []books.Entry {
	return list.Filter(a.entries, func(e books.Entry) bool {
		recorded, _ := a.sourceRecord.Find(e.Archive)
		isInTarget := e.Kind == books.KindCopy && recorded.Origin != books.Origin{Table: table}
		return e.Table == table && !e.Archive.IsZero() && (e.Kind == books.KindLake || isInTarget)
	})
}
