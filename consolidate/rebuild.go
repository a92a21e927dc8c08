package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// rebuild is the part of a merge that replaces the stored rows of some companies.
// After a restore of the source, their timestamps and tombstones say nothing
// about the rows that it sends now, so the two are never compared.
type rebuild struct {
	opts   Options
	memory memory
	in     *incoming
	// companies is by [rule.CompanyKey].
	companies map[string]*rebuiltCompany
	// byNumber holds the same by the deltas' numbers, and nil for other companies.
	byNumber []*rebuiltCompany
	// tags holds every spelling of them, as tombstones know it, and sent those that
	// have rows in a delta from after the reset.
	tags, sent map[uint64]bool
	// keepBefore is the age under which a stored row stays.
	keepBefore int64
	// compressed holds the rows that go although they are older.
	compressed compression
	// unmatchedRows counts the stored rows that go although their company is unknown.
	unmatchedRows int64
	// newestStored holds the highest stored timestamp of each company.
	newestStored map[string]int64
	// recentPurges holds the numbers of the runs that have lately kept rows which a compression may have deleted.
	recentPurges map[int64]bool
	// lacking holds the old rows that the reset does not send again.
	lacking lackingRows
	// names is what the rows show of renames. renamed holds, by tag, the names that a rebuild of all companies puts right.
	names   *nameChanges
	renamed map[uint64]company
	// undeletes says that a row has come again which the source had deleted.
	undeletes bool

	rest history // memory for resolveKey
}

type rebuiltCompany struct {
	name string
	// dropped says that it has no rows to load. Only the rows that spell it as name go.
	dropped bool
	// sentAsNew counts the rows in the deltas under its new name, if the rebuild has found that itself.
	sentAsNew              int64
	loaded, setAside, kept int64
	// doubles counts the stored rows that only repeat another under a second systemId.
	doubles int64
}

// replaces returns the entry of a company whose stored rows go, or nil.
func (r *rebuild) replaces(c company) *rebuiltCompany {
	if entry := r.companies[c.key]; entry != nil && (!entry.dropped || entry.name == c.name) {
		return entry
	}
	return nil
}

// rebuilds reports whether r, which may be nil, replaces the rows of a company.
func (r *rebuild) rebuilds(c company) bool { return r != nil && r.replaces(c) != nil }

// drops reports whether r, which may be nil, sets a company aside without loading it again.
func (r *rebuild) drops() bool {
	return r != nil && slices.ContainsFunc(slices.Collect(maps.Values(r.companies)), func(c *rebuiltCompany) bool { return c.dropped })
}

