package intake

import (
	"slices"

	"github.com/lakearchive/lakearchive/lake/columnar"
)

// A dataset declares no key, so a new version of a stored row is recognised by
// guesses. A file is an addition only if most of its rows are new by every guess.
const (
	// byFirstColumn goes by the first column and the date. It finds rows whose
	// values have been corrected. Where no column can name a row, it is the date alone.
	byFirstColumn = iota
	// byLeadingColumns does the same for a file that starts with dates, or with
	// columns that have one value, such as the company. It reaches up to the first other column.
	byLeadingColumns
	// byContent goes by all columns but those that a job may stamp on its rows,
	// such as the time of the load. It finds rows that have been loaded again.
	byContent
	guesses
)

// likelyKeys returns the columns of each guess, or none where a file allows no
// guess. dateColumn is that of the rule, if there is one.
func likelyKeys(f *columnar.File, dateColumn string) (keys [guesses][]string) {
	var (
		columns = f.Schema.Stored().Columns
		// date holds the rule's column, or else the first date or timestamp.
		date, leading, content []string
		// varying holds the columns of content that are no dates.
		varying []int
		stamps  int
	)
	for i, c := range columns {
		if c.Nested {
			continue
		}
		isDate := c.Name == dateColumn || c.Type.Kind == columnar.KindDate || c.Type.Kind == columnar.KindTimestamp
		if c.Name == dateColumn || isDate && date == nil {
			date = []string{c.Name}
		}
		if !isDate && len(varying) == 0 {
			leading = append(leading, c.Name)
		}
		if c.Name != dateColumn && (c.Type.Kind == columnar.KindTimestamp || f.Rows > 1 && f.HasOneValue(i)) {
			stamps++
			continue
		}
		content = append(content, c.Name)
		if !isDate {
			varying = append(varying, i)
		}
	}

	if len(columns) > 0 && mayIdentify(columns[0]) {
		keys[byFirstColumn] = slices.Compact(slices.Concat([]string{columns[0].Name}, date))
	}
	if len(varying) > 0 && varying[0] > 0 && mayIdentify(columns[varying[0]]) {
		keys[byLeadingColumns] = slices.Concat(leading, date)
	}
	if keys[byFirstColumn] == nil && keys[byLeadingColumns] == nil {
		keys[byFirstColumn] = date
	}
	// One column alone may as well name the sensors that report every hour.
	if stamps > 0 && len(varying) > 1 {
		keys[byContent] = content
	}
	return keys
}

// mayIdentify reports whether a column holds whole numbers or text.
func mayIdentify(c columnar.Column) bool {
	return !c.Nested && slices.Contains([]columnar.Kind{columnar.KindInt, columnar.KindUint, columnar.KindText}, c.Type.Kind)
}
