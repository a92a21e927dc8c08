package consolidate

import (
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/rewrite"
)

// columnSet numbers a list of column names.
type columnSet uint32

const noColumns columnSet = 0

// columnSets holds the few lists of columns that links refer to.
type columnSets struct {
	table   *rewrite.Table
	headers []*header
	names   [][]string
	byName  map[string]columnSet
	// By header: the columns that it lacks, and those that tell whether a row changed.
	lacking, compared []columnSet
	divisions         map[division][2]columnSet
}

type division struct {
	set    columnSet
	header int
}

func newColumnSets(t *rewrite.Table, headers []*header) *columnSets {
	c := &columnSets{
		table: t, headers: headers, names: [][]string{nil},
		byName: map[string]columnSet{"": noColumns}, divisions: map[division][2]columnSet{},
	}
	var all []string
	for _, column := range t.Columns {
		all = append(all, column.Name)
	}
	whole := c.intern(all)
	for _, h := range headers {
		_, lacks := c.divide(whole, h.number)
		c.lacking, c.compared = append(c.lacking, lacks), append(c.compared, c.intern(slices.Sorted(slices.Values(h.comparedNames))))
	}
	return c
}

func (c *columnSets) intern(names []string) columnSet {
	key := strings.Join(names, "\n")
	set, ok := c.byName[key]
	if !ok {
		set, c.names = columnSet(len(c.names)), append(c.names, names)
		c.byName[key] = set
	}
	return set
}

// divide parts set into the columns that a header has, and the others.
func (c *columnSets) divide(set columnSet, header int) (has, lacks columnSet) {
	parts, ok := c.divisions[division{set, header}]
	if !ok {
		var with, without []string
		for _, name := range c.names[set] {
			place, _ := c.table.Index(name)
			if _, ok := c.headers[header].fieldOf[place]; ok {
				with = append(with, name)
			} else {
				without = append(without, name)
			}
		}
		parts = [2]columnSet{c.intern(with), c.intern(without)}
		c.divisions[division{set, header}] = parts
	}
	return parts[0], parts[1]
}