// planRebuild decides which companies are replaced, and marks their stored rows.
// It returns nil if the deltas show no reset that has not been followed already.
func planRebuild(ctx context.Context, e *storedEntity, in *incoming, listed []lake.Entry, m memory, compressed compression, opts Options, now time.Time, hints *readHints, result *Result) (*rebuild, error) {
	for name := range in.vanished {
		return nil, fmt.Errorf("%s vanished during the rebuild; run it again when the export has finished", name)
	}
	// $Company has come or gone, and the rows that the window keeps need the company that they are of.
	needsCompany := len(e.unmatched) > 0 && e.window.isOn() && hints.soleCompany == nil
	if opts.Company != "" && (e.Table.Company == "" || len(e.unmatched) > 0 && !needsCompany) {
		return nil, lake.Invalidf("not every row of %s has a %s, so it can only be rebuilt whole", e.Snapshot.Name, rule.CompanyColumn)
	}
	if hints.soleCompany != nil && e.Table.Company == "" && !hints.ignoreStored {
		if err := checkOneFormerCompany(ctx, e); err != nil {
			return nil, err
		}
	}
	r := &rebuild{opts: opts, memory: m, in: in, compressed: compressed, companies: map[string]*rebuiltCompany{}, tags: map[uint64]bool{}, sent: map[uint64]bool{}, keepBefore: e.window.purgeBefore(now)}
	stored, err := surveyCompanies(ctx, e, r.keepBefore)
	if err != nil {
		return nil, err
	}
	r.newestStored = map[string]int64{}
	for key, share := range stored.totals() {
		r.newestStored[key] = share.newest
	}
	names, err := r.surveyNames(ctx, e, stored)
	if err != nil {
		return nil, err
	}
	if err := r.settleNames(ctx, e, names, stored.totals()); err != nil {
		return nil, err
	}
	evidence := resetEvidence{memory: m, stored: stored.totals(), survey: stored, opts: opts, listed: listed, keyChanged: len(e.unmatched) > 0 || hints.soleCompany != nil}
	evidence.sentAgain = func(key string) (sentAgain, error) { return countSentAgain(ctx, e, in, stored, key, r.keepBefore) }
	evidence.oldestUnpurged = func(among rowSet) (int64, error) { return r.oldestUnpurged(ctx, e, among) }
	evidence.rekeyed = func(key string, low, high int64) (int64, error) { return countRekeyed(ctx, e, in, key, low, high) }
	evidence.lastChange = func(d lake.Entry) (time.Time, error) { return lastChange(ctx, e.Store, e.Table, d) }
	evidence.hasCompanies, evidence.isRenamed, evidence.renames = e.Table.Company != "", r.isRenamed, sortedRenames(r.names.renames)
	evidence.hasPrimaryKey = len(e.primaryKey()) > 0
	chosen, err := evidence.choose(in, hints.renames)
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		if err := evidence.checkNoneDoubled(); err != nil {
			return nil, err
		}
		result.note("the rebuild has been done already, and no delta shows a newer reset, so it was not repeated; " +
			"if the table has been reset again, say when with --since TIME, or for which company with --company")
		return nil, nil
	}
	if needsCompany && len(chosen) > 1 {
		return nil, askf("the stored rows have no %s and the deltas hold several companies, so it is unknown whose the rows are that the delete window keeps; "+
			"if all are of one company, name it with --company; otherwise add --delete-window off, which sets them aside too, and set the window again afterwards", rule.CompanyColumn)
	}
	if needsCompany {
		for _, c := range chosen {
			hints.soleCompany = &c.name
		}
		return nil, errReadAgain
	}
	for _, found := range hints.renames {
		chosen[found.old.key] = rebuiltCompany{name: found.old.name, dropped: true, sentAsNew: in.byCompany()[found.now.key].rows}
		for _, d := range in.deltas {
			_, holds := d.byCompany(in.companies)[found.old.key]
			d.early = d.early || holds
		}
	}
	r.dropUnsent(chosen)
	for key, c := range chosen {
		r.companies[key] = &c
	}
	if err := r.followPlainRenames(names, hints); err != nil {
		return nil, err
	}
	successions, err := r.checkSuccessions(ctx, e, chosen, listed)
	if err != nil {
		return nil, err
	}
	for key, c := range chosen {
		if c.dropped && !stored.hasOtherSpelling(key, c.name) {
			if err := r.passOnCutoff(e, stored.totals(), hints.refusals, c.name); err != nil {
				return nil, err
			}
		}
	}
	r.byNumber = make([]*rebuiltCompany, len(in.companies.list))
	for number, c := range in.companies.list {
		r.byNumber[number] = r.replaces(c)
		r.tags[c.tag] = r.replaces(c) != nil
		r.sent[c.tag] = slices.ContainsFunc(in.deltas, func(d *delta) bool { return !d.early && d.share(uint16(number)).rows > 0 })
	}
	r.recentPurges = map[int64]bool{}
	for key, c := range m.Companies {
		for _, p := range c.Recent.Purges {
			r.recentPurges[p.Run] = r.recentPurges[p.Run] || !compressed.follows(key, p)
		}
	}
	evidence.recordRebuild(in, chosen, e.Snapshot.State.Epoch, now)
	r.recordSuccessions(successions)
	r.recordNames(hints.renames, e.Snapshot.State.Epoch)
	for _, found := range hints.renames {
		record := m.Companies[found.old.key]
		record.NewName = found.now.key
		m.Companies[found.old.key] = record
	}
	if err := r.checkKeepsIDs(ctx, e); err != nil {
		return nil, err
	}
	if err := r.markStored(ctx, e, stored); err != nil {
		return nil, err
	}

	staying := func(f *rewrite.File) bool { return f.Tally().Staying() > 0 }
	leftOver := func(c rewrite.Column) bool { return c.Stored && c.Format == "" }
	if !slices.ContainsFunc(e.stored, staying) && slices.ContainsFunc(e.Table.Columns, leftOver) {
		hints.ignoreStored = true
		return nil, errReadAgain
	}
	r.noteUnsent(e, stored.totals(), result)
	return r, nil
}

// noteUnsent names the stored companies that a rebuild of all leaves as they are, since the reset
// has sent none of their rows. Only the user knows whether the source still has them.
func (r *rebuild) noteUnsent(e *storedEntity, stored map[string]storedShare, result *Result) {
	if r.opts.Company != "" {
		return
	}
	sent := r.in.sentCompanies()
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if c := stored[key]; key != "" && !sent[key] && !r.memory.Companies[key].Dropped {
			result.note("the reset has sent no row of company %q, so the rebuild leaves its %d rows as they are; "+
				"if Business Central was restored or migrated, reset the table for that company too, let the export finish, and run consolidate --entity %[3]s --rebuild --company %[4]s; "+
				"only if it no longer has the company, as when that was created after the backup, drop it with consolidate --entity %[3]s --rebuild --company %[4]s --allow-shrink",
				c.name, c.rows, e.Snapshot.Name, shellWord(c.name))
		}
	}
}

