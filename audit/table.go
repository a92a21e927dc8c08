package audit

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/table"
)

// checkCopyBytes is about what decoding the pages of one copy holds.
const checkCopyBytes = 16 << 20

// tableCheck is what a repair needs to know about the entity's Delta table.
type tableCheck struct {
	// spares holds the sound copies of the entity's lost and damaged files.
	spares []entity.Spare
	// damaged names the copies that are missing or have other bytes.
	damaged map[string]bool
	// mendable says that publishing again mends a problem of the table.
	mendable bool
}

// Spares counts the files that [Repair] would bring back from the Delta table.
// It brings none back beside new files that may have taken their place.
func (v *Verdict) Spares() int {
	if v.subject.MayBeOverwritten() {
		return 0
	}
	return len(v.table.spares)
}

// tableSource is a file that the table should have a copy of.
type tableSource struct {
	entity.File
	// lost says that the entity's own file is missing or damaged.
	lost bool
}

// tableSources returns the entity's files as the state has them, and those that
// it will adopt. Files that stand in the place of lost ones are left out.
func tableSources(s *subject, checks []fileCheck) []tableSource {
	var sources []tableSource
	for _, f := range slices.Concat(s.Missing, s.Changed) {
		sources = append(sources, tableSource{f, true})
	}
	anyLost := len(sources) > 0
	for i, f := range s.Files {
		problem := checks[i].problem
		if s.Unknown(f) {
			if problem != nil || anyLost {
				continue
			}
			f.Rows, f.Fingerprint = checks[i].rows, checks[i].fingerprint
		}
		sources = append(sources, tableSource{f, problem != nil && problem.damaged})
	}
	return slices.DeleteFunc(sources, func(f tableSource) bool { return s.Loose(f.File) })
}

