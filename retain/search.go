package retain

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/intake"
	"github.com/lakearchive/lakearchive/lake/keyindex"
	"github.com/lakearchive/lakearchive/lake/rewrite"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/lake/scan"
	"github.com/lakearchive/lakearchive/manifest"
)

// maxGuards is far above what anyone types.
const maxGuards = 100

// holdings is every file that holds rows of an entity: its data, then removed/.
type holdings struct {
	scan.Source
	snapshot *entity.Snapshot
	// zone is the one in which a timestamp has its day.
	zone       *time.Location
	lookalikes intake.Lookalikes
}

// readHoldings takes zone for an entity that has no rule.
func readHoldings(ctx context.Context, st lake.Reader, s *entity.Snapshot, zone calendar.Zone) (*holdings, error) {
	h := &holdings{snapshot: s, zone: zone.Location()}
	var removed []entity.File
	err := work.Together(
		func() (err error) { h.Source, err = scan.NewSource(ctx, st, s); return err },
		func() (err error) { removed, err = entity.ListRemoved(ctx, st, s.Name, ""); return err },
	)
	if err == nil && s.State.Rule != nil {
		h.zone, err = s.State.Rule.Zone()
	}
	if err == nil {
		h.lookalikes, err = intake.RememberedLookalikes(s)
	}
	h.Files = slices.Concat(s.Files, removed)
	return h, err
}

// isFromAJob reports whether the entity's rows come from neither the exporter nor a database.
func (h *holdings) isFromAJob() bool {
	return h.Definition == nil && h.snapshot.State.Source.Table == ""
}

