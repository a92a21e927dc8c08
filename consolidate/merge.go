package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
)

const rebuildAdvice = entity.ResetSteps + ", and run consolidate --rebuild"

// merged is the outcome of a merge.
type merged struct {
	Result
	memory memory
	// deltas leaves out those that vanished.
	deltas []lake.Entry
}

// readHints says how to read the deltas and the stored files. An attempt adds what it
// has found out too late.
type readHints struct {
	// dateColumn is [Options.DateColumn].
	dateColumn string
	// widen names the columns whose stored type was too small for a value.
	widen map[string]bool
	// asText names the columns that had another type before the reset.
	asText map[string]bool
	// ignoreStored says that no stored row stays, so its columns do not matter.
	ignoreStored bool
	// soleCompany, if set, says that $Company has come or gone, and that rows
	// without it are of this company.
	soleCompany *string
	// postponed names the deltas that a rebuild leaves unread, and refusals says why.
	postponed []string
	refusals  []*companyError
	// renames holds the companies whose old names a rebuild drops.
	renames []rename
}

// errReadAgain asks for another attempt, with hints that have grown.
var errReadAgain = errors.New("the deltas must be read again")

// mergeUntilRead merges the deltas, and starts again when it learns that they
// must be read otherwise. Nothing has been staged by then.
func mergeUntilRead(ctx context.Context, t target, deltas []lake.Entry, m memory, opts Options, now time.Time) (out merged, err error) {
	hints := &readHints{widen: map[string]bool{}, asText: map[string]bool{}, dateColumn: opts.DateColumn}
	for err = errReadAgain; errors.Is(err, errReadAgain); {
		fresh := m
		fresh.Deltas, fresh.Companies = maps.Clone(m.Deltas), maps.Clone(m.Companies)
		err = rewrite.Do(t.st, t.snapshot, t.run, opts.sizes.spill, func(j *rewrite.Job) (err error) {
			out, err = mergeDeltas(ctx, t.st, j, deltas, fresh, opts, now, hints)
			return err
		})
	}
	return out, err
}

