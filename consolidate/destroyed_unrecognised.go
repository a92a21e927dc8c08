package consolidate

import (
	"context"
	"slices"

	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/manifest"
)

// The lake cannot recognise everything that it has destroyed. Where no primary key is marked,
// it knows a row only by its systemId and its SystemCreatedAt, and a migration can change both.

// checkErasedKeepCaptions refuses to add or rename a column while an erased one has left the definition,
// unless field numbers tell the two apart. It may be that one under a new caption. A field that
// moves to another extension keeps its caption instead, and gets a new number.
func checkErasedKeepCaptions(e *storedEntity) error {
	if e.allowsDestroyed {
		return nil
	}
	isAdded := func(c rewrite.Column) bool { return !c.Stored }
	_, idNumber := manifest.SplitName(e.Table.ID)
	for _, erased := range slices.Concat(e.Snapshot.State.Blanked...) {
		caption, number := manifest.SplitName(erased)
		hasItsCaption := func(c rewrite.Column) bool {
			other, _ := manifest.SplitName(c.Name)
			return isAdded(c) && other == caption && !manifest.SameField(c.Name, erased)
		}
		if at := slices.IndexFunc(e.Table.Columns, hasItsCaption); at >= 0 {
			return askf("the export has the new column %s, which may hold the values that were erased in %s; "+
				"run consolidate again with --entity %s --allow-destroyed, and if it is the same field, then repeat each erase with the new name",
				e.Table.Columns[at].Name, erased, e.Snapshot.Name)
		}
		isErased := func(a manifest.Attribute) bool { return manifest.SameField(a.Name, erased) }
		if number != "" && idNumber != "" || slices.ContainsFunc(e.Table.Definition.Attributes, isErased) {
			continue
		}
		if slices.ContainsFunc(e.Table.Columns, isAdded) || len(e.Renames(e.stored)) > 0 {
			return askf("the export has new column names and no longer has %s, in which values were erased, and no field number shows whether it only has a new caption; "+
				"if so, reset the table in Business Central, let the export finish, run consolidate again with --entity %s --allow-destroyed, "+
				"and then repeat each erase with the new caption; if not, just add that flag", erased, e.Snapshot.Name)
		}
	}
	return nil
}

// mayMissDestroyed reports whether a migration could bring destroyed rows back unnoticed.
func (e *storedEntity) mayMissDestroyed(opts Options) bool {
	return e.hasDestroyedUnkeyed() && !opts.AllowDestroyed
}

// hasDestroyedUnkeyed reports whether rows were destroyed that no primary key names.
func (e *storedEntity) hasDestroyedUnkeyed() bool {
	unkeyed := e.Snapshot.State.DestroyedUnkeyed || e.Snapshot.State.KeyRetyped || len(e.primaryKey()) == 0
	return unkeyed && len(e.destroyed.Files()) > 0
}

// checkKeepsIDs refuses a rebuild after which a quarter of the systemIds are gone. If runs have
// merged the migration already, only half of the stored ones are the old database's.
func (r *rebuild) checkKeepsIDs(ctx context.Context, e *storedEntity) error {
	if !e.mayMissDestroyed(r.opts) {
		return nil
	}
	if len(e.unmatched) > 0 {
		return migrationError(e)
	}
	files := newSources(e.stored, r.in.files)
	rows, err := sortTwins(ctx, e, files, nil, likeness{})
	defer rows.Free()
	if err != nil {
		return err
	}
	var stored, gone int64
	err = eachGroup(ctx, rows, 1, func(group []twin) {
		old, sent := divideTwins(group)
		for _, t := range old {
			c := r.replaces(files.companyOf(t))
			if c == nil {
				continue
			}
			stored++
			if isRenamed := c.dropped && len(old) > 1; len(sent) == 0 && !isRenamed {
				gone++
			}
		}
	})
	if err != nil || 4*gone < stored {
		return err
	}
	return migrationError(e)
}

// checkFewNewIDs refuses a merge that adds half as many systemIds as the entity has, if they
// repeat a quarter of its rows. Those of a new company or a growing table repeat none.
func checkFewNewIDs(ctx context.Context, e *storedEntity, files sources, inserted int64, opts Options) error {
	const fewest = 10
	var stored int64
	for _, f := range e.stored {
		stored += f.Rows
	}
	areFew := func(rows int64) bool { return rows < fewest || 2*rows < stored }
	if !e.mayMissDestroyed(opts) || areFew(inserted) {
		return nil
	}
	// A renamed or copied company has the systemIds of another.
	_, err := eachAlike(ctx, e, files, nil, likeness{}, func(group []twin, _ likeness) bool {
		if old, sent := divideTwins(group); len(old) > 0 {
			inserted -= int64(len(sent))
		}
		return false
	})
	if err != nil || areFew(inserted) {
		return err
	}
	repeated, err := countRepeatedUnderNewIDs(ctx, e, files)
	if err != nil || 4*repeated < stored {
		return err
	}
	return migrationError(e)
}

// countRepeatedUnderNewIDs counts the stored rows whose values an incoming row has under another
// systemId. If that gives more, it counts those that share their first column, which is mostly
// the primary key, with just one such row of their company.
func countRepeatedUnderNewIDs(ctx context.Context, e *storedEntity, files sources) (most int64, err error) {
	columns := e.ownColumns()
	for _, by := range []likeness{{columns: columns, allValues: true}, inCompany(columns[:min(1, len(columns))])} {
		var repeated int64
		_, err := eachAlike(ctx, e, files, nil, by, func(group []twin, _ likeness) bool {
			old, sent := divideTwins(group)
			if len(old) > 0 && len(sent) > 0 && old[0].id != sent[0].id && (by.allValues || len(group) == 2) {
				repeated += int64(len(old))
			}
			return false
		})
		if err != nil {
			return 0, err
		}
		most = max(most, repeated)
	}
	return most, nil
}

func migrationError(e *storedEntity) error {
	return askf("many rows may have new systemIds, as after a migration, and rows that expired or were erased without a lasting primary key "+
		"cannot be recognised among them; let the export finish, run consolidate again with --entity %s --allow-destroyed added, "+
		"and then %s", e.Snapshot.Name, e.repeatAdvice())
}
