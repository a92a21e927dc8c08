package consolidate

import (
	"context"

	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// A rebuild keeps the old rows that the source has purged, and a restore brings back those that
// it has lost. Without a primary key, a row that a migration has given another systemId and
// other values looks just like one of them. So does every old row of a company that is dropped without a new name.

// Missing asks whether the rows that a reset did not send again are gone from the source.
func Missing() Question { return Question{Flag: "missing", yes: "gone", no: "replaced"} }

// settleMissing asks about the rows of holders that stay and are missing, and calls leave
// with those that the user says have been replaced.
func settleMissing(ctx context.Context, e *storedEntity, files sources, holders []*rewrite.File, isMissing func(place, company) bool, leave func(place, company)) error {
	open := openQuestions{}
	for _, f := range holders {
		source := files.numbers[f]
		err := scanCompaniesBy(ctx, e, f, nil, func(row uint32, c *company, _, _ int64) {
			at := place{source, row}
			if !f.Action(row).Stays() || !isMissing(at, *c) {
				return
			}
			switch isGone, given := e.missing.about(*c); {
			case !given:
				open[c.name]++
			case !isGone:
				leave(at, *c)
			}
		})
		if err != nil {
			return err
		}
	}
	if len(open) == 0 {
		return nil
	}
	name, others := open.first()
	return askf("the reset has not sent %d old rows%s again, and nothing shows what has become of them; "+
		"if the export has finished and a migration has given them new systemIds and other values, or a backup has taken their company away, run the command again with %s to leave them in removed/; "+
		"if Business Central has purged or deleted them and you still want them, give %s to keep them in the data%s",
		open[name], ofCompany(name), Missing().flagFor(name, false), Missing().flagFor(name, true), others)
}
