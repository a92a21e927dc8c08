package views

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// duckDBFileColumn holds the path of each row's file.
const duckDBFileColumn = "lakearchive_file"

func duckDBName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// duckDBPlace uses the Blob endpoint, since DuckDB's abfss:// allows ** only at the end of a path.
func duckDBPlace(lake Lake, folder string) string {
	if lake.Host == "" {
		return folder
	}
	return fmt.Sprintf("az://%s/%s/%s", strings.Replace(lake.Host, ".dfs.", ".blob.", 1), lake.Container, folder)
}

// duckDBNoShortcut is always true. Without it, DuckDB 1.5 answers count(*) over a single file from
// its footer, and fails at the column with the file's name.
const duckDBNoShortcut = " AND random() < 2"

func duckDBView(v view) string {
	list, from := " * ", ""
	switch {
	case v.Table != "":
		list = " * EXCLUDE (" + table.SideColumn + ") "
		from = fmt.Sprintf("delta_scan(%s)", quoteText(duckDBPlace(v.lake, v.lake.join(v.Table))))
	case v.isEmpty():
		return duckDBEmptyView(v)
	default:
		from = fmt.Sprintf("(SELECT * EXCLUDE (%[1]s)%[5]s\n  FROM read_parquet(%[2]s, union_by_name = true, %[3]s, filename = '%[1]s')\n"+
			"  WHERE regexp_matches(replace(%[1]s, '\\', '/'), %[4]s)%[6]s"+duckDBNoShortcut+")",
			duckDBFileColumn, duckDBFiles(v), duckDBKeys(v), quoteText(dataFilePattern(v)), duckDBNulls(v), duckDBKeyCheck(v))
	}
	if v.mayNameAbsentColumns() {
		from = fmt.Sprintf("(FROM %s\n  UNION ALL BY NAME %s)", from, v.noRows(duckDBName))
	}
	if v.hasCaptions() || v.hasEarlierNames() {
		list = v.selectList(duckDBName, asStored)
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS\nSELECT%sFROM %s%s;", duckDBName(v.name), list, from, v.sideFilter())
}

// dataFilePattern matches the end of a data file's path. DuckDB's own patterns also find
// hidden files, and those in a folder such as _temporary or _backup.
func dataFilePattern(v view) string {
	return "(^|/)" + regexp.QuoteMeta(path.Base(v.Root)) + "/(data/|archive/)?" + strings.Repeat("[^/]+=[^/]*/", len(v.Keys)) + "[^/_.][^/]*$"
}

func duckDBFiles(v view) string {
	if v.namesBothSides() {
		live, archive := v, v
		live.side, archive.side = "live", "archive"
		return "[" + duckDBFiles(live) + ", " + duckDBFiles(archive) + "]"
	}
	pattern := "*.parquet"
	if v.OtherNames {
		pattern = "[!_.]*"
	}
	if v.side == "" || len(v.Keys) > 0 {
		pattern = "**/" + pattern
	}
	return quoteText(duckDBPlace(v.lake, escapeEach(v.lake.join(v.folder()), "*?[", "[%c]")) + "/" + pattern)
}

// duckDBKeys gives the keys the types that they have in a table.
func duckDBKeys(v view) string {
	if len(v.Keys) == 0 {
		return "hive_partitioning = false"
	}
	types := make([]string, len(v.Keys))
	for i, key := range v.Keys {
		types[i] = quoteText(key.Name) + ": " + quoteText(sqlType(key.Kind))
	}
	return "hive_partitioning = true, hive_types = {" + strings.Join(types, ", ") + "}"
}

// duckDBKeyCheck fails a query at a later folder whose value the key's type would change, as it would 01 or 1.5.
// It fails every query if a folder above the dataset names a column, since DuckDB would take that value.
func duckDBKeyCheck(v view) string {
	above := strings.ToLower("/" + v.lake.join(v.Root))
	for _, c := range v.Columns {
		if len(v.Keys) > 0 && strings.Contains(above, "/"+strings.ToLower(c.Name)+"=") {
			return "\n  AND error(" + quoteText("a folder above the dataset names its column "+c.Name+"; read its Delta table instead") + ")"
		}
	}
	if !slices.ContainsFunc(v.Keys, func(key deltalog.Field) bool { return key.Kind != deltalog.String }) {
		return ""
	}
	return fmt.Sprintf("\n  AND CASE WHEN regexp_matches(%[1]s, %[2]s) OR NOT regexp_matches(%[1]s, %[3]s) THEN true\n"+
		"    ELSE error(%[4]s || ' has a partition value of another type; print the views again') END",
		`replace(`+duckDBFileColumn+`, '\', '/')`, quoteText(typedKeysPattern(v)), quoteText(dataFilePattern(v)), duckDBFileColumn)
}

// typedKeysPattern matches the end of a path whose partition values all have their key's type.
func typedKeysPattern(v view) string {
	var pattern strings.Builder
	for _, key := range v.Keys {
		fmt.Fprintf(&pattern, "/[^/]+=(%s|%s)?", table.KeyPattern(key), partition.NullValue)
	}
	return pattern.String() + "/[^/]*$"
}

// duckDBNulls makes an empty key null and keeps the word NULL as text, where DuckDB does the
// opposite. The other keys are left alone, since DuckDB cannot skip folders by a key that is computed.
func duckDBNulls(v view) string {
	var replaced []string
	for i, key := range v.Keys {
		if v.NearlyNull[i] && key.Kind == deltalog.String {
			word := fmt.Sprintf(`regexp_extract(replace(%s, '\', '/'), '(?i)=(null)(/[^/]*){%d}$', 1)`, duckDBFileColumn, len(v.Keys)-i)
			replaced = append(replaced, fmt.Sprintf("nullif(coalesce(%[1]s, %[2]s), '') AS %[1]s", duckDBName(key.Name), word))
		}
	}
	if len(replaced) == 0 {
		return ""
	}
	return "\n  REPLACE (" + strings.Join(replaced, ", ") + ")"
}

// duckDBEmptyView fails as soon as there are files, rather than go on showing no rows.
func duckDBEmptyView(v view) string {
	list := v.selectList(duckDBName, func(c Column) string { return "NULL::" + sqlType(c.Kind) })
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS\nSELECT%sFROM glob(%s)\nWHERE error(file || ' has arrived; print the views again');",
		duckDBName(v.name), list, duckDBFiles(v))
}
