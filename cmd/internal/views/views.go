// Package views writes the definitions with which query engines read an entity:
// from its Delta table if it has one, and otherwise from its folders.
package views

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// Engine is a query engine.
type Engine string

// The engines that there are views for.
const (
	Synapse    Engine = "synapse"
	Spark      Engine = "spark"
	DuckDB     Engine = "duckdb"
	Fabric     Engine = "fabric"
	Databricks Engine = "databricks"
	PowerBI    Engine = "powerbi"
)

// EngineNames lists the engines for a message.
const EngineNames = "synapse, spark, duckdb, fabric, databricks or powerbi"

// UnmarshalText reads an engine's name in any case.
func (e *Engine) UnmarshalText(text []byte) error {
	switch engine := Engine(strings.ToLower(string(text))); engine {
	case Synapse, Spark, DuckDB, Fabric, Databricks, PowerBI:
		*e = engine
		return nil
	default:
		return fmt.Errorf("%q is not an engine; choose %s", text, EngineNames)
	}
}

// NeedsTable reports whether the engine's views read Delta tables only.
func (e Engine) NeedsTable() bool { return e == Fabric || e == Databricks }

// Comment returns a line of text as a comment in the engine's language.
func (e Engine) Comment(line string) string {
	if e == PowerBI {
		return "// " + line
	}
	return "-- " + line
}

// Lake is where readers find a lake.
type Lake struct {
	// Host, such as contoso.dfs.core.windows.net, is empty for a folder.
	Host      string
	Container string
	// Path is the folder, or the path in the container, with forward slashes.
	Path string
}

// isBlob reports whether readers are to use the Blob endpoint, as they must on an
// account without a hierarchical namespace that has soft delete.
func (l Lake) isBlob() bool { return strings.Contains(l.Host, ".blob.") }

// join returns a folder of the lake, from the root of its container or file system.
func (l Lake) join(folder string) string {
	if strings.HasPrefix(l.Path, "//") {
		return "/" + path.Join(l.Path, folder) // a Windows share
	}
	return path.Join(l.Path, folder)
}

// inCloud returns the lake itself, or for a folder a stand-in that the user replaces.
func (l Lake) inCloud() Lake {
	if l.Host == "" {
		return Lake{Host: "ACCOUNT.dfs.core.windows.net", Container: "CONTAINER"}
	}
	return l
}

// View is one definition.
type View struct {
	Engine Engine `json:"engine"`
	Entity string `json:"entity"`
	Rows   string `json:"rows"` // live, archive or all
	Name   string `json:"name"`
	// SQL is Power Query M for Power BI.
	SQL string `json:"sql"`
}

// view is what an engine's definition is written from.
type view struct {
	Entity
	lake Lake
	name string
	// side is empty for the view of all rows.
	side string
}

// For returns an entity's views. One that has no table and is not split gets only
// the view of all rows, which goes on working once it is.
func For(engine Engine, lake Lake, entity Entity) []View {
	if entity.Table == "" && engine.NeedsTable() || len(entity.Columns) == 0 {
		return nil
	}
	rows := []string{"live", "archive", "all"}
	if !entity.Split && entity.Table == "" {
		rows = rows[2:]
	}
	write := map[Engine]func(view) string{
		Synapse: synapseView, Fabric: fabricView, Spark: sparkView, Databricks: sparkView, DuckDB: duckDBView, PowerBI: powerQuery,
	}[engine]
	var views []View
	for i, which := range rows {
		v := view{Entity: entity, lake: lake, name: entity.ViewName + "_" + which, side: strings.TrimSuffix(which, "all")}
		if engine == Spark {
			v.name = asciiName(v.name)
		}
		text := write(v)
		if i == 0 && engine == Fabric {
			text = fabricShortcut(v) + text
		}
		views = append(views, View{Engine: engine, Entity: entity.Name, Rows: which, Name: v.name, SQL: text})
	}
	return views
}

