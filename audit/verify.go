package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/cdm"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// keyMemoryBytes is what the keys of one entity may take before they go to a
// temporary file.
const keyMemoryBytes = 128 << 20

// Verdict is what [Verify] found.
type Verdict struct {
	Entity string `json:"entity"`
	// Live and Archive count the rows of the files whose footers are readable.
	Live     entity.Total `json:"live"`
	Archive  entity.Total `json:"archive"`
	Problems []Problem    `json:"problems"`
	// Notes says what could not be checked, and what is odd but does no harm.
	Notes []string `json:"notes,omitempty"`
	// Account is the one that the rows were proved against, and History all that
	// is left of the entity's runs.
	Account entity.Account  `json:"account"`
	History []entity.Record `json:"-"`
	// MissingCommits counts the commits of the account that History has no record of.
	MissingCommits int64 `json:"-"`

	subject *subject
	files   []fileCheck
	// removed holds the sound files of removed/.
	removed scan.Source
	// exported says that the data manifest lists the entity.
	exported bool
	// damaged holds the files that accepting a loss takes out of the entity.
	damaged []lake.Entry
	// gone names the missing auxiliary files, and removedShortfall counts what removed/ lacks.
	gone             []string
	removedShortfall int64
	table            tableCheck
	// superseded holds the rows that a repair sets aside.
	superseded scan.RowSet
	// rolledBack holds those of them that gave way to another systemId.
	rolledBack []keyedVersion
}

// Verify reads every byte of an entity, and checks it against the state, the
// rule and the manifests. Damage is a Problem; an error means that it could not
// look. Memory is bounded: keys that outgrow it go to a temporary file.
func Verify(ctx context.Context, st lake.Reader, name string, opts Options) (*Verdict, error) {
	return steadily(ctx, st, name, opts, func(s *subject) (*Verdict, error) { return s.verify(ctx) })
}

func (s *subject) verify(ctx context.Context) (v *Verdict, err error) {
	committing := false
	if s.State.Pending != nil {
		if committing, err = s.st.Locked(ctx, s.Layout.Lock()); err != nil {
			return nil, err
		}
	}
	if committing && !s.forReceipt {
		return nil, s.LockedError()
	}
	if v, err = s.inspect(ctx); err != nil || len(v.Problems) == 0 {
		return v, err
	}
	if committing {
		v.Problems = slices.DeleteFunc(v.Problems, func(p Problem) bool { return p.Kind == UnfinishedCommit })
	}
	// Half of another run's commit would look like damage.
	now, err := entity.LoadChecked(ctx, s.st, s.Name)
	if err == nil && (!now.SameAs(s.Snapshot) || now.State.Commit != s.State.Commit || (now.State.Pending == nil) != (s.State.Pending == nil)) {
		err = lake.ErrConflict
	}
	return v, err
}

func (s *subject) inspect(ctx context.Context) (*Verdict, error) {
	v := &Verdict{Entity: s.Name, Problems: []Problem{}, subject: s}
	if err := v.checkState(ctx); err != nil {
		return nil, err
	}
	space := spill.NewSpace(keyMemoryBytes)
	defer space.Close()
	twins := &twinSearch{rows: spill.NewSorter[keyedVersion](space)}
	if err := v.checkRemoved(ctx, twins); err != nil {
		return nil, err
	}
	// If no hash repeats then no key does, so a sound entity never has its keys compared in full.
	hashes := spill.NewHashes(space)
	files, err := s.checkFiles(ctx, hashes, twins)
	if err != nil {
		return nil, err
	}
	v.files = files
	if err := v.markCopies(ctx, files); err != nil {
		return nil, err
	}
	if err := v.describeFiles(ctx, files); err != nil {
		return nil, err
	}
	if err := v.checkAccount(ctx, files); err != nil {
		return nil, err
	}
	if err := checkTable(ctx, v, files); err != nil {
		return nil, err
	}
	if err := v.checkAuxiliary(ctx); err != nil {
		return nil, err
	}
	witnesses, err := twins.witnesses(ctx, s, space)
	if err != nil && !v.blocked() { // a damaged file of tombstones has been reported
		return nil, err
	}
	repeated, err := hashes.AnyRepeated(ctx)
	if err == nil && (repeated || witnesses.Len() > 0) {
		err = v.compareKeys(ctx, space, files, witnesses)
	}
	if err != nil {
		return nil, err
	}
	return v, v.checkDestroyed(ctx, space)
}

func (v *Verdict) examples(ctx context.Context, places []scan.Place) ([]scan.Row, error) {
	return scan.Lookup{Source: v.subject.source, Rule: v.subject.State.Rule}.Rows(ctx, places)
}