// resolve returns the exact names of the columns that a user means. It opens the
// files only if the definition lacks a name.
func (h *holdings) resolve(ctx context.Context, typed []string) ([]string, error) {
	candidates := h.Definition.Candidates()
	matchAll := func() (names []string, err error) {
		names = make([]string, len(typed))
		for i := 0; i < len(typed) && err == nil; i++ {
			names[i], err = manifest.Match("column", typed[i], candidates)
		}
		return names, err
	}
	if names, err := matchAll(); err == nil {
		return names, nil
	}
	var mu sync.Mutex
	seen, nested := map[string]bool{}, map[string]bool{}
	err := work.Requests(ctx, len(h.Files), func(ctx context.Context, i int) error {
		f, err := h.Open(ctx, i)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, c := range f.Schema.Columns {
			if !seen[c.Name] && !entity.IsRollUpColumn(c.Name) {
				seen[c.Name], candidates = true, append(candidates, manifest.Candidate{Name: c.Name})
				nested[c.Name] = c.Nested
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	names, err := matchAll()
	if err != nil {
		for _, name := range typed {
			isPart := func(c manifest.Candidate) bool { return strings.HasPrefix(c.Name, name+".") && nested[c.Name] }
			if slices.ContainsFunc(candidates, isPart) {
				return nil, lake.Invalidf("column %q is nested, so it can be neither searched nor blanked; "+
					"choose rows by a plain column, and erase them whole", name)
			}
		}
		return nil, lake.Invalid(err)
	}
	return names, nil
}

// namesIn returns the names under which a schema stores a column's values. Rows
// in removed/ keep the captions that they were set aside with. A dataset's
// producer may have changed a name's case, which Spark and DuckDB ignore.
func (h *holdings) namesIn(schema *columnar.Schema, column string) []string {
	var names []string
	for _, c := range schema.Columns {
		if c.Name == column {
			names = slices.Insert(names, 0, c.Name)
		} else if h.Definition != nil && rewrite.HoldsValuesOf(c.Name, column) {
			names = append(names, c.Name)
		}
	}
	if len(names) > 0 {
		return names
	}
	for _, c := range schema.Columns {
		if strings.EqualFold(c.Name, column) {
			names = append(names, c.Name)
		}
	}
	return names
}

// nameIn is the first of namesIn, or else column, which then counts as null.
func (h *holdings) nameIn(schema *columnar.Schema, column string) string {
	return append(h.namesIn(schema, column), column)[0]
}

// systemColumn returns "" if the definition has no such column.
func (h *holdings) systemColumn(system manifest.System) string {
	if h.Definition == nil {
		return ""
	}
	a, _ := h.Definition.System(system)
	return a.Name
}

// search is guards whose columns have been resolved.
type search struct {
	*holdings
	conditions []rule.Condition
	types      fieldTypes
}

func (h *holdings) newSearch(ctx context.Context, guards []rule.Guard) (*search, error) {
	if len(guards) == 0 || len(guards) > maxGuards {
		return nil, lake.Invalidf(`give from 1 to %d guards that choose the rows, such as --where "CustomerNo = C00010"`, maxGuards)
	}
	typed := make([]string, len(guards))
	for i, g := range guards {
		typed[i] = g.Column
	}
	columns, err := h.resolve(ctx, typed)
	if err != nil {
		return nil, err
	}
	newNames, err := h.snapshot.NewNames()
	if err != nil {
		return nil, err
	}
	s := &search{holdings: h}
	for i, g := range guards {
		g.Column = columns[i]
		s.conditions = append(s.conditions, rule.Condition{
			Guard: g, Test: h.looseTest(g, newNames), Codes: h.lookalikes.Codes(), Same: h.lookalikes.Keys(intake.Same),
		})
	}
	return s, nil
}

// looseTest lets a systemId or a company be spelled in any of the ways that mean
// the same. A company includes the rows that have kept a former name of it. It is nil for other guards.
func (h *holdings) looseTest(g rule.Guard, newNames map[string]string) func(value []byte) bool {
	if g.Value == "" || g.Op != rule.Equal && g.Op != rule.NotEqual {
		return nil
	}
	wantsSame := g.Op == rule.Equal
	switch g.Column {
	case h.systemColumn(manifest.SystemID):
		want, _ := keyindex.KeyOf([]byte(g.Value), keyindex.Company{})
		return func(value []byte) bool {
			got, _ := keyindex.KeyOf(value, keyindex.Company{})
			return (got == want) == wantsSame
		}
	case rule.CompanyColumn:
		names := map[string]bool{rule.CompanyKey(g.Value): true}
		for range newNames { // each round goes back by one rename
			for old, now := range newNames {
				names[old] = names[old] || names[now]
			}
		}
		return func(value []byte) bool { return names[rule.CompanyKey(string(value))] == wantsSame }
	}
	return nil
}

// databaseTextTest compares the text of an offloaded table as its database does. There
// nobody sees the spaces that pad a char(n), or types a UUID in one case only, and a number
// is a number though Parquet could not hold it. It is nil where the plain comparison is right.
func (s *search) databaseTextTest(g rule.Guard) (func(value []byte) bool, error) {
	if g.Value == "" {
		return nil, nil
	}
	kind := s.snapshot.State.Source.Text[g.Column]
	number := columnar.DecimalType(columnar.MaxDecimalDigits, 0)
	switch kind {
	case entity.NumberText:
		return g.TestAs(number, s.zone)
	case entity.MoneyText:
		plain := strings.NewReplacer("$", "", ",", "")
		if strings.Contains(g.Value, "$") { // it was copied from a row
			g.Value = plain.Replace(g.Value)
		}
		test, err := g.TestAs(number, s.zone)
		return func(value []byte) bool { return test([]byte(plain.Replace(string(value)))) }, err
	case entity.DateText:
		return g.TestAs(columnar.Type{Physical: columnar.Int32, Kind: columnar.KindDate}, s.zone)
	case entity.TimestampText:
		return g.TestAs(columnar.Type{Physical: columnar.Int64, Kind: columnar.KindTimestamp, Unit: time.Microsecond}, s.zone)
	default:
		return equalTextTest(g, kind == entity.CaselessText), nil
	}
}

// equalTextTest is nil for a guard that does not ask for or against one value.
func equalTextTest(g rule.Guard, isCaseless bool) func(value []byte) bool {
	if g.Op != rule.Equal && g.Op != rule.NotEqual {
		return nil
	}
	want, equal := bytes.TrimRight([]byte(g.Value), " "), bytes.Equal
	if isCaseless || uuidText.Match(want) {
		equal = bytes.EqualFold
	}
	// A database also takes a UUID in braces or without hyphens, but never writes it so.
	written := want
	if uuid.Validate(string(want)) == nil {
		written = []byte(uuid.MustParse(string(want)).String())
	}
	return func(value []byte) bool {
		value = bytes.TrimRight(value, " ")
		return (equal(value, want) || bytes.Equal(value, written)) == (g.Op == rule.Equal)
	}
}

var uuidText = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// checkLookalikes refuses a guard whose rows depend on an answer that the user has not given.
func (s *search) checkLookalikes() error {
	for _, c := range s.conditions {
		if err := s.lookalikes.CheckGuard(c.Guard, s.snapshot, s.Files, s.zone); err != nil {
			return err
		}
	}
	return nil
}

// checkSpellings refuses a guard that is likely mistyped. Once a row has matched, only
// guards that exclude a value can still be so.
func (s *search) checkSpellings(ctx context.Context, anyMatch bool) error {
	for _, c := range s.conditions {
		if anyMatch && c.Op == rule.Equal {
			continue
		}
		isCaseless := s.snapshot.State.Source.Text[c.Column] == entity.CaselessText
		anyCase := c.Test != nil || isCaseless || s.snapshot.State.Source.Table != "" && uuidText.MatchString(c.Value)
		if err := s.CheckSpelling(ctx, scan.Spelling{Guard: c.Guard, AnyCase: anyCase}); err != nil {
			return err
		}
	}
	return nil
}

// matcher returns nil for a file whose type cannot hold a value that is sought, if others
// may have another type. Call [search.checkTypes] after the last file.
func (s *search) matcher(file entity.File, f *columnar.File) (*rule.Matcher, error) {
	conditions := slices.Clone(s.conditions)
	for i := range conditions {
		conditions[i].Column = s.nameIn(f.Schema, conditions[i].Column)
		if c := s.conditions[i]; s.Definition != nil && c.Op == rule.Equal && c.Value != "" {
			s.types.see(f.Schema, c.Column)
			conditions[i] = s.followTypeChange(conditions[i], file, f.Schema)
		}
		place, found := f.Schema.Index(conditions[i].Column)
		if !found && f.Rows > 0 && conditions[i].Value != "" {
			s.types.miss(s.conditions[i].Column)
		}
		if found && s.snapshot.State.Source.Table != "" && f.Schema.Columns[place].Type.IsText() && !f.Schema.Columns[place].Constant {
			test, err := s.databaseTextTest(conditions[i].Guard)
			if err != nil {
				return nil, err
			}
			conditions[i].Test = test
		}
	}
	m, err := rule.NewMatcher(conditions, f.Schema, s.zone)
	seeksValues := !slices.ContainsFunc(conditions, func(c rule.Condition) bool { return c.Op != rule.Equal })
	switch {
	case !errors.Is(err, lake.ErrInvalid) || !seeksValues || len(s.snapshot.Files) == 0:
		return m, err
	case file.RemovedBy != "":
		return nil, nil
	case s.Definition != nil:
		s.types.refuse(err)
		return nil, nil
	}
	return nil, err
}

// eachMatch calls fn, perhaps for several at once, with what matches in each row
// group of f, and the number of the group's first row.
func eachMatch(ctx context.Context, m *rule.Matcher, f *columnar.File, trustFooter bool, fn func(group int, firstRow int64, found rule.Matches)) error {
	if m == nil {
		return nil
	}
	return new(scan.Workers[struct{}]).EachGroup(ctx, f, func(_ *struct{}, group int, firstRow int64) error {
		if f.Groups[group].Rows == 0 || trustFooter && m.RulesOut(f, group) {
			return nil
		}
		found, err := m.Match(ctx, f, group)
		if err == nil {
			fn(group, firstRow, found)
		}
		return err
	})
}
