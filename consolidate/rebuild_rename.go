package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// The export does not announce a rename. Only a row that keeps both its systemId and its
// timestamp under another name proves one. Where rows of a dropped company merely share
// a systemId or a primary key with another company's, the user must say what that means.
// A rename keeps systemIds, so it is no reason to take rows with one primary key for the same.

// renameSearch finds the rows that the source now has under a new name of their company.
type renameSearch struct {
	entity *storedEntity
	files  sources
	// memory is told the new name, or the companies that are not it.
	memory memory
	// replaced and sent are as in [rebuild]. A spelling that is replaced and not sent
	// may be an old name.
	replaced, sent map[uint64]bool
	// accepts picks the pairs of rows that are looked at.
	accepts func(old, other twin) bool
}

// lastDrop returns when a company was last dropped, or the zero time if none was.
func (e *storedEntity) lastDrop() (last time.Time) {
	for _, known := range e.rebuilt {
		if known.Dropped && e.Table.Company != "" && known.Rebuilt.After(last) {
			last = known.Rebuilt
		}
	}
	return last
}

// searchAmongDropped returns the search for the new names of the companies that earlier
// runs have dropped.
func searchAmongDropped(e *storedEntity, files sources, m memory, accepts func(old, other twin) bool) *renameSearch {
	s := &renameSearch{entity: e, files: files, memory: m, replaced: map[uint64]bool{}, accepts: accepts}
	for _, known := range e.rebuilt {
		if known.Dropped {
			s.replaced[newCompany([]byte(known.Name)).tag] = true
		}
	}
	return s
}

// overlap describes the rows that an old name has in common with another company.
type overlap struct {
	other company
	rows  int64
	// provesRename says that one of them has the same systemId and timestamp in both.
	provesRename bool
}

// eachRenamed calls fn with each row that its company has under a new name, perhaps more
// than once. It returns the new names by the tags of the old.
func (s *renameSearch) eachRenamed(ctx context.Context, fn func(old twin)) (map[uint64]company, error) {
	overlaps := map[uint64]map[uint64]overlap{}
	err := s.eachPair(ctx, func(old, other twin, by likeness) {
		if overlaps[old.company] == nil {
			overlaps[old.company] = map[uint64]overlap{}
		}
		o := overlaps[old.company][other.company]
		proves := by.columns == nil && old.timestamp == other.timestamp
		overlaps[old.company][other.company] = overlap{s.files.companyOf(other), o.rows + 1, o.provesRename || proves}
	})
	if err != nil {
		return nil, err
	}
	newNames, proved := map[uint64]company{}, map[uint64]bool{}
	var open unknownNames
	for _, tag := range slices.Sorted(maps.Keys(overlaps)) {
		old := s.files.companyOf(twin{company: tag})
		now, candidates := s.newNameOf(old, slices.Collect(maps.Values(overlaps[tag])))
		if len(candidates) > 0 {
			open = append(open, unknownName{old.name, candidates})
		} else if now.rows > 0 {
			newNames[tag], proved[tag] = now.other, now.provesRename
		}
	}
	if len(newNames) == 0 {
		return nil, open.ask(s.entity)
	}
	rekeyed := openQuestions{}
	err = s.eachPair(ctx, func(old, other twin, by likeness) {
		now, wasRenamed := newNames[old.company]
		switch {
		case !wasRenamed || now.tag != other.company:
		case by.columns == nil:
			fn(old)
		case proved[old.company]: // the systemIds have stayed, so a primary key under another one was used again
		case old.id == other.id || by.allValues || s.entity.isSameRow(s.files, old, other, rekeyed):
			fn(old)
		}
	})
	return newNames, cmp.Or(err, open.ask(s.entity), s.entity.askAboutRekeyed(rekeyed))
}

