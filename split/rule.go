package split

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// complete fills what the rule of opts leaves out from the stored one, which may be nil.
func complete(opts Options, stored *rule.Rule, name string) (rule.Rule, error) {
	given := opts.Rule
	if stored != nil {
		given.Column = cmp.Or(given.Column, stored.Column)
		given.Before = cmp.Or(given.Before, stored.Before)
		given.TimeZone = cmp.Or(given.TimeZone, stored.TimeZone)
		if given.CompanyBefore == nil {
			given.CompanyBefore, given.KeptFor = inheritCutoffs(*stored, given.Before, opts.Unarchive)
		}
		given.Codes, given.Same = stored.Codes, stored.Same
		if given.Where == nil {
			given.Where = stored.Where
		}
	}
	if given.Column == "" || given.Before == "" {
		return rule.Rule{}, lake.Invalid(fmt.Errorf("%s has no stored rule yet; "+
			"give both --date-column and --before, or set date_column and before in the config", name))
	}
	given.Where = slices.Clone(given.Where)
	return given, given.Validate()
}

// inheritCutoffs returns the stored cutoffs per company. One that was only kept ends once
// the general cutoff has reached it, or rows may return to the live folder.
func inheritCutoffs(stored rule.Rule, before calendar.Day, unarchive bool) (cutoffs map[string]calendar.Day, keptFor []string) {
	cutoffs = maps.Clone(stored.CompanyBefore)
	for _, company := range stored.KeptFor {
		if unarchive || cutoffs[company] <= before {
			delete(cutoffs, company)
		} else {
			keptFor = append(keptFor, company)
		}
	}
	return cutoffs, keptFor
}

// keepLater returns wanted with no cutoff earlier than the stored one's, and notes
// on those that it kept.
func keepLater(wanted, stored rule.Rule) (rule.Rule, []string) {
	var notes []string
	later := func(whose string, given, kept calendar.Day) calendar.Day {
		if kept > given {
			notes = append(notes, fmt.Sprintf("kept the stored cutoff %s%s, which is later than the configured %s; "+
				"split --unarchive brings rows back", kept, whose, given))
		}
		return max(given, kept)
	}
	kept := wanted
	kept.Before, kept.CompanyBefore = later("", wanted.Before, stored.Before), map[string]calendar.Day{}
	kept.KeptFor = nil
	seen := map[string]bool{}
	for _, companies := range []map[string]calendar.Day{wanted.CompanyBefore, stored.CompanyBefore} {
		for _, company := range slices.Sorted(maps.Keys(companies)) {
			if key := rule.CompanyKey(company); !seen[key] {
				seen[key] = true
				// A wanted cutoff stays even where it equals the general one, which will move on.
				_, isWanted := wanted.CompanyBefore[company]
				switch day := later(" of "+company, wanted.Cutoff(company), stored.Cutoff(company)); {
				case isWanted && !slices.Contains(wanted.KeptFor, company):
					kept.CompanyBefore[company] = day
				case day != kept.Before:
					kept.CompanyBefore[company], kept.KeptFor = day, append(kept.KeptFor, company)
				}
			}
		}
	}
	slices.Sort(kept.KeptFor)
	return kept, notes
}

// columnsOf returns pointers to the column names that a rule holds.
func columnsOf(rule *rule.Rule) []*string {
	names := []*string{&rule.Column}
	for i := range rule.Where {
		names = append(names, &rule.Where[i].Column)
	}
	return names
}