// checkTable compares the Delta table with the entity, file by file and byte by byte.
func checkTable(ctx context.Context, v *Verdict, checks []fileCheck) error {
	s := v.subject
	settings := s.State.Publish
	if s.State.Pending != nil {
		return nil
	}
	if settings.Name == "" {
		return checkForgottenTable(ctx, v, checks)
	}
	if len(s.Doubts()) > 0 {
		v.Notes = append(v.Notes, settings.Folder()+" could not be compared with the entity; if rows are missing, "+
			"save the table before you accept the loss, after which it drops them")
		return nil
	}
	sources := tableSources(s, checks)
	files := make([]table.File, len(sources))
	for i, source := range sources {
		files[i] = source.TableFile()
	}
	found, err := table.Compare(ctx, s.st, s.Name, settings, s.State.Table, files)
	if err != nil {
		return err
	}

	hashes := make([]string, len(sources))
	err = work.Tasks(ctx, len(sources), work.Holding(checkCopyBytes), func(ctx context.Context, i int) (err error) {
		if c := found.Copies[i]; c != nil && (settings.On || sources[i].lost) {
			hashes[i], err = checkCopy(ctx, s.st, sources[i], c)
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, c := range found.Copies {
		switch {
		case !sources[i].lost || hashes[i] == "":
		case s.MayHaveHadSuccessor(sources[i].File):
			v.Notes = append(v.Notes, fmt.Sprintf("%s holds the rows of %s, but lacks what Synapse has merged since, so no repair brings it back; "+
				"save it before you accept the loss, after which the table drops it", c.Name, sources[i].Name))
		case c.Exact:
			v.table.spares = append(v.table.spares, entity.Spare{Of: sources[i].File, Copy: c.Entry, Hash: hashes[i]})
		default:
			v.Notes = append(v.Notes, fmt.Sprintf("%s holds the rows of %s, but with renamed or converted columns, so it cannot take "+
				"that file's place; save it before you accept the loss, after which the table drops it", c.Name, sources[i].Name))
		}
	}
	if found.Extra > 0 && len(s.Missing)+len(s.Changed) > len(v.table.spares) {
		v.Notes = append(v.Notes, fmt.Sprintf("%s still holds %s from before the last commit, which may have rows of the lost files; "+
			"save the table before you accept the loss, after which it drops them", settings.Folder(), count(int64(found.Extra), "file")))
	}
	offerSpares(v)
	switch {
	case settings.On:
		describeTable(v, found, sources, hashes)
	case found.Version >= 0 && found.Stopped == nil:
		v.Notes = append(v.Notes, settings.Folder()+" is no longer published, so its readers may see old rows; if you put it back from a backup, repeat each later erase and expire")
	}
	return nil
}

// checkForgottenTable reports the files that only the table has, if the state has lost its record of both.
func checkForgottenTable(ctx context.Context, v *Verdict, checks []fileCheck) error {
	s := v.subject
	_, orphans, err := entity.TableOptions{Name: s.opts.TableName}.FindForgotten(ctx, s.st, s.Snapshot, func() ([]table.File, error) {
		files := slices.Clone(s.Files)
		for i := range files {
			files[i].Fingerprint = checks[i].fingerprint
		}
		return s.TableFiles(files), nil
	})
	split := s.Split || slices.ContainsFunc(orphans, func(o table.Orphan) bool { return o.Side == entity.Archive.String() })
	for _, o := range orphans {
		folder := s.Layout.Root()
		if o.Side == entity.Archive.String() {
			folder = s.Layout.Folder(entity.Archive)
		} else if split {
			folder = s.Layout.Folder(entity.Live)
		}
		otherwise := "save this file, whose columns were renamed or converted"
		if o.Exact {
			otherwise = "if the entity lacks the rows, copy this file into " + path.Join(folder, o.Partition)
		}
		v.Problems = append(v.Problems, Problem{
			Kind: MissingFile, File: o.Name, Rows: o.Rows,
			Detail: fmt.Sprintf("%s, with %s, is the table's copy of a file that the entity no longer has", o.Name, count(o.Rows, "row")),
			Remedy: fmt.Sprintf("put %s and the entity's files back from soft delete or a backup; or else, %s; "+
				"to let the table drop the rows, %s --accept-loss \"REASON\"", s.Layout.Home(), otherwise, s.command("verify")),
		})
	}
	return err
}

// differsFromFile stands for the hash of a copy whose bytes are not its file's, while both
// can be read and no hash is on record to say which is right.
const differsFromFile = "differs from the entity's file"

// checkCopy returns the hash of a copy that holds what it should, or else "" or [differsFromFile].
func checkCopy(ctx context.Context, st lake.Reader, source tableSource, c *table.Copy) (string, error) {
	const sameFile = "checked as the entity's file"
	switch {
	case c.Size != c.LoggedSize || c.LoggedRows != source.Rows:
		return "", nil
	case !source.lost && c.Exact && c.Version == source.Version:
		return sameFile, nil // a hard link
	}
	hash, err := entity.File{Name: c.Name, Size: c.Size, Version: c.Version}.ReadHash(ctx, st)
	if err != nil {
		return "", err
	}
	want := source.Hash
	if want == "" && !source.lost {
		if want, err = source.ReadHash(ctx, st); err != nil {
			return "", err
		}
	}
	switch {
	case c.Exact && hash == want:
		return hash, nil
	case c.Exact && source.Hash != "":
		return "", nil
	}
	// No hash is on record for these bytes, so the footer and the pages must do.
	opened, err := columnar.Open(ctx, st, c.Entry)
	if err == nil {
		err = opened.Check(ctx)
	}
	if problem, err := damage(c.Name, err); problem != nil || err != nil {
		return "", err
	}
	if opened.Rows != source.Rows || c.Exact && opened.Fingerprint() != source.Fingerprint {
		return "", nil
	}
	if c.Exact && !source.lost {
		return differsFromFile, nil
	}
	return hash, nil
}

// offerSpares gives a better remedy to the problems of files that have a spare.
func offerSpares(v *Verdict) {
	spared := map[string]bool{}
	for _, spare := range v.table.spares {
		spared[spare.Of.Name] = true
	}
	remedy := v.subject.command("verify --repair") + ", which brings it back from the Delta table"
	if v.subject.MayBeOverwritten() {
		remedy = "move the files that were written since the last run out of " + v.subject.Layout.Root() + ", " + remedy + ", and move them in again"
	}
	for i, p := range v.Problems {
		if spared[p.File] {
			v.Problems[i].Remedy = v.subject.OverwriteAdvice() + remedy
		}
	}
}

func describeTable(v *Verdict, found table.Comparison, sources []tableSource, hashes []string) {
	s := v.subject
	folder := s.State.Publish.Folder()
	if found.Stopped != nil {
		v.Problems = append(v.Problems, Problem{Kind: StoppedTable, File: folder, Detail: found.Stopped.Error()})
		return
	}
	if stopped := s.State.Table.Stopped; stopped != "" && !found.Whole() {
		v.Problems = append(v.Problems, Problem{
			Kind: StoppedTable, File: folder, Detail: folder + " could not follow the last run: " + stopped,
			Remedy: "to do without the table, " + s.command("publish --off") + "; or put that right and " + s.command("publish") +
				"; to write a file again, " + s.command("restore") + ", give the new file another name, delete the old one, and split afterwards",
		})
		return
	}
	mendable := func(p Problem) {
		p.Remedy, v.table.mendable = s.repairCommand(), true
		v.Problems = append(v.Problems, p)
	}
	if found.Version < 0 {
		if len(sources) > 0 || s.State.Table.Log != nil {
			mendable(Problem{Kind: StaleTable, File: folder, Detail: folder + " has no log, so it is not a table"})
		}
		return
	}
	if found.BrokenPointer {
		mendable(Problem{Kind: DamagedTable, File: folder, Detail: "the _last_checkpoint of " + folder + " names no checkpoint that exists"})
	}
	if found.FromBackup && s.State.Retention.Hold == "" {
		mendable(Problem{Kind: DamagedTable, File: folder, Detail: "older files of " + folder + " were put back, and may hold rows that have been destroyed since"})
	}
	var lacking int64
	v.table.damaged = map[string]bool{}
	for i, c := range found.Copies {
		switch {
		case c == nil:
			lacking++
		case hashes[i] == differsFromFile:
			v.Problems = append(v.Problems, Problem{
				Kind: DifferingCopy, File: sources[i].Name, Rows: sources[i].Rows,
				Detail: fmt.Sprintf("%s differs from %s, the table's copy of it, and no checksum shows which is right", sources[i].Name, c.Name),
				Remedy: "if its job has written the file anew, " + s.command("publish") + "; otherwise compare their rows, move the wrong one out of the lake, and " +
					s.command("verify --repair") + ", which puts it back from the other",
			})
		case hashes[i] == "" && sources[i].lost:
			v.Notes = append(v.Notes, fmt.Sprintf("the table's copy of %s is missing or damaged too; "+
				"on a folder the two are hard links, which share their bytes", sources[i].Name))
		case hashes[i] == "":
			v.table.damaged[c.Name] = true
			mendable(Problem{
				Kind: DamagedTable, File: c.Name, Rows: sources[i].Rows,
				Detail: fmt.Sprintf("%s, the table's copy of %s, is missing or damaged", c.Name, sources[i].Name),
			})
		}
	}
	if lacking > 0 || found.Extra > 0 || s.State.Table.Owed.Forget {
		mendable(Problem{
			Kind: StaleTable, File: folder,
			Detail: fmt.Sprintf("%s is behind the entity: version %d lacks %s, and holds %s that the entity no longer has",
				folder, found.Version, count(lacking, "file"), count(int64(found.Extra), "file")),
		})
	}
}

// putBack is the repair of an entity that has lost files.
func putBack(ctx context.Context, st lake.Store, v *Verdict, commit entity.Options) (*Repaired, error) {
	if err := intake.CheckNonePutBack(ctx, st, v.subject.Snapshot, commit); err != nil {
		return nil, err
	}
	outcome, err := entity.PutBack(ctx, st, v.subject.Snapshot, commit, v.table.spares)
	if err != nil {
		return nil, err
	}
	counts := outcome.Record.Counts
	repaired := &Repaired{PutBack: len(v.table.spares), SetAside: counts["set_aside"], ToCheck: counts["files_to_check"], Outcome: &outcome}
	repaired.Verdict, err = Verify(ctx, st, v.Entity, v.subject.opts)
	if err != nil || outcome.TableWaits == "" || repaired.superseded.Size > 0 || repaired.subject.CheckPutBackForTable() != nil {
		return repaired, err
	}

	// A new file kept the table behind, and can be compared now that the lost ones are back.
	mended, err := mend(ctx, st, repaired.Verdict, commit)
	if errors.Is(err, intake.ErrRepeats) {
		return repaired, nil // the verdict says what the file needs
	}
	if err == nil && mended.Outcome != nil {
		repaired.Verdict, outcome.Table = mended.Verdict, mended.Outcome.Table
		outcome.Warnings = append(slices.DeleteFunc(outcome.Warnings, func(text string) bool { return text == outcome.TableWaits }), mended.Outcome.Warnings...)
	}
	return repaired, err
}