// newNameOf picks the new name of a company, or returns the zero overlap if none of others is it.
// If the user must choose, it returns the names to choose from.
func (s *renameSearch) newNameOf(old company, others []overlap) (now overlap, candidates []string) {
	record := s.memory.Companies[old.key]
	firstDelta := func(o overlap) time.Time { return s.memory.Companies[o.other.key].FirstDelta }
	slices.SortFunc(others, func(a, b overlap) int {
		return cmp.Or(firstDelta(b).Compare(firstDelta(a)), cmp.Compare(b.rows, a.rows), strings.Compare(a.other.name, b.other.name))
	})
	at := slices.IndexFunc(others, func(o overlap) bool { return o.provesRename || o.other.key == old.key })
	if known := s.memory.presentName(old.key); at < 0 && known != "" {
		at = slices.IndexFunc(others, func(o overlap) bool { return o.other.key == known })
		if at < 0 {
			return overlap{}, nil
		}
	}
	if at < 0 {
		others = slices.DeleteFunc(others, func(o overlap) bool {
			return slices.Contains(record.Unrelated, o.other.key) || s.isJustTaken(old, o.other)
		})
		if at, candidates = s.answered(others); len(candidates) > 0 {
			return overlap{}, candidates
		}
	}
	if at < 0 {
		for _, o := range others {
			record.Unrelated = append(slices.Clip(record.Unrelated), o.other.key)
		}
		s.memory.Companies[old.key] = record
		return overlap{}, nil
	}
	if record.Dropped {
		record.NewName = others[at].other.key
		s.memory.Companies[old.key] = record
	}
	return others[at], nil
}

// presentName returns the key of the name that a dropped company is known to have now, or "".
func (m memory) presentName(key string) string {
	for range len(m.Companies) {
		next := m.Companies[key].NewName
		if next == "" || next == key || !m.Companies[next].Dropped {
			return next
		}
		key = next
	}
	return ""
}

// isJustTaken reports whether other is the new name of a company that was dropped after old, by
// this run. An answer about other is then meant for that company.
func (s *renameSearch) isJustTaken(old, other company) bool {
	for key, c := range s.memory.Companies {
		if c.NewName == other.key && c.RebuiltBy > max(s.entity.rebuilt[key].RebuiltBy, s.memory.Companies[old.key].RebuiltBy) {
			return true
		}
	}
	return false
}

// answered returns the place among others that the user's answers give to the new name, or -1.
// If they leave it open, it returns the names of others.
func (s *renameSearch) answered(others []overlap) (at int, candidates []string) {
	var same []int
	allAnswered := true
	for i, o := range others {
		isSame, given := s.entity.lookalikes.about(o.other)
		if isSame {
			same = append(same, i)
		}
		allAnswered = allAnswered && given
		candidates = append(candidates, o.other.name)
	}
	switch {
	case len(same) == 1:
		return same[0], nil
	case len(same) == 0 && allAnswered:
		return -1, nil
	}
	return -1, candidates
}

// An unknownName is a company that may have been renamed to one of some others.
type unknownName struct {
	old        string
	candidates []string
}

type unknownNames []unknownName

// unknownNameError asks for the new names of dropped companies.
type unknownNameError struct{ error }

func (e *unknownNameError) Unwrap() error { return e.error }

// ask returns nil if no name is unknown. It names every pair, since an answer holds for all of them.
func (u unknownNames) ask(e *storedEntity) error {
	if len(u) == 0 {
		return nil
	}
	slices.SortFunc(u, func(a, b unknownName) int { return strings.Compare(a.old, b.old) })
	var others string
	for _, next := range u[1:] {
		others += fmt.Sprintf("; the same question is open for %q and %q, and an answer holds for both", next.old, next.candidates)
	}
	var refusals []string
	for _, name := range u[0].candidates {
		refusals = append(refusals, Lookalikes().flagFor(name, false))
	}
	return &unknownNameError{askf("old rows of company %q have the systemIds or primary keys of rows in %q, and would be stored twice if it was renamed; "+
		"if so, run the command for --entity %s again with its one new name, as in %s; if it was not, add %s%s",
		u[0].old, u[0].candidates, e.Snapshot.Name, Lookalikes().flagFor(u[0].candidates[0], true), strings.Join(refusals, " "), others)}
}