// checkState checks what needs no data file opened.
func (v *Verdict) checkState(ctx context.Context) error {
	s := v.subject
	v.Problems = append(v.Problems, s.listingProblems()...)
	if p := s.State.Pending; p != nil {
		v.Problems = append(v.Problems, Problem{
			Kind:   UnfinishedCommit,
			Detail: fmt.Sprintf("commit %s is unfinished, so a reader may see a row twice or miss a file", p.Run),
			Remedy: "run the interrupted command again, or " + s.command("verify --repair"),
		})
		return nil // and the manifests may be on either side of it
	}
	if err := s.CheckUnsearched(ctx, s.st); errors.Is(err, entity.ErrUnsearched) {
		v.Problems = append(v.Problems, Problem{Kind: DestroyedRows, Detail: err.Error()})
	} else if err != nil {
		return err
	}
	manifests, err := s.opts.Manifests.Reread(ctx, s.st)
	if err != nil {
		return err
	}
	v.exported = manifests.Data.Has(s.Name)
	s.hasKeys = s.hasKeys || v.exported
	if err := v.checkNotStaged(ctx); err != nil {
		return err
	}
	problems, notes, err := s.newFileProblems(ctx, manifests)
	if err != nil {
		return err
	}
	v.Problems, v.Notes = append(v.Problems, problems...), append(v.Notes, notes...)
	problems, notes = s.manifestProblems(manifests)
	v.Problems, v.Notes = append(v.Problems, problems...), append(v.Notes, notes...)
	if notice := s.State.Source.TransferNotice(); notice != "" {
		v.Notes = append(v.Notes, notice)
	}
	if s.Split && s.State.Rule == nil {
		v.Notes = append(v.Notes, "the entity is split but has no rule, so the side of each row was not checked")
	}
	if s.State.Unproven == "" && (s.StateFault == entity.StateMissing || s.StateFault == entity.StateOld) {
		v.Notes = append(v.Notes, fmt.Sprintf("%s %s; the next run writes it again", s.Layout.State(), s.StateFault))
	} else if s.Unfinished() && s.StateFault == "" && s.State.Table.Owed.Commits == 0 {
		v.Notes = append(v.Notes, "a run is under way or has died; it has changed no data file")
	}
	return nil
}

// checkNotStaged looks for rows that only a Synapse flow's folder may hold. An entity that has
// every file on record needs no request. The problem comes first, since it explains missing files.
func (v *Verdict) checkNotStaged(ctx context.Context) error {
	s := v.subject
	if !v.exported || !s.MayBeEmptied() && len(s.Replaced) == 0 {
		return nil
	}
	err := s.CheckNotStaged(ctx, s.st)
	if !errors.Is(err, cdm.ErrStaged) {
		return err
	}
	v.Problems = slices.Insert(v.Problems, 0, Problem{Kind: StagedCopy, Detail: err.Error()})
	return nil
}

// describeFiles turns what was found in each file into totals, problems and notes.
func (v *Verdict) describeFiles(ctx context.Context, files []fileCheck) error {
	s := v.subject
	var sides [2][]entity.File
	var unrecorded, keyless, withoutPrimary int64
	for i, f := range files {
		listed := s.Files[i]
		if listed.Fingerprint == "" && f.problem == nil {
			unrecorded++
		}
		listed.Rows = f.rows
		sides[listed.Side] = append(sides[listed.Side], listed)
		_, changed := s.changedFrom(listed)
		switch {
		case f.problem == nil:
			keyless += f.keyless
			if !f.hasPrimaryKey {
				withoutPrimary += f.rows
			}
		case changed: // which has been reported
			if f.problem.damaged {
				v.damaged = append(v.damaged, listed.Entry())
			}
		case f.problem.damaged:
			v.addDamaged(listed.Entry(), *f.problem)
		default:
			v.Problems = append(v.Problems, *f.problem)
		}
	}
	v.Live, v.Archive = entity.TotalOf(sides[entity.Live]), entity.TotalOf(sides[entity.Archive])

	if unrecorded > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("the state has no record of %s, so there was nothing to compare with", count(unrecorded, "file")))
	}
	if !s.hasKeys {
		// An offloaded table's own key is checked as its rows arrive.
		if s.State.Source.Table == "" && keyless > 0 {
			v.Notes = append(v.Notes, fmt.Sprintf("no definition declares a key, so %s could not be checked for doubles", count(keyless, "row")))
		}
		keyless, withoutPrimary = 0, 0
	}
	if keyless > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("%s without a systemId could not be checked for doubles", count(keyless, "row")))
	}
	if withoutPrimary > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("the primary key of %s was not checked: the definition declares none, or a file lacks its columns",
			count(withoutPrimary, "row")))
	}
	return v.describeSides(ctx, files)
}

func (v *Verdict) describeSides(ctx context.Context, files []fileCheck) error {
	s := v.subject
	var (
		misplaced [2]int64
		examples  [2][]scan.Place
		// compacted counts the old rows that a compaction took in before any split had seen them.
		compacted int64
	)
	for i, f := range files {
		listed := s.Files[i]
		if f.problem != nil {
			continue
		}
		if s.Loose(listed) && s.State.Pending == nil && !v.exported {
			continue // it waits for the next split, and a note says so
		}
		if s.Loose(listed) && s.State.Pending == nil {
			v.Problems = append(v.Problems, Problem{
				Kind: WrongSide, File: listed.Name, Rows: f.rows, Remedy: s.splitCommand(),
				Detail: listed.Name + " lies in neither data/ nor archive/, so readers of the manifests miss it",
			})
		} else if !v.exported && listed.Side == entity.Live && !listed.Placed && entity.IsNamedByARun(listed.Name) {
			compacted += f.misplaced
		} else if f.misplaced > 0 {
			misplaced[listed.Side] += f.misplaced
			examples[listed.Side] = append(examples[listed.Side], f.firstMisplaced)
		}
	}
	if compacted > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("the next split archives %s that came into data/ after the last one", count(compacted, "row")))
	}
	for side, wording := range [...]struct{ detail, remedy string }{
		entity.Live:    {"the live folder holds %s that the rule archives (%s)", "split"},
		entity.Archive: {"the archive holds %s that the rule keeps live (%s)", "split --unarchive"},
	} {
		if misplaced[side] == 0 {
			continue
		}
		rows, err := v.examples(ctx, examples[side][:min(len(examples[side]), exampleCount)])
		if err != nil {
			return err
		}
		v.Problems = append(v.Problems, Problem{
			Kind: WrongSide, Rows: misplaced[side], Examples: rows, Remedy: s.afterCheck(wording.remedy),
			Detail: fmt.Sprintf(wording.detail, count(misplaced[side], "row"), s.State.Rule),
		})
	}
	return nil
}
