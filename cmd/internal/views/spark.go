package views

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

func sparkName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// asciiName spells out the letters that Spark's catalog refuses in a name.
func asciiName(name string) string {
	var spelled strings.Builder
	for _, r := range name {
		if r > unicode.MaxASCII {
			fmt.Fprintf(&spelled, "_u%04x", r)
		} else {
			spelled.WriteRune(r)
		}
	}
	return spelled.String()
}

func sparkPlace(lake Lake, folder string) string {
	switch {
	case lake.Host == "":
		return folder
	case lake.isBlob():
		return fmt.Sprintf("wasbs://%s@%s/%s", lake.Container, lake.Host, folder)
	}
	return fmt.Sprintf("abfss://%s@%s/%s", lake.Container, lake.Host, folder)
}

// sparkView also serves Databricks. A permanent view cannot hold options, so one
// over folders goes through an external table, which can be dropped without its files.
func sparkView(v view) string {
	const create = "CREATE OR REPLACE VIEW %s AS\nSELECT%sFROM %s%s;"
	if v.Table != "" {
		from := "delta." + sparkName(sparkPlace(v.lake, v.lake.join(v.Table)))
		return fmt.Sprintf(create, sparkName(v.name), v.selectList(sparkName, asStored), from, v.sideFilter())
	}
	files := sparkName(v.name + "_files")
	list, from := " * ", files
	switch {
	case v.mayNameAbsentColumns():
		list, from = v.selectList(sparkName, v.sparkKey), files+"\nNATURAL LEFT JOIN ("+v.noRows(sparkName)+")"
	case v.hasCaptions() || slices.ContainsFunc(v.Columns, func(c Column) bool { return c.Stored && v.sparkKey(c) != "" }):
		list = v.selectList(sparkName, v.sparkKey)
	case len(v.Keys) > 0:
		list = " *"
		for _, c := range v.Columns {
			if key := v.sparkKey(c); key != "" {
				list += ",\n  " + key + " AS " + sparkName(c.Name)
			}
		}
		list += "\n"
	}
	return sparkFiles(v, files) + fmt.Sprintf(create, sparkName(v.name), list, from, "")
}

func sparkFiles(v view, name string) string {
	columns, filter := "", " pathGlobFilter '*.parquet',"
	if v.isEmpty() {
		typed := make([]string, len(v.Columns))
		for i, c := range v.Columns {
			typed[i] = sparkName(c.Name) + " " + sqlType(c.Kind)
		}
		columns = " (\n  " + strings.Join(typed, ",\n  ") + "\n)"
	}
	if v.OtherNames {
		filter = ""
	}
	place := sparkPlace(v.lake, escapeEach(v.lake.join(v.folder()), `\*?[]{}`, `\%c`))
	if v.namesBothSides() {
		place += "/{data,archive}"
	}
	// The rebase modes apply only to files that do not name their calendar.
	return fmt.Sprintf("DROP TABLE IF EXISTS %[1]s;\nCREATE TABLE %[1]s%[2]s USING parquet OPTIONS (\n"+
		"  path '%[3]s',\n"+
		"  recursiveFileLookup '%[4]t',%[5]s mergeSchema 'true',\n"+
		"  datetimeRebaseMode 'CORRECTED', int96RebaseMode 'CORRECTED');\n",
		name, columns, escapeEach(place, `\'`, `\%c`), v.side == "" || len(v.Keys) > 0, filter)
}

// sparkKey reads a partition key from each file's path. A partitioned table would
// not see a new folder until it was repaired, and cannot span both sides. As when
// Spark reads the folders by itself, a key hides a stored column of its name.
func (v view) sparkKey(c Column) string {
	position := slices.IndexFunc(v.Keys, func(key deltalog.Field) bool { return strings.EqualFold(key.Name, c.Name) })
	if position < 0 {
		return ""
	}
	kind := v.Keys[position].Kind
	value := fmt.Sprintf("regexp_extract(_metadata.file_path, '/[^/=]*=([^/]*)(/[^/]*){%d}$', 1)", len(v.Keys)-position)
	if kind == deltalog.String {
		// The path is a URI, and the folder's name was escaped before that.
		for range 2 {
			value = fmt.Sprintf("url_decode(replace(%s, '+', '%%2B'))", value)
		}
	}
	return fmt.Sprintf("CAST(nullif(nullif(%s, '%s'), '') AS %s)", value, partition.NullValue, sqlType(kind))
}
