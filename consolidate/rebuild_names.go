package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// After a reset of all companies, the deltas since hold each under its present name and under no other.
// A rebuild with --since thus needs no history of the names: it replaces every name that has gained or
// lost rows, and drops those that the reset has not sent.

// surveyNames searches a rebuild's rows for changes of name, before any is set aside.
func (r *rebuild) surveyNames(ctx context.Context, e *storedEntity, stored companySurvey) (*nameCheck, error) {
	in, check := r.in, &nameCheck{entity: e, in: r.in, memory: r.memory, found: &nameChanges{}}
	storedNames := map[uint64]bool{}
	for _, shares := range stored {
		for _, share := range shares {
			storedNames[share.tag] = true
		}
	}
	in.noteNewCompanies(e, r.memory, func(c company) bool { return storedNames[c.tag] })
	names := maps.Clone(storedNames)
	for _, c := range in.companies.list {
		names[c.tag] = true
	}
	if e.Table.Company == "" || len(in.deltas) == 0 || len(names) < 2 {
		return check, nil
	}
	check.files = newSources(e.stored, in.files)
	if r.opts.Company == "" && !e.window.isOn() && len(names) == len(storedNames) && in.beginsAsStored(stored.totals()) {
		check.files = newSources(nil, in.files)
	}
	search := nameSearch{nameCheck: *check, early: rowSet{}, settled: rowSet{}, keepBefore: r.keepBefore}
	skipped := uint32(len(e.stored) + len(in.files) - len(search.files.all))
	err := eachKey(ctx, in.versions, func(h history) error {
		isDeleted := false
		for i := range h {
			v := &h[i].Value
			if !v.isRow() {
				isDeleted = true
				continue
			}
			at := place{v.at.source - skipped, v.at.row}
			if in.byNumber[v.delta].early {
				search.early.add(at, search.files.at(at).Rows)
			}
			if isDeleted || !v.isNew || i > 0 {
				search.settled.add(at, search.files.at(at).Rows)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	check.found, err = search.find(ctx)
	return check, err
}

// beginsAsStored reports whether the deltas of each stored company begin with its oldest row, so that none has changed its name.
func (in *incoming) beginsAsStored(stored map[string]storedShare) bool {
	sent := in.byCompany()
	for key, share := range stored {
		if sent[key].low != share.oldest {
			return false
		}
	}
	return !slices.ContainsFunc(in.deltas, func(d *delta) bool { return d.early })
}

// sentCompanies returns the keys of the companies that have rows in a delta from after the reset.
func (in *incoming) sentCompanies() map[string]bool {
	sent := map[string]bool{}
	for _, d := range in.deltas {
		for key, share := range d.byCompany(in.companies) {
			sent[key] = sent[key] || share.rows > 0 && !d.early
		}
	}
	return sent
}

// settleNames finds the names that a rebuild of all companies puts right. Any other
// rebuild is refused unless the renames are plain.
func (r *rebuild) settleNames(ctx context.Context, e *storedEntity, check *nameCheck, stored map[string]storedShare) error {
	found, sent := check.found, r.in.sentCompanies()
	r.names = found
	maps.DeleteFunc(found.sentAs, func(pair rename, _ int64) bool {
		isSame, isNamed := e.lookalikes[pair.now.key]
		_, isRename := found.renames[pair]
		// dropFormerNames deals with a company that is stored under both names.
		isStoredTwice := !isRename && found.storedSentAs[pair] > 0 && !e.exported[pair.old.key].dropped && stored[pair.now.key].rows > 0
		return r.opts.Company != "" || !sent[pair.old.key] && (isNamed && !isSame || isStoredTwice)
	})
	renamedSince := slices.ContainsFunc(slices.Collect(maps.Values(found.renames)), func(n repeatedRows) bool { return n.sinceReset > 0 })
	if r.opts.Company != "" || r.opts.Since.IsZero() || renamedSince {
		return check.refuseUnlessPlain(ctx)
	}
	pairs := slices.Concat(sortedRenames(found.renames), sortedRenames(found.sentAs))
	if len(found.sentAs) == 0 && !slices.ContainsFunc(pairs, func(p rename) bool { return sent[p.old.key] || sent[p.now.key] }) {
		return check.refuseUnlessPlain(ctx)
	}
	r.renamed = map[uint64]company{}
	for _, pair := range pairs {
		r.renamed[pair.old.tag], r.renamed[pair.now.tag] = pair.old, pair.now
		if rows, isRename := found.renames[pair]; isRename && rows.resent == 0 && !r.opts.AllowShrink {
			return r.askAboutUnsent(e, pair.now, rows.rows)
		}
	}
	for _, pair := range pairs {
		for _, c := range []company{pair.old, pair.now} {
			if had, resent := found.young[c.tag], found.youngResent[c.tag]; 2*resent < had && !r.opts.AllowShrink {
				return r.askAboutUnsent(e, c, had-resent)
			}
		}
	}
	return nil
}

func (r *rebuild) askAboutUnsent(e *storedEntity, c company, rows int64) error {
	return askf("companies have been renamed, and the reset has not sent %d rows of %q under any name; if its export is still running, let it finish; "+
		"if it left a company out, %s; if the source no longer has those rows, add --allow-shrink", rows, c.name, e.resetAllAdvice(r.in.end()))
}

// followPlainRenames is [nameCheck.followOrRefuse] for the renames whose old name the rebuild has not settled.
func (r *rebuild) followPlainRenames(check *nameCheck, hints *readHints) error {
	open := maps.Clone(r.names.renames)
	maps.DeleteFunc(open, func(pair rename, _ repeatedRows) bool {
		old := r.replaces(pair.old)
		return old != nil && (old.dropped || r.isRenamed(pair.old.key) || pair.old.key == pair.now.key && open[pair].sinceReset == 0)
	})
	return r.postpone(check.followOrRefuse(open, false, r, hints), hints)
}

// isRenamed reports whether the rebuild puts right any spelling of a company's name.
func (r *rebuild) isRenamed(key string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.renamed)), func(c company) bool { return c.key == key })
}

// dropUnsent adds to chosen the renamed companies that the reset has not sent.
func (r *rebuild) dropUnsent(chosen map[string]rebuiltCompany) {
	sent := r.in.sentCompanies()
	for _, c := range slices.SortedFunc(maps.Values(r.renamed), func(a, b company) int { return cmp.Compare(a.name, b.name) }) {
		entry, isChosen := chosen[c.key]
		if !isChosen && sent[c.key] {
			continue
		}
		if !isChosen {
			entry = rebuiltCompany{name: c.name, dropped: true}
		}
		entry.sentAsNew += r.names.youngResent[c.tag]
		chosen[c.key] = entry
	}
}

// markSentElsewhere sets aside the old rows that the reset sends under another name, in any version, since a
// backup brings back earlier ones. Of a purged row that has had several names, it leaves one.
func (r *rebuild) markSentElsewhere(ctx context.Context, e *storedEntity, files sources, setAside func(twin)) error {
	if len(r.names.sentAs)+len(r.renamed) == 0 {
		return nil
	}
	became := func(old, now twin) bool {
		return r.names.sentAs[rename{files.companyOf(old), files.companyOf(now)}] > 0
	}
	// supersedes compares two rows from before the reset.
	supersedes := func(a, b twin) bool {
		_, isRename := r.names.renames[rename{files.companyOf(b), files.companyOf(a)}]
		switch {
		case a.timestamp != b.timestamp:
			return a.timestamp > b.timestamp && isRename
		case r.renamed[a.company].name == "" || r.renamed[b.company].name == "":
			return false
		case r.sent[a.company] != r.sent[b.company] && (became(a, b) || became(b, a)):
			return r.sent[a.company]
		}
		return inOrderOfArrival(a, b) > 0
	}
	stays := func(t twin) bool { return files.at(t.at).Action(t.at.row) != rewrite.AsRebuilt }
	_, err := eachAlike(ctx, e, files, r.tags, likeness{}, func(group []twin, _ likeness) bool {
		for _, old := range group {
			replaces := func(other twin) bool {
				if other.company == old.company || !stays(other) {
					return false
				}
				if other.kept {
					return supersedes(other, old)
				}
				return r.sent[other.company] && became(old, other)
			}
			if old.kept && slices.ContainsFunc(group, replaces) {
				setAside(old)
			}
		}
		return false
	})
	return err
}

// recordNames notes what has become of each name, once the rebuild itself has been recorded.
func (r *rebuild) recordNames(followed []rename, run int64) {
	m, found := r.memory, r.names
	for _, pair := range slices.Concat(followed, sortedRenames(found.renames), sortedRenames(found.sentAs)) {
		if r.rebuilds(pair.old) {
			m.Companies[pair.old.key] = m.Companies[pair.old.key].withNewName(pair.now.key, run)
		}
	}
	newNames := map[string][]rename{}
	for _, pair := range sortedRenames(found.sentAs) {
		if r.rebuilds(pair.old) && r.isRenamed(pair.old.key) && pair.old.key != pair.now.key {
			newNames[pair.old.key] = append(newNames[pair.old.key], pair)
		}
	}
	for key, record := range m.Companies {
		// An earlier name leads to the company whose rows were stored under the one that it took.
		for _, pair := range newNames[record.NewName] {
			if found.storedSentAs[pair] > 0 && pair.now.key != key {
				record.NewName = pair.now.key
			}
		}
		if own := newNames[key]; record.Dropped && len(own) == 1 {
			record.NewName = own[0].now.key
		} else if len(own) > 0 {
			record.GivenUpBy = run
		}
		m.Companies[key] = record
	}
}
