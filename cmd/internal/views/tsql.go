package views

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

const tsqlText = "varchar(8000) COLLATE Latin1_General_100_BIN2_UTF8"

// tsqlName lets no line break through, since a line that says GO would end the batch.
func tsqlName(name string) string {
	return "[" + strings.NewReplacer("]", "]]", "\r", " ", "\n", " ").Replace(name) + "]"
}

func httpsPlace(lake Lake, folder string) string {
	lake = lake.inCloud()
	return (&url.URL{Scheme: "https", Host: lake.Host, Path: path.Join("/", lake.Container, lake.join(folder))}).String()
}

func tsqlView(v view, query string) string {
	return fmt.Sprintf("CREATE OR ALTER VIEW [dbo].%s AS\n%s;\nGO", tsqlName(v.name), query)
}

// endsLikeAView also matches the names that shortcutName makes of such a name.
var endsLikeAView = regexp.MustCompile(`(?i)_(live|archive|all)(_table)*$`)

// shortcutName keeps a table apart from the views in the schema that they share:
// the table of sales_archive must not have the name of a view of sales.
func (v view) shortcutName() string {
	if endsLikeAView.MatchString(v.ViewName) {
		return v.ViewName + "_table"
	}
	return v.ViewName
}

func fabricShortcut(v view) string {
	return fmt.Sprintf("-- Table shortcut %s: %s\n", v.shortcutName(), httpsPlace(v.lake, v.Table))
}

// fabricView leaves out nested columns, as the SQL analytics endpoint does.
func fabricView(v view) string {
	v.Columns = slices.DeleteFunc(slices.Clone(v.Columns), func(c Column) bool { return len(c.Parts) > 0 })
	return tsqlView(v, fmt.Sprintf("SELECT%sFROM [dbo].%s%s", v.selectList(tsqlName, asStored), tsqlName(v.shortcutName()), v.sideFilter()))
}

func synapseView(v view) string {
	switch {
	case v.Table != "":
		side := Column{Field: deltalog.Field{Name: table.SideColumn, Kind: deltalog.String}}
		from := openRowset(httpsPlace(v.lake, v.Table)+"/", "DELTA", append(slices.Clip(v.Columns), side))
		return tsqlView(v, "SELECT"+v.selectList(tsqlName, asStored)+from+v.sideFilter())
	case v.isEmpty():
		list := v.selectList(tsqlName, func(c Column) string { return tsqlCast("NULL", c.Kind) })
		return "-- The entity has no files yet. Print this view again once it has.\n" + tsqlView(v, "SELECT"+list+"WHERE 1 = 0")
	case v.side != "":
		return tsqlView(v, synapseFiles(v, 0))
	case v.namesBothSides():
		return tsqlView(v, synapseFiles(v, 1))
	}
	// A final /** would also read a README.md. So one pattern is for the files of
	// an entity that is not split, and one for those of its two sides.
	return tsqlView(v, synapseFiles(v, 0)+"\nUNION ALL\n"+synapseFiles(v, 1))
}

// synapseFiles selects the files that lie so many folders deep, above any partitions.
func synapseFiles(v view, depth int) string {
	pattern := strings.Repeat("/*", depth) + strings.Repeat("/*=*", len(v.Keys)) + "/*.parquet"
	if v.OtherNames {
		pattern = strings.TrimSuffix(pattern, ".parquet")
	}
	list := " * "
	if v.hasCaptions() || v.hasEarlierNames() || len(v.Keys) > 0 {
		list = v.selectList(tsqlName, func(c Column) string {
			position, isKey := v.key(c)
			if !isKey {
				return ""
			}
			// filepath counts the wildcards from 1, and each key has two.
			value := fmt.Sprintf("NULLIF([rows].filepath(%d), '%s')", depth+2*position+2, partition.NullValue)
			if v.NearlyNull[position] {
				value = "NULLIF(" + value + ", '')" // a cast would make it 0, or a day in 1900
			}
			return tsqlCast(value, c.Kind)
		})
	}
	stored := slices.DeleteFunc(slices.Clone(v.Columns), func(c Column) bool { return !c.Stored })
	return "SELECT" + list + openRowset(httpsPlace(v.lake, v.folder())+pattern, "PARQUET", stored)
}

// openRowset lists the columns, because inference would take them from one file,
// and an archive file may be older than the newest column. It leaves them to
// inference if it cannot name every type.
func openRowset(place, format string, columns []Column) string {
	from := fmt.Sprintf("FROM OPENROWSET(BULK %s, FORMAT = '%s')", quoteText(place), format)
	var lines []string
	for _, c := range columns {
		if tsqlType(c.Kind) == "" || strings.ContainsAny(strings.Join(c.names(), ""), "\r\n") {
			return from + " AS [rows]"
		}
		for _, name := range c.names() {
			lines = append(lines, "  "+tsqlName(name)+" "+tsqlType(c.Kind))
		}
	}
	return from + " WITH (\n" + strings.Join(lines, ",\n") + "\n) AS [rows]"
}

func tsqlCast(value string, kind deltalog.Kind) string {
	sqlType, _, _ := strings.Cut(tsqlType(kind), " COLLATE")
	return fmt.Sprintf("CAST(%s AS %s)", value, sqlType)
}

// tsqlType returns "" for a kind that has no plain type.
func tsqlType(kind deltalog.Kind) string {
	if _, _, isDecimal := kind.AsDecimal(); isDecimal {
		return string(kind)
	}
	return map[deltalog.Kind]string{
		deltalog.String: tsqlText, deltalog.Binary: "varbinary(8000)", deltalog.Boolean: "bit",
		deltalog.Integer: "int", deltalog.Long: "bigint", deltalog.Float: "real", deltalog.Double: "float",
		deltalog.Date: "date", deltalog.Timestamp: "datetime2",
	}[kind]
}