// mergeDeltas takes the steps that the package's comment lists.
func mergeDeltas(ctx context.Context, st lake.Store, j *rewrite.Job, deltas []lake.Entry, m memory, opts Options, now time.Time, hints *readHints) (merged, error) {
	// Step 1: parse the deltas.
	deltas = slices.DeleteFunc(slices.Clone(deltas), func(d lake.Entry) bool { return slices.Contains(hints.postponed, d.Name) })
	e, err := openEntity(ctx, j, m, opts.Rebuild, hints)
	if err != nil {
		return merged{}, err
	}
	e.lookalikes, e.missing = opts.Lookalikes, opts.Missing
	e.retention, e.allowsDestroyed = opts.RetentionOf(j.Snapshot), opts.AllowDestroyed
	if opts.onlySetsAside {
		e.onlySetsAside, e.rule = true, nil
	}
	in, err := readDeltas(ctx, e, m.toRead(deltas, opts), m, opts, hints)
	if err != nil {
		return merged{}, err
	}
	if err := e.checkRuleColumns(in.headers); err != nil {
		return merged{}, err
	}
	if err := checkErasedKeepCaptions(e); err != nil {
		return merged{}, err
	}
	out := merged{memory: m, deltas: slices.DeleteFunc(slices.Clone(deltas), func(d lake.Entry) bool { return in.vanished[d.Name] })}
	out.Deltas, out.DeltaRows, out.Rounded = int64(len(in.deltas)), in.rows, in.rounded
	for _, refusal := range hints.refusals {
		out.note("the new deltas%s were left for the next run, since %s", ofCompany(refusal.company), refusal)
	}

	if foreign := j.Snapshot.ForeignFiles(); len(foreign) > 0 && !opts.Rebuild {
		out.note("another program has written files (%d), such as %s; %s", len(foreign), foreign[0].Name, entity.UsedUpDeltasAdvice(j.Snapshot.Name))
	}

	if err := recallStoredSummaries(ctx, e, in, &out.memory); err != nil {
		return merged{}, err
	}
	compressed, err := findCompression(ctx, e, in, m, opts)
	if err != nil {
		return merged{}, err
	}

	// Step 2: in a rebuild, choose the rows that are replaced.
	var reset *rebuild
	if opts.Rebuild {
		if err := e.noteMisfits(ctx, in.files); err != nil { // deltas from before the reset have the old types
			return merged{}, err
		}
		if reset, err = planRebuild(ctx, e, in, deltas, m, compressed, opts, now, hints, &out.Result); err != nil {
			return merged{}, err
		}
	} else {
		m.learn(in)
	}
	if reset == nil {
		if err := e.checkStored(ctx); err != nil {
			return merged{}, err
		}
	}

	if err := markOutdated(ctx, e, &out.Result); err != nil {
		return merged{}, err
	}

	if err := undoRecentPurges(ctx, e, in, m, compressed); err != nil {
		return merged{}, err
	}

	// Steps 3 and 4: find the stored versions of each key, and pick its winner.
	files := newSources(e.stored, in.files)
	knownCompanies := e.Index.CountCompanies()
	if err := locate(ctx, e, files, in.versions, voidTombstonesFor(e.putBack)); err != nil {
		return merged{}, err
	}
	adoptsCompany := e.Index.CountCompanies() > max(knownCompanies, 1)
	in.indexCompanies(e, m)
	names := nameCheck{entity: e, files: files, in: in, memory: m}
	decided, err := resolve(ctx, e, files, in, m, reset, compressed)
	if err != nil {
		return merged{}, names.before(ctx, reset, err)
	}
	out.DeltaRows += decided.counts.purgesUndone
	m.learnFromKeys(in)
	out.Older = in.olderRows()
	if reset != nil {
		err = reset.conclude(ctx, e, files, decided, &out.Result)
	} else if err = checkWentBack(in); err != nil && e.Table.Company != "" {
		// A company that takes the name of its own copy has the older rows.
		err = cmp.Or(names.refuseRenames(ctx, false, nil, nil), err)
	}
	if err != nil {
		return merged{}, err
	}
	if err := checkNoneCopiedBack(ctx, e, in, m, decided.stray, opts); err != nil {
		return merged{}, names.before(ctx, reset, err)
	}

	if err := checkAllSearched(ctx, e, files, in, decided, reset); err != nil {
		return merged{}, names.before(ctx, reset, err)
	}

	// Step 5: settle what exactly each winner holds, and whether it changes anything.
	if err := keepDestroyed(ctx, e, files, decided); err != nil {
		return merged{}, names.before(ctx, reset, err)
	}
	if err := markKeylessDoubles(ctx, e, decided); err != nil {
		return merged{}, err
	}
	gaps, err := findResetGaps(ctx, e, files, in, m)
	if err != nil {
		return merged{}, err
	}
	if err := spareResent(ctx, j, files, decided); err != nil {
		return merged{}, err
	}
	if err := in.produceNeeded(ctx); err != nil {
		return merged{}, err
	}
	if reset == nil {
		if err := checkFewNewIDs(ctx, e, files, decided.counts.inserted, opts); err != nil {
			return merged{}, err
		}
	}
	if err := markLeftovers(ctx, e, files, m, decided, &out.Result); err != nil {
		return merged{}, reset.postpone(names.before(ctx, reset, names.beforeUnknownName(ctx, reset, hints, err)), hints)
	}
	if err := checkAdoptedKeysStayed(ctx, e, files, adoptsCompany, reset, hints); err != nil {
		return merged{}, names.before(ctx, reset, err)
	}
	if err := checkKeysStayed(ctx, names, decided, reset, hints, &out.Result); err != nil {
		return merged{}, reset.postpone(err, hints)
	}
	if !opts.AllowLate {
		if err := checkTimestampsRise(ctx, e, files, in, decided, reset); err != nil {
			return merged{}, reset.postpone(names.before(ctx, reset, err), hints)
		}
	}
	if err := checkNotCompressed(ctx, e, files, in, m, decided, reset, compressed, opts); err != nil {
		return merged{}, err
	}
	if err := gaps.check(ctx, e, files, in, decided, opts.Backdated); err != nil {
		return merged{}, reset.postpone(names.before(ctx, reset, err), hints)
	}
	if err := checkWindowColumn(ctx, e, files, in, m, compressed); err != nil {
		return merged{}, err
	}
	if err := fillLacking(ctx, j, files, decided); err != nil {
		return merged{}, err
	}
	if err := out.warnOfCaptions(ctx, e); err != nil {
		return merged{}, err
	}
	if err := rememberDistinct(ctx, e, files, reset, &out.Result); err != nil {
		return merged{}, err
	}

	// Step 6: stage the files. Plan.Apply commits them.
	written, err := write(ctx, st, e, files, decided, entity.Inserted, reset.voids())
	if err != nil {
		return merged{}, err
	}
	out.add(decided.counts, written)
	out.KeptFor = m.companiesLeftOut(out.deltas, opts, in.companies.list)
	out.describeColumns(j, e.stored)
	if len(compressed.from) > 0 && e.Run != nil {
		e.Run.Count(dateCompressions, int64(len(compressed.from)))
	}
	if rows := decided.counts.allowedLookalikes; rows > 0 {
		out.note("--allow-destroyed lets in %d rows that resemble rows that expired or were erased; %s", rows, e.repeatAdvice())
	}
	if reset != nil {
		out.LateChanges = decided.counts.archivedChanged // loading the archive again changes no closed year
	}
	return out, adviseOnRemoved(ctx, e, files, opts.SkippedWindow, now, &out.Result)
}

