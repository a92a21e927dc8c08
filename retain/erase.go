package retain

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/spill"
	"github.com/lakearchive/lakearchive/manifest"
)

// Erase destroys the rows that meet all guards, wherever they are, with their
// older versions. If columns are named, it only blanks those. Either way it deletes
// the files in damaged/. Its errors are those of [entity.Update].
func Erase(ctx context.Context, st lake.Store, name string, guards []rule.Guard, columns []string, opts Options) (*Result, error) {
	opts.Command = "erase"
	result, err := destroy(ctx, st, name, opts, func(ctx context.Context, p *plan) error {
		s, err := p.newSearch(ctx, guards)
		if err != nil {
			return err
		}
		if err := s.checkReason(opts.Reason); err != nil {
			return err
		}
		if err := s.checkLookalikes(); err != nil {
			return err
		}
		p.why, p.rule = entity.Erased, s.withoutValues()
		if len(columns) > 0 {
			if err := p.chooseColumns(ctx, columns); err != nil {
				return err
			}
		}
		p.secret = slices.Clone(p.columns)
		for _, c := range s.conditions {
			p.secret = append(p.secret, c.Column)
		}
		p.chosenBy, p.sparesCopies = s.likeness()
		// A migration changes the systemId, so a primary key must name the rows instead.
		if p.Definition != nil && len(p.Definition.PrimaryKey()) > 0 {
			p.chosenBy = slices.DeleteFunc(p.chosenBy, func(column string) bool { return column == s.systemColumn(manifest.SystemID) })
		}
		// A guard on the company alone leaves no value to know the rows by.
		if len(p.chosenBy) == 0 && p.Definition != nil {
			p.chosenBy = p.NamingColumns()
			if p.dating != nil {
				p.chosenBy = []string{p.dating.Column}
			}
		}
		if p.guarded, err = guardedByValue(ctx, st, p.snapshot); err != nil {
			return err
		}
		// Any of these may hold the values, and a search cannot show that it does not.
		if p.damaged, err = lake.ListAll(ctx, st, p.snapshot.Layout.Damaged()+"/"); err != nil {
			return err
		}
		if err := p.markMatches(ctx, s, opts.EveryRow); err != nil {
			return err
		}
		anyMatch := len(p.touched(p.stored))+len(p.touched(p.removed)) > 0
		warnings, err := s.checkTypes(anyMatch)
		if err != nil {
			return err
		}
		p.notes = append(p.notes, warnings...)
		if err := s.checkSpellings(ctx, anyMatch); errors.Is(err, lake.ErrInvalid) && !anyMatch {
			return fmt.Errorf("%w; if the guard is right, as when you repeat an erasure, no row is left to erase", err)
		} else if err != nil {
			return err
		}
		if err := p.markFormerKeys(ctx); err != nil {
			return err
		}
		if len(p.outlived) > 0 {
			p.notes = append(p.notes, fmt.Sprintf("some of these rows (%d) are stored under another name of their company too, "+
				"where they do not meet the guards, so there they stay; if they must go, erase them under that name", len(p.outlived)))
		}
		if p.columns != nil {
			if err := p.noteOtherNames(ctx); err != nil {
				return err
			}
			if err := p.keepToValues(ctx); err != nil {
				return err
			}
		}
		switch {
		case p.Definition == nil:
			return p.planForDataset(ctx, s, opts)
		case p.hasCategories.Load():
			return p.markEnumValues(ctx, s)
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	if err := clearBesideData(ctx, st, name, opts, result); err != nil {
		return result, fmt.Errorf("clear what lies beside the data, after erasing the rows: %w; run the command again", err)
	}
	return result, nil
}

// likeness returns the guards' columns that know a row under another name of its company.
// The company's own column does not, nor does the source have the nulls that an earlier
// erasure has left. With such a guard, a copy of a row may not match.
func (s *search) likeness() (columns []string, sparesCopies bool) {
	blanked := slices.Concat(s.snapshot.State.Blanked...)
	for _, c := range s.conditions {
		isErased := c.Op == rule.Equal && c.Value == "" && slices.ContainsFunc(blanked, func(column string) bool { return rewrite.HoldsValuesOf(c.Column, column) })
		if isErased || c.Column == rule.CompanyColumn || c.Column == s.systemColumn(manifest.Company) {
			sparesCopies = true
		} else {
			columns = append(columns, c.Column)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns), sparesCopies
}

// guardedByValue returns the columns on which the entity's rule, or an earlier one, has a guard
// whose value may name somebody.
func guardedByValue(ctx context.Context, st lake.Reader, s *entity.Snapshot) (columns []string, err error) {
	records, err := s.History(ctx, st, 0)
	if err != nil && !errors.Is(err, entity.ErrDamaged) {
		return nil, err
	}
	for _, record := range append(records, entity.Record{Rule: s.State.Rule}) {
		if record.Rule == nil {
			continue
		}
		for _, g := range record.Rule.Where {
			if !slices.Contains(columns, g.Column) && mayNameSomebody(g.Value) {
				columns = append(columns, g.Column)
			}
		}
	}
	return columns, nil
}

// withoutValues reads like "CustomerNo-3 = … and Open-36 != …".
func (s *search) withoutValues() string {
	parts := make([]string, len(s.conditions))
	for i, c := range s.conditions {
		parts[i] = fmt.Sprintf("%s %s …", c.Column, c.Op)
	}
	return strings.Join(parts, " and ")
}

// checkReason keeps the value that names a person out of the account.
func (s *search) checkReason(reason string) error {
	if column, quoted := s.guardQuotedIn(reason); quoted {
		return lake.Invalidf("the reason holds the value of the guard on %s, and would keep it in the lake for good; "+
			"give a case number instead", column)
	}
	return nil
}

// guardQuotedIn returns the column of a guard whose value a text holds.
func (s *search) guardQuotedIn(text string) (column string, quoted bool) {
	for _, c := range s.conditions {
		narrowsOnly := c.Column == rule.CompanyColumn && len(s.conditions) > 1
		if c.Op == rule.Equal && !narrowsOnly && quotes(text, strings.Trim(c.Value, "{}")) {
			return c.Column, true
		}
	}
	return "", false
}

// mayNameSomebody is false of very short values and truth values, which turn up in any sentence.
func mayNameSomebody(value string) bool {
	const shortest = 3
	return len(value) >= shortest && utf8.ValidString(value) && !slices.Contains([]string{"true", "false", "yes"}, strings.ToLower(value))
}

// quotes reports whether a text holds, as whole words, a value that may name somebody.
func quotes(text, value string) bool {
	if !mayNameSomebody(value) {
		return false
	}
	if !strings.Contains(strings.ToLower(text), strings.ToLower(value)) {
		return false // which spares compiling a pattern for each of many file names
	}
	return regexp.MustCompile(`(?i)(^|[^\pL\pN])` + regexp.QuoteMeta(value) + `($|[^\pL\pN])`).MatchString(text)
}

// chooseColumns refuses the columns without which a row could not be told apart
// or kept on its side. It adds those that a database has computed from the chosen ones.
func (p *plan) chooseColumns(ctx context.Context, typed []string) error {
	columns, err := p.resolve(ctx, typed)
	if err != nil {
		return err
	}
	windowColumn, err := p.snapshot.DeleteWindowColumn()
	if err != nil {
		return err
	}
	needed := map[string]string{windowColumn: "the delete window is measured on it, so a purge could delete a row that it is to keep"}
	for _, system := range []manifest.System{manifest.SystemID, manifest.Timestamp, manifest.Company} {
		needed[p.systemColumn(system)] = "consolidate matches rows by it"
	}
	// To the exporter, a row without it is a deletion.
	needed[p.systemColumn(manifest.CreatedAt)] = "it tells a row from a deletion"
	for _, key := range p.Definition.PrimaryKey() {
		needed[key] = "it is part of the primary key"
	}
	for _, column := range p.snapshot.State.Source.Required {
		needed[column] = "sql restore could not bring a row back into " + p.snapshot.State.Source.Table + " without it"
	}
	for _, key := range p.snapshot.State.Source.Key {
		needed[key] = "it is part of the primary key"
	}
	if stored := p.snapshot.State.Rule; stored != nil {
		needed[stored.Column] = "the rule dates rows by it"
		for _, g := range stored.Where {
			needed[g.Column] = "the rule has a guard on it"
		}
	}
	for _, key := range p.snapshot.Keys() {
		needed[key] = "it is the key of a partition folder"
	}
	whyNeeded := func(column string) string {
		for neededColumn, why := range needed {
			if strings.EqualFold(column, neededColumn) || p.Definition != nil && manifest.SameField(column, neededColumn) {
				return why
			}
		}
		return ""
	}
	for _, column := range columns {
		if why := whyNeeded(column); why != "" {
			return lake.Invalidf("column %s cannot be blanked, because %s; leave it out, or erase the whole rows", column, why)
		}
	}
	// No engine lets a formula read another generated column, so one pass finds all.
	for _, c := range p.snapshot.State.Source.Computed {
		if !slices.Contains(columns, c.From) {
			continue
		}
		if why := whyNeeded(c.Column); why != "" {
			return lake.Invalidf("column %s is computed from %s and would give it away, but cannot be blanked, because %s; erase the whole rows", c.Column, c.From, why)
		}
		columns = append(columns, c.Column)
	}
	slices.Sort(columns)
	p.why, p.columns = entity.Blanked, slices.Compact(columns)
	return nil
}

// markMatches reads the guards' columns in every file. It trusts no statistics,
// because a row that it missed would count as erased.
func (p *plan) markMatches(ctx context.Context, s *search, mayMatchAll bool) error {
	var (
		rows, matches, inDoubt atomic.Int64
		mu                     sync.Mutex
	)
	err := eachOpened(ctx, slices.Concat(p.stored, p.removed), func(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
		m, err := s.matcher(f.File, opened)
		if err != nil {
			return err
		}
		for column := range opened.Schema.Columns {
			if opened.Schema.HasCategories(column) {
				p.hasCategories.Store(true)
			}
		}
		err = eachMatch(ctx, m, opened, false, func(_ int, firstRow int64, found rule.Matches) {
			for _, row := range found.Rows {
				f.SetAction(uint32(firstRow)+row, rewrite.Drop)
			}
			if f.RemovedBy == "" { // an older version goes by its outdated values in any case
				inDoubt.Add(int64(len(found.InDoubt)))
			}
			if found.Leftover && p.columns == nil {
				mu.Lock()
				defer mu.Unlock()
				p.leftovers[f] = true
			}
		})
		if err != nil {
			return err
		}
		if matched := f.Tally()[rewrite.Drop]; matched > 0 && (matched < f.Rows || p.columns != nil) {
			if err := opened.CheckRewritable(); err != nil {
				return err
			}
		}
		if f.RemovedBy == "" {
			rows.Add(f.Rows)
			matches.Add(f.Tally()[rewrite.Drop])
		}
		return nil
	})
	if err == nil && inDoubt.Load() > 0 {
		return fmt.Errorf("a guard's field is stored under two captions, and some rows (%d) match under one and have another value "+
			"under the other, so either may be outdated; nothing was changed; reset the table in Business Central and run consolidate, "+
			"or look at the rows with find and erase those by their systemId", inDoubt.Load())
	}
	if err == nil && !mayMatchAll && rows.Load() > 0 && matches.Load() == rows.Load() {
		return lake.Invalidf("the guards match every row of %s (%d); nothing was changed; if you mean that, add --every-row", p.snapshot.Name, rows.Load())
	}
	return err
}

// keepToValues narrows the plan to the rows that have a value to blank, or that a later
// export could give one. It first takes in their older versions, which may have one where
// the row itself has none.
func (p *plan) keepToValues(ctx context.Context) error {
	space := spill.NewSpace(rewrite.SpillBytes)
	defer space.Close()
	stored := p.touched(p.stored)
	if len(p.removed) > 0 {
		if _, err := p.followKeys(ctx, space, stored); err != nil {
			return err
		}
	}
	unrecorded, err := p.findUnrecorded(ctx, space, stored)
	if err != nil {
		return err
	}
	if err := eachOpened(ctx, slices.Concat(stored, p.touched(p.removed)), p.spareBlankRows); err != nil {
		return err
	}
	for _, at := range unrecorded {
		stored[at.File()].SetAction(uint32(at.Row()), rewrite.Drop)
	}
	return nil
}

// spareBlankRows leaves the rows alone that have no value to blank, so that to
// erase twice changes nothing.
func (p *plan) spareBlankRows(ctx context.Context, f *rewrite.File, opened *columnar.File) error {
	if !opened.Schema.Flat() {
		return lake.Invalidf("%s has nested columns, so single columns cannot be blanked; erase the whole rows", f.Name)
	}
	var columns []int
	for _, name := range p.blankedIn(opened.Schema) {
		column, _ := opened.Schema.Index(name)
		columns = append(columns, column)
	}
	if len(columns) == 0 {
		f.SetAll(rewrite.Action(f.Side))
		return nil
	}
	var row uint32
	for group := range opened.Groups {
		err := opened.Scan(ctx, group, columns, func(batch []columnar.Vector) error {
			for i := range batch[0].Len() {
				hasValue := func(v columnar.Vector) bool { return !v.IsNull(i) }
				if f.Action(row) == rewrite.Drop && !slices.ContainsFunc(batch, hasValue) {
					f.SetAction(row, rewrite.Action(f.Side))
				}
				row++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