// eachPair calls fn with each row of an old name, and a row of each other company that may be the same.
func (s *renameSearch) eachPair(ctx context.Context, fn func(old, other twin, by likeness)) error {
	// A share is the rows that one company has in a group.
	type share struct {
		twin
		severalIDs bool
	}
	var shares []share
	shareOf := func(t twin) int {
		return slices.IndexFunc(shares, func(s share) bool { return s.company == t.company && s.kept == t.kept })
	}
	pairs := func(group []twin, by likeness) (isUnclear bool) {
		shares = shares[:0]
		for _, t := range group {
			if at := shareOf(t); at < 0 {
				shares = append(shares, share{twin: t})
			} else if shares[at].id != t.id {
				shares[at].severalIDs = true
			}
		}
		for _, old := range group {
			if !s.replaced[old.company] || s.sent[old.company] {
				continue
			}
			for _, other := range shares {
				switch {
				case other.kept || other.company == old.company || !s.accepts(old, other.twin):
				case !by.allValues && (other.severalIDs || shares[shareOf(old)].severalIDs):
					isUnclear = true
				default:
					fn(old, other.twin, by)
				}
			}
		}
		return isUnclear
	}
	if _, err := eachAlike(ctx, s.entity, s.files, s.replaced, likeness{}, pairs); err != nil {
		return err
	}
	return eachAlikeUnderAnyID(ctx, s.entity, s.files, s.replaced, false, pairs)
}

// passOnCutoff lets the rows under the new name of a dropped company arrive under its cutoff.
// Only the config can tell which name that is. Its cutoffs for companies without stored rows
// join the rule, which moves no stored row.
func (r *rebuild) passOnCutoff(e *storedEntity, stored map[string]storedShare, postponed []*companyError, dropped string) error {
	if e.rule == nil {
		return nil
	}
	cutoffs := map[string]calendar.Day{}
	maps.Copy(cutoffs, e.rule.CompanyBefore)
	for name, day := range r.opts.CompanyBefore {
		if stored[rule.CompanyKey(name)].rows == 0 && !namesCompany(cutoffs, name) {
			cutoffs[name] = day
		}
	}
	if len(cutoffs) > len(e.rule.CompanyBefore) {
		e.rule.CompanyBefore = cutoffs
	}
	if !namesCompany(cutoffs, dropped) {
		return nil
	}

	anyArrives := slices.ContainsFunc(postponed, func(p *companyError) bool { return stored[rule.CompanyKey(p.company)].rows == 0 })
	var withoutCutoff []string
	for _, c := range r.in.companies.list {
		if stored[c.key].rows > 0 {
			continue
		}
		anyArrives = true
		if !namesCompany(cutoffs, c.name) {
			withoutCutoff = append(withoutCutoff, strconv.Quote(c.name))
		}
	}
	slices.Sort(withoutCutoff)
	const problem = "company %q has a cutoff of its own, which does not follow a rename; in the config's company_before, "
	switch stillConfigured := r.opts.CompanyBefore == nil || namesCompany(r.opts.CompanyBefore, dropped); {
	case len(withoutCutoff) > 0:
		return fmt.Errorf(problem+"add a cutoff for %s, and run this command again; take the old name out once every entity has been rebuilt",
			dropped, strings.Join(withoutCutoff, " and "))
	case !anyArrives && stillConfigured:
		// The rows of a new name, if there is one, are stored already under another cutoff.
		return fmt.Errorf(problem+"write its new name instead, or take it out if it has none (company_before: {} is an empty list); "+
			"then run this command again, and after it split --entity %s --unarchive", dropped, e.Snapshot.Name)
	}
	return nil
}

func namesCompany(cutoffs map[string]calendar.Day, company string) bool {
	for name := range cutoffs {
		if rule.CompanyKey(name) == rule.CompanyKey(company) {
			return true
		}
	}
	return false
}