// toRead returns the deltas that a run reads. A rebuild reads again all that
// follow the reset, and those before it whose rows were never applied.
func (m memory) toRead(deltas []lake.Entry, opts Options) []lake.Entry {
	if !opts.Rebuild {
		return m.unread(deltas)
	}
	return slices.DeleteFunc(slices.Clone(deltas), func(e lake.Entry) bool {
		record, _ := m.of(e)
		wasRead := record.Version == e.Version || record.Version != lake.Absent && record.Size == e.Size
		return e.Modified.Before(opts.Since) && wasRead && !record.has(older)
	})
}

// adviseOnRemoved says where the rows that were set aside are, and warns if they
// look like a purge, or the skipped window was meant for rows of their age.
func adviseOnRemoved(ctx context.Context, e *storedEntity, files sources, skipped Window, now time.Time, r *Result) error {
	const manyRows = 10
	if r.SetAside == 0 || e.window.isOn() && !skipped.isOn() {
		return nil
	}
	holders, undo := files.all, "restore --removed would bring them back"
	if e.Run != nil {
		holders, undo = e.Removed(), fmt.Sprintf("restore --entity %s --removed %s brings them back", e.Snapshot.Name, e.Run.ID)
	}
	if skipped.isOn() {
		old, err := e.ages.countOld(ctx, e.Job, holders, skipped.purgeBefore(now))
		if old > 0 {
			r.note("the delete_window at the top of the config did not apply to %s, which has no date_column, so %d of its deleted rows "+
				"went despite their age; for a ledger, set date_column or its own delete_window, after which %s; "+
				"for master data, set its delete_window: off", e.Snapshot.Name, old, undo)
		}
		return err
	}
	if r.SetAside < manyRows {
		return nil
	}
	old, err := e.ages.countOld(ctx, e.Job, holders, now.AddDate(-1, 0, 0).Unix())
	if old >= manyRows {
		r.note("%d of the deleted rows are archived or over a year old; if Business Central purged them and the lake is to keep them, %s, "+
			"and a delete window, such as --delete-window 2y, keeps them the next time", old, undo)
	}
	return err
}
