package consolidate

import (
	"context"
	"slices"
)

// The source may give a purged row's primary key to a new row, and migrate that one. Under its
// new systemId it then looks like a twin of the purged row, but it is the image of the stored
// row that the rebuild replaces.

// imageSet holds the incoming rows that have all the values of a replaced row, and of no kept one.
type imageSet struct{ rows rowSet }

// explains reports whether sent, which have the primary key of old, repeat another row than old.
func (s imageSet) explains(old twin, sent []twin) bool {
	return !areProvenSame(old, sent[0]) && slices.ContainsFunc(sent, func(t twin) bool { return s.rows.has(t.at) })
}

// areProvenSame reports whether two rows were created together, at a time that no migration has set.
func areProvenSame(a, b twin) bool {
	return a.isCreatedWith(b) && migratedBefore <= a.created && a.created < unknownAge
}

// findImages reads every value, so it does that only if the twin of a kept row is in doubt.
func (r *rebuild) findImages(ctx context.Context, e *storedEntity, files sources) (imageSet, error) {
	if len(e.primaryKey()) == 0 {
		return imageSet{}, nil
	}
	inDoubt := false
	err := eachRekeyed(ctx, e, files, r.tags, func(old twin, sent []twin) { inDoubt = inDoubt || !areProvenSame(old, sent[0]) })
	if err != nil || !inDoubt {
		return imageSet{}, err
	}
	images := imageSet{rowSet{}}
	by := likeness{columns: e.ownColumns(), withinCompany: true, allValues: true, withReplaced: true}
	_, err = eachAlike(ctx, e, files, r.tags, by, func(group []twin, _ likeness) (isUnclear bool) {
		stored, sent := divideTwins(group)
		if slices.ContainsFunc(stored, func(t twin) bool { return files.at(t.at).Action(t.at.row).Stays() }) {
			return false
		}
		for _, row := range sent {
			if slices.ContainsFunc(stored, func(t twin) bool { return t.id != row.id }) {
				images.rows.add(row.at, files.at(row.at).Rows)
			}
		}
		return false
	})
	return images, err
}