// resolveColumns replaces the names that a user typed with those in the files.
// It opens none for the columns of the stored rule, and as a rule only one.
func resolveColumns(ctx context.Context, st lake.Reader, s *entity.Snapshot, wanted *rule.Rule) error {
	stored := map[string]bool{}
	if s.State.Rule != nil {
		for _, name := range columnsOf(s.State.Rule) {
			stored[*name] = true
		}
	}
	isStored := func(name *string) bool { return stored[*name] }
	open := slices.DeleteFunc(columnsOf(wanted), isStored)
	keys, err := rule.MatchKeys(wanted.Column, s.Keys())
	if err != nil {
		return err
	}
	if keys != "" {
		wanted.Column = keys
		open = slices.DeleteFunc(open, func(name *string) bool { return name == &wanted.Column })
	}
	if len(open) == 0 {
		return nil
	}

	// The definition only lends display names, so a split can do without it.
	definition, _ := entity.ReadDefinition(ctx, st, s.Name)
	open = slices.DeleteFunc(open, func(typed *string) bool {
		name, err := manifest.Match("column", *typed, definition.Candidates())
		if err != nil {
			name, err = formerName(s, *typed)
		} else if name != *typed {
			name = captionInRule(s.State.Rule, name)
		}
		if err == nil && stored[name] {
			*typed = name
		}
		return isStored(typed)
	})
	if len(open) == 0 {
		return nil
	}

	files := slices.Concat(s.On(entity.Live), s.On(entity.Archive))
	for _, sample := range [][]entity.File{files[:1], files} {
		var candidates []manifest.Candidate
		if candidates, err = columnCandidates(ctx, st, sample, definition); err != nil {
			return err
		}
		if err = matchAll(open, candidates); err == nil {
			return nil
		}
	}
	return lake.Invalid(err)
}

// bindToDefinition resolves the columns of wanted, and checks that it suits the files
// that a first consolidation will write.
func bindToDefinition(ctx context.Context, st lake.Reader, name string, wanted *rule.Rule) error {
	table, err := rewrite.ReadTable(ctx, st, name)
	if err != nil {
		return err
	}
	if err := matchAll(columnsOf(wanted), table.Definition.Candidates()); err != nil {
		return lake.Invalid(err)
	}
	_, err = wanted.Bind(table.NewSchema())
	return err
}

// captionInRule returns the caption under which the stored rule, which may be nil, knows
// a field of the definition. Files may have it under no other yet.
func captionInRule(stored *rule.Rule, name string) string {
	if stored != nil {
		for _, known := range columnsOf(stored) {
			if manifest.SameField(*known, name) {
				return *known
			}
		}
	}
	return name
}

// formerName returns the present name of a column of the rule that has been renamed.
func formerName(s *entity.Snapshot, typed string) (string, error) {
	var candidates []manifest.Candidate
	for former := range s.State.FormerNames {
		candidates = append(candidates, manifest.Candidate{Name: former})
	}
	former, err := manifest.Match("column", typed, candidates)
	return s.State.FormerNames[former], err
}

// matchAll changes the names only if all of them match.
func matchAll(names []*string, candidates []manifest.Candidate) error {
	matched := make([]string, len(names))
	for i, typed := range names {
		var err error
		if matched[i], err = manifest.Match("column", *typed, candidates); err != nil {
			return err
		}
	}
	for i, name := range names {
		*name = matched[i]
	}
	return nil
}

// columnCandidates returns the columns that any of the files has.
func columnCandidates(ctx context.Context, st lake.Reader, files []entity.File, d *manifest.Definition) ([]manifest.Candidate, error) {
	var mu sync.Mutex
	present := map[string]bool{}
	err := work.Requests(ctx, len(files), func(ctx context.Context, i int) error {
		opened, err := files[i].Open(ctx, st)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, c := range opened.Schema.Columns {
			present[c.Name] = true
		}
		return nil
	})
	candidates := slices.DeleteFunc(d.Candidates(), func(c manifest.Candidate) bool { return !present[c.Name] })
	for name := range present {
		candidates = append(candidates, manifest.Candidate{Name: name})
	}
	return candidates, err
}

// checkSpellings looks only at new guards, so that daily runs read no more rows for it.
func (p *Plan) checkSpellings(ctx context.Context, st lake.Reader) error {
	stored, source := p.snapshot.State.Rule, scan.Source{Store: st, Files: p.snapshot.Files}
	for _, g := range p.Rule.Where {
		spelling := scan.Spelling{Guard: g}
		if !spelling.MayBeWrong() || stored != nil && slices.Contains(stored.Where, g) {
			continue
		}
		if p.opts.readsNoRows {
			return errNeedsRows
		}
		if err := source.CheckSpelling(ctx, spelling); err != nil {
			return err
		}
	}
	return nil
}