// checkOneFormerCompany refuses to keep the rows of several companies once the export has lost
// $Company, since one company's row would be taken for another's.
func checkOneFormerCompany(ctx context.Context, e *storedEntity) error {
	former, err := formerCompanies(ctx, e, e.stored)
	if err != nil || len(former) <= 1 {
		return err
	}
	return askf("the export no longer has %s and the stored rows are of several companies, so those that the delete window keeps cannot be matched with the deltas'; "+
		"export that column again, reset the table and rebuild; otherwise add --delete-window off, which sets them aside too, and set the window again afterwards", rule.CompanyColumn)
}

// voids returns the test for the tombstones that the rebuild puts out of use, or
// nil if r is. After a restore, deleted rows exist again with their old timestamps.
func (r *rebuild) voids() tombstoneTest {
	if r == nil {
		return nil
	}
	return func(t keyindex.Tombstone) bool { return r.tags[t.Company] }
}

// markStored sets aside the companies' stored rows, but for those that are older
// than the delete window.
func (r *rebuild) markStored(ctx context.Context, e *storedEntity, survey companySurvey) error {
	for _, f := range e.unmatched {
		f.SetAll(rewrite.AsRebuilt)
		r.unmatchedRows += f.Rows
	}
	var mixed []*rewrite.File
	for f, shares := range survey {
		var going int64
		for _, share := range shares {
			if c := r.replaces(share.company); c != nil {
				r.tags[share.tag] = true
				c.setAside, c.kept, going = c.setAside+share.rows-share.old, c.kept+share.old, going+share.rows-share.old
			}
		}
		if going == f.Rows {
			f.SetAll(rewrite.AsRebuilt)
		} else if going > 0 {
			mixed = append(mixed, f)
		}
	}
	err := rewrite.Each(ctx, mixed, func(ctx context.Context, f *rewrite.File) error {
		return scanCompanies(ctx, e, f, func(row uint32, c *company, _, age int64) {
			if r.replaces(*c) != nil && age >= r.keepBefore {
				f.SetAction(row, rewrite.AsRebuilt)
			}
		})
	})
	if err != nil || !e.window.isOn() {
		return err
	}
	files := newSources(e.stored, r.in.files)
	if err := r.markTwins(ctx, e, files, survey); err != nil {
		return err
	}
	return r.settleLacking(ctx, e, files)
}

// takes reports whether a delta holds the key, for one of the companies.
func (r *rebuild) takes(h history) bool { return r.companyOf(h) != nil }

func (r *rebuild) companyOf(h history) *rebuiltCompany {
	for i := range h {
		if v := &h[i].Value; v.cameInDelta() {
			return r.byNumber[v.company]
		}
	}
	return nil
}

// resolveKey sets aside the rows from before the reset, and resolves the rest as
// usual. A row that is older than the delete window stays if the source has not
// sent it again.
func (r *rebuild) resolveKey(res *resolver, h history) error {
	company := r.companyOf(h)
	isEarly := func(v *version) bool { return !v.cameInDelta() || r.in.byNumber[v.delta].early }
	resent, err := r.checkOrder(h, isEarly)
	if err != nil {
		return err
	}
	r.undeletes = r.undeletes || isUndeleted(h)
	rest := r.rest[:0]
	for _, item := range h {
		switch v := &item.Value; {
		case !isEarly(v):
			rest = append(rest, item)
		case v.origin == fromTombstone && v.age == keyindex.SparesAll && r.readsPurgeAgain(h, v):
			rest = append(rest, item)
			if err := res.bury(item, keyindex.SparesAll); err != nil { // the stored one becomes void
				return err
			}
		case v.origin == fromTombstone && v.age == keyindex.SparesAll && resent:
			v.timestamp = keyindex.Void
			if err := res.bury(item, keyindex.SparesNone); err != nil { // see version.undoesPurge
				return err
			}
		case !v.isRow():
		case !resent && v.age < r.keepBefore && res.files.at(v.at).Action(v.at.row).Stays():
			rest = append(rest, item)
		case v.origin == fromLake:
			res.leave(v, rewrite.AsRebuilt, entity.Rebuilt)
			company.setAside, company.kept = company.setAside+1, company.kept-1
		default:
			res.files.set(v.at, rewrite.AsRebuilt)
		}
	}
	r.rest = rest
	winner, err := res.resolveKey(rest)
	if resent && winner != nil {
		company.loaded++
		res.arrive(winner, entity.Rebuilt)
	}
	return err
}

// readsPurgeAgain reports whether a delta from after the reset holds the purge that a
// tombstone records.
func (r *rebuild) readsPurgeAgain(h history, tombstone *version) bool {
	return slices.ContainsFunc(h, func(item spill.Item[version]) bool {
		v := &item.Value
		return v.origin == fromDeletion && v.timestamp == tombstone.timestamp && !v.isNew && !r.in.byNumber[v.delta].early
	})
}