// Preamble returns the lines of a comment on how to use an engine's views.
func Preamble(engine Engine, lake Lake) []string {
	lines := map[Engine][]string{
		Synapse:    {"Synapse serverless SQL: run this in a database of your own, not in master."},
		Spark:      {"Spark SQL: run this once, and again when an entity's columns change.", "A session that outlasts a run must REFRESH TABLE each view over folders."},
		DuckDB:     {"DuckDB"},
		Fabric:     {"Fabric: add the table shortcuts to a lakehouse, then run this in its SQL analytics endpoint."},
		Databricks: {"Databricks SQL: run this in a schema of your own, with read access to the lake's external location."},
		PowerBI:    {"Power BI: paste each query into the advanced editor of a blank query, and give it the name above it."},
	}[engine]
	switch {
	case lake.Host == "" && (engine == Synapse || engine == Fabric):
		lines = append(lines, "It cannot read this lake where it is. Replace ACCOUNT and CONTAINER, or print the views again with --location.")
	case lake.Host != "" && engine == DuckDB:
		lines = []string{"DuckDB: sign in first, with CREATE SECRET (TYPE azure, ...)."}
	}
	return lines
}

// folder returns the folder of the entity that holds the view's files.
func (v view) folder() string {
	return path.Join(v.Root, map[string]string{"live": "data", "archive": "archive"}[v.side])
}

// namesBothSides reports whether the view reads data/ and archive/, and not all of
// the folder that holds them.
func (v view) namesBothSides() bool { return v.side == "" && v.Split && v.HasProducer }

// isEmpty reports whether there is neither a table nor a file to read.
func (v view) isEmpty() bool { return v.Table == "" && !v.HasFiles }

// sideFilter returns the clause that picks a side's rows from the table.
func (v view) sideFilter() string {
	if v.side == "" || v.Table == "" {
		return ""
	}
	return fmt.Sprintf("\nWHERE %s = '%s'", table.SideColumn, v.side)
}

// key returns the position of a partition key that only the folder names hold.
func (v view) key(c Column) (position int, isKey bool) {
	position = slices.IndexFunc(v.Keys, func(key deltalog.Field) bool { return key.Name == c.Name })
	return position, position >= 0 && !c.Stored
}

// selectList returns every column under its caption. value gives a column's
// expression, or "" for the column itself.
func (v view) selectList(quote func(string) string, value func(Column) string) string {
	items := make([]string, len(v.Columns))
	for i, c := range v.Columns {
		items[i] = quote(c.Name)
		if len(c.Earlier) > 0 {
			items[i] = "COALESCE(" + joinEach(c.names(), quote) + ")"
		}
		if expression := value(c); expression != "" {
			items[i] = expression
		}
		if items[i] != quote(c.Caption) {
			items[i] += " AS " + quote(c.Caption)
		}
	}
	return "\n  " + strings.Join(items, ",\n  ") + "\n"
}

// joinEach lists what write makes of each name.
func joinEach(names []string, write func(string) string) string {
	written := make([]string, len(names))
	for i, name := range names {
		written[i] = write(name)
	}
	return strings.Join(written, ", ")
}

// noRows returns a query without rows that has every name of every stored column. Beside
// it, a view can name a column that none of its files has, or has any longer.
func (v view) noRows(quote func(string) string) string {
	var nulls []string
	for _, c := range v.Columns {
		null := "NULL"
		if c.Kind != "" && len(c.Parts) == 0 {
			null = "CAST(NULL AS " + sqlType(c.Kind) + ")"
		}
		nulls = append(nulls, joinEach(c.names(), func(name string) string { return null + " AS " + quote(name) }))
	}
	return "SELECT " + strings.Join(nulls, ", ") + " WHERE false"
}

func asStored(Column) string { return "" }

func (v view) hasCaptions() bool {
	return slices.ContainsFunc(v.Columns, func(c Column) bool { return c.Caption != c.Name })
}

// hasEarlierNames reports whether the files have some field under several names.
func (v view) hasEarlierNames() bool {
	return slices.ContainsFunc(v.Columns, func(c Column) bool { return len(c.Earlier) > 0 })
}

// mayNameAbsentColumns reports whether the view lists a column that none of its own
// files may have, so that it needs [view.noRows].
func (v view) mayNameAbsentColumns() bool { return v.hasEarlierNames() || v.hasCaptions() && v.Uneven }

// sqlType spells a type as DuckDB and Spark both understand it.
func sqlType(kind deltalog.Kind) string {
	if kind == deltalog.Long {
		return "BIGINT"
	}
	return strings.ToUpper(string(kind))
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// escapeEach writes each character of text that is in special by format.
func escapeEach(text, special, format string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune(special, r) {
			fmt.Fprintf(&escaped, format, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
