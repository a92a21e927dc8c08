package rule

import (
	"cmp"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/manifest"
)

// ColumnsFor returns the columns of a schema that hold the named one: first the one of
// that name in any case, and then those that have its field under other captions.
func ColumnsFor(schema *columnar.Schema, name string) []int {
	names := make([]string, len(schema.Columns))
	for i, c := range schema.Columns {
		names[i] = c.Name
	}
	columns := manifest.OtherCaptions(names, name)
	if column, ok := schema.Find(name); ok {
		columns = slices.DeleteFunc(columns, func(other int) bool { return other == column })
		columns = slices.Insert(columns, 0, column)
	}
	return columns
}

// FindColumn returns the first of [ColumnsFor], which is the one that a rule reads.
func FindColumn(schema *columnar.Schema, name string) (int, bool) {
	if columns := ColumnsFor(schema, name); len(columns) > 0 {
		return columns[0], true
	}
	return -1, false
}

// CompanyIndex finds the column that holds a row's company: $Company, or else a
// partition key that is named company in any case.
func CompanyIndex(schema *columnar.Schema) (int, bool) {
	if column, ok := schema.Index(CompanyColumn); ok {
		return column, true
	}
	column := slices.IndexFunc(schema.Columns, func(c columnar.Column) bool {
		return c.Constant && strings.EqualFold(strings.TrimPrefix(c.Name, "$"), "company")
	})
	return column, column >= 0
}