// checkOrder reports whether a delta from after the reset has a row of the key. It
// refuses deltas in which the key goes back in time: a reset lies between them.
func (r *rebuild) checkOrder(h history, isEarly func(*version) bool) (resent bool, err error) {
	var first *version // of the newer versions, the one that was exported first
	for i := range h {
		v := &h[i].Value
		if isEarly(v) {
			continue
		}
		resent = resent || v.isRow()
		// Versions with one timestamp come latest delta first.
		repeats := first != nil && v.timestamp == first.timestamp && v.delta != first.delta && v.isRow() && first.isRow()
		switch {
		case repeats && r.opts.Since.IsZero():
			return false, mixedError(r.in.byNumber[v.delta].Entry, r.in.byNumber[first.delta].Entry)
		case first != nil && v.isRow() && v.timestamp < first.timestamp && r.in.byNumber[v.delta].Modified.After(r.in.byNumber[first.delta].Modified):
			return false, mixedError(r.in.byNumber[first.delta].Entry, r.in.byNumber[v.delta].Entry)
		case first == nil || v.delta < first.delta:
			first = v
		}
	}
	return resent, nil
}

// conclude refuses a rebuild that would shrink a company by more than half, and
// otherwise completes the result.
func (r *rebuild) conclude(ctx context.Context, e *storedEntity, files sources, decided *decisions, result *Result) error {
	whole := rebuiltCompany{setAside: r.unmatchedRows}
	for _, key := range slices.Sorted(maps.Keys(r.companies)) {
		c := r.companies[key]
		if err := r.checkSize(*c); err != nil {
			return err
		}
		result.Rebuilt = append(result.Rebuilt, cmp.Or(c.name, e.Snapshot.Name))
		if !c.dropped {
			result.Unreplaced += max(c.setAside-c.doubles-c.loaded, 0)
		}
		whole.loaded, whole.setAside = whole.loaded+c.loaded, whole.setAside+c.setAside
		whole.kept, whole.doubles = whole.kept+c.kept, whole.doubles+c.doubles
	}
	if err := r.checkSize(whole); err != nil {
		return err
	}
	result.KeptOld = whole.kept
	// The other lacking rows have the tombstone of their purge.
	for _, rows := range []rowSet{r.lacking.unexplained, r.lacking.justPurged} {
		if err := recordLeftovers(ctx, e, files, rows, decided); err != nil {
			return err
		}
	}
	if err := setAsideOnce(ctx, e, files); err != nil {
		return err
	}
	return e.keepValues(ctx, files.all, result)
}

// setAsideOnce drops the rows of deltas from before the reset that only repeat another
// row which is set aside.
func setAsideOnce(ctx context.Context, e *storedEntity, files sources) error {
	holders := rewrite.Where(files.all, func(f *rewrite.File) bool {
		return f.Tally()[rewrite.AsRebuilt] > 0 && !slices.Contains(e.unmatched, f)
	})
	if !slices.ContainsFunc(holders, func(f *rewrite.File) bool { return f.Incoming }) {
		return nil
	}
	all := spill.NewSorter[version](e.Space)
	defer all.Free()
	err := rewrite.Each(ctx, holders, func(ctx context.Context, f *rewrite.File) error {
		read := versionReader{origin: fromLake, wanted: func(row uint32, _ uint64) bool { return f.Action(row) == rewrite.AsRebuilt }}
		if f.Incoming {
			read.origin = fromDelta
		}
		return read.add(ctx, e, files, f, all)
	})
	if err != nil {
		return err
	}
	return eachKey(ctx, all, func(h history) error {
		// Of the rows with one timestamp, those of deltas come first.
		for i, next := range h[1:] {
			if v := h[i].Value; v.origin == fromDelta && v.timestamp == next.Value.timestamp {
				files.set(v.at, rewrite.Drop)
			}
		}
		return nil
	})
}

func (r *rebuild) checkSize(c rebuiltCompany) error {
	if r.opts.AllowShrink || 2*(c.loaded+c.sentAsNew) >= c.setAside-c.doubles {
		return nil
	}
	return fmt.Errorf("the rebuild would set %d rows%s aside and load only %d, so the export may be unfinished, or not follow a reset; "+
		"let it finish, or name the one company that was reset with --company; if the source really has so few rows, add --allow-shrink",
		c.setAside, ofCompany(c.name), c.loaded+c.sentAsNew)
}

// ofCompany names a company in a message, unless the entity has none.
func ofCompany(name string) string {
	if name == "" {
		return ""
	}
	return fmt.Sprintf(" of company %q", name)
}