// DateNames returns the names in a rule's Column: one, or several partition keys.
// isColumn says whether a name is that of a column, which may have a comma in it.
func DateNames(column string, isColumn func(name string) bool) []string {
	if isColumn(column) {
		return []string{column}
	}
	names := strings.Split(column, ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

// MatchKeys returns a list such as "Year, Month" with the exact names of the
// partition keys, or nothing if typed names no key in a list.
func MatchKeys(typed string, keys []string) (string, error) {
	if !strings.Contains(typed, ",") || slices.Contains(keys, typed) {
		return "", nil
	}
	candidates := make([]manifest.Candidate, len(keys))
	for i, key := range keys {
		candidates[i].Name = key
	}
	var (
		matched []string
		unknown error
	)
	for part := range strings.SplitSeq(typed, ",") {
		if key, err := manifest.Match("partition key", part, candidates); err == nil {
			matched = append(matched, key)
		} else {
			unknown = err
		}
	}
	if len(matched) > 0 && unknown != nil {
		return "", lake.Invalidf("a date in several parts must be made of partition keys: %w", unknown)
	}
	return strings.Join(matched, ","), nil
}

// dateKeys returns the partition keys that date a schema's rows, or nil if a
// stored column does, or nothing.
func (r Rule) dateKeys(schema *columnar.Schema) ([]columnar.Constant, error) {
	has := func(name string) bool { _, ok := schema.Find(name); return ok }
	names := DateNames(r.Column, has)
	var keys []columnar.Constant
	for _, name := range names {
		if column, ok := schema.Find(name); ok {
			if key, isKey := schema.Constant(column); isKey {
				keys = append(keys, key)
			}
		}
	}
	if len(names) == 1 || !slices.ContainsFunc(names, has) {
		return keys, nil
	}
	if len(keys) < len(names) || len(keys) > len(notOfUnit) {
		return nil, lake.Invalidf("the date column %q is not two or three partition keys, such as year,month or year,month,day; "+
			"a date inside the files must be one column", r.Column)
	}
	for i, key := range keys {
		if notOfUnit[i].MatchString(key.Name) {
			return nil, lake.Invalidf("the key %q in %q would be read as the %s; "+
				"name the year, the month and perhaps the day, in that order, or the year alone", key.Name, r.Column, [...]string{"year", "month", "day"}[i])
		}
	}
	return keys, nil
}

// notOfUnit matches the names of keys that cannot mean the year, the month and
// the day. Their values alone would not tell: quarter=2 looks like February.
var notOfUnit = [...]*regexp.Regexp{
	regexp.MustCompile(`(?i)^(month|day)$`),
	regexp.MustCompile(`(?i)^(q|w|d|dd|h|hh|wk|kw|doy)$|quart|qtr|week|day|hour|half`),
	regexp.MustCompile(`(?i)^(q|w|m|mm|h|hh|wk|kw|dow|month)$|quart|qtr|week|hour`),
}

// period is the days that a folder's name stands for, as day numbers.
type period struct{ first, last int32 }

func blankPeriod() period { return period{calendar.Blank, calendar.Blank} }

func (p period) dates() calendar.Range {
	if p.last == calendar.Blank {
		return calendar.Range{Known: true}
	}
	return calendar.Range{Known: true, First: calendar.DayAt(p.first), Last: calendar.DayAt(p.last)}
}

var (
	yearAndQuarter = regexp.MustCompile(`^(\d{4})[-_]?[qQ]([1-4])$`)
	// The forms in which one key gives a year, and perhaps a month and a day. Digits
	// alone must start with a likely year, so that 230405 is not May of 2304.
	dateForms = []*regexp.Regexp{
		regexp.MustCompile(`^(\d{4}|1)(?:\.0)?$`),
		regexp.MustCompile(`^(\d{4})[-_/.](\d\d?)(?:[-_/.](\d\d?))?$`),
		regexp.MustCompile(`^((?:19|20|21)\d\d)(\d\d)(\d\d)?$`),
	}
)

// periodOf reads the date keys of one partition. A null in any makes it blank.
func periodOf(keys []columnar.Constant, zone *time.Location) (period, error) {
	var values, folders []string
	for _, key := range keys {
		value := strings.TrimSpace(key.Value)
		// DuckDB wrote a null as NULL in its older versions, and still reads it so.
		if key.Null || value == "" || value == "NULL" {
			return blankPeriod(), nil
		}
		values, folders = append(values, value), append(folders, key.Name+"="+key.Value)
	}
	days, ok := periodOfParts(values)
	if len(values) == 1 {
		days, ok = periodOfText(values[0], zone)
	}
	if !ok {
		return period{}, lake.Invalidf("the partition %.120q gives no date; name one key with values like 2025-01-31, 20250131, "+
			"2025-01 or 2025, or keys that hold numbers as year,month or year,month,day, or a column in the files", strings.Join(folders, "/"))
	}
	return days, nil
}

func periodOfText(text string, zone *time.Location) (period, bool) {
	// Writers put a timestamp in a folder's name as their own clock shows it.
	if len(text) <= len(time.DateOnly) || !strings.ContainsAny(text[len(time.DateOnly):], "Z+-") {
		zone = time.UTC
	}
	if day := dayOfText([]byte(text), zone); day != notADate {
		return period{day, day}, true
	}
	if parts := yearAndQuarter.FindStringSubmatch(text); parts != nil {
		lastMonth := 3 * int(parts[2][0]-'0')
		start, _ := periodOfParts([]string{parts[1], strconv.Itoa(lastMonth - 2)})
		end, ok := periodOfParts([]string{parts[1], strconv.Itoa(lastMonth)})
		return period{min(start.first, end.first), end.last}, ok
	}
	for _, form := range dateForms {
		if parts := form.FindStringSubmatch(text); parts != nil {
			return periodOfParts(slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" }))
		}
	}
	return period{}, false
}

// periodOfParts takes a year, and perhaps a month and a day.
func periodOfParts(parts []string) (period, bool) {
	numbers := [3]int{0, 1, 1}
	for i, part := range parts {
		// Pandas turns whole numbers into floats where some are null.
		n, err := strconv.ParseUint(strings.TrimSuffix(part, ".0"), 10, 16)
		if err != nil {
			return period{}, false
		}
		numbers[i] = int(n)
	}
	const blankYearInAL, firstYear, lastYear = 1, 1753, 9999
	year, month, day := numbers[0], time.Month(numbers[1]), numbers[2]
	start := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if start.Month() != month || start.Day() != day || year != blankYearInAL && (year < firstYear || year > lastYear) {
		return period{}, false
	}
	first := calendar.DayIn(start, time.UTC)
	if first == calendar.Blank {
		return blankPeriod(), true
	}
	var length [3]int
	length[len(parts)-1] = 1
	return period{first, calendar.DayIn(start.AddDate(length[0], length[1], length[2]), time.UTC) - 1}, true
}

// CutsInside returns the days that a partition's keys give to its rows, and whether
// a cutoff falls inside them. Such rows stay live, though some may be older.
func (r Rule) CutsInside(keys []columnar.Constant) (calendar.Range, bool) {
	if len(keys) == 0 {
		return calendar.Range{}, false
	}
	schema := (&columnar.Schema{}).WithConstants(keys)
	// The time zone moves only instants, and those never span days.
	rt, err := Rule{Column: r.Column, Before: r.Before, CompanyBefore: r.CompanyBefore}.Bind(schema)
	if err != nil {
		return calendar.Range{}, false
	}
	cutoffs := []int32{rt.cutoff}
	if _, companyIsKey := CompanyIndex(schema); !companyIsKey {
		cutoffs = slices.AppendSeq(cutoffs, maps.Values(rt.companyCutoffs))
	}
	days := rt.folderDays
	return days.dates(), slices.ContainsFunc(cutoffs, func(cutoff int32) bool { return days.first < cutoff && cutoff <= days.last })
}

// DatesByKeys proposes the keys of a partition that date its rows, in the form of
// a rule's Column, or returns nothing.
func DatesByKeys(keys []columnar.Constant) string {
	var parts []string
	for _, unit := range []string{"year", "month", "day"} {
		at := slices.IndexFunc(keys, func(key columnar.Constant) bool { return strings.EqualFold(key.Name, unit) })
		if at < 0 {
			break
		}
		parts = append(parts, keys[at].Name)
	}
	if len(parts) > 1 {
		return strings.Join(parts, ",")
	}
	for _, key := range keys {
		// Four digits alone may as well number a store.
		if _, ok := periodOfText(key.Value, time.UTC); ok && len(key.Value) > len("2025") {
			return key.Name
		}
	}
	return strings.Join(parts, ",")
}

// keyComparer compares a partition key's values, which are all text, as readers
// would type them: month=04 equals 4, and comes before 10.
func (g Guard) keyComparer(zone *time.Location) comparer {
	wantNumber, isNumber := numberOf(g.Value)
	wantTime, hasTime, isTime := calendar.ParseISO(g.Value)
	isBool := g.isBool()
	return func(value []byte) (int, bool) {
		text := string(value)
		if got, ok := numberOf(text); ok && isNumber {
			return got.Cmp(wantNumber), true
		}
		if got, _, ok := calendar.ParseISO(text); ok && hasTime && isTime {
			return got.Compare(wantTime), dayOfText(value, zone) != calendar.Blank
		}
		if days, ok := periodOfText(text, zone); ok && isTime && days.first == days.last {
			return cmp.Compare(days.last, calendar.DayIn(wantTime, time.UTC)), days.last != calendar.Blank
		}
		switch {
		case isBool:
			return strings.Compare(strings.ToLower(text), strings.ToLower(g.Value)), true
		case isNumber || isTime:
			// Other text, such as year=unknown, differs but is neither less nor greater.
			return 1, g.Op == NotEqual && text != ""
		}
		return strings.Compare(text, g.Value), true
	}
}

// namesCode reports whether the guard asks for or against one value of a key that holds codes.
func (g Guard) namesCode(keys []string) bool {
	return g.Value != "" && (g.Op == Equal || g.Op == NotEqual) && g.isOn(keys)
}

func (g Guard) isOn(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, g.Column) })
}

// suitsKey refuses a guard that would compare a key's date with what is no date,
// or its month or year with one day.
func (g Guard) suitsKey(value string) error {
	if g.Value == "" {
		return nil
	}
	_, _, wantsDate := calendar.ParseISO(g.Value)
	if _, _, isDate := calendar.ParseISO(value); isDate && !wantsDate {
		return lake.Invalidf("guard %s: the partition key holds dates such as %s, so give a date like 2025-01-01", g, value)
	}
	if days, ok := periodOfText(value, time.UTC); ok && wantsDate && days.first != days.last {
		return lake.Invalidf("guard %s: the partition key holds values such as %s, so give one of that form", g, value)
	}
	return nil
}

func numberOf(text string) (*big.Rat, bool) {
	if len(text) > maxNumberBytes || !plainNumber.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}
