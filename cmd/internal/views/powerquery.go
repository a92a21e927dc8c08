package views

import (
	"fmt"
	"path"
	"strings"

	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// mText writes a text literal of Power Query M, in which #( starts an escape.
func mText(text string) string {
	return `"` + strings.NewReplacer(`"`, `""`, "#(", "#(#)(", "\r", "#(cr)", "\n", "#(lf)").Replace(text) + `"`
}

// steps is a query in which each step works on the one before it.
type steps struct {
	lines []string
	last  string
}

func (s *steps) add(name, expression string) {
	s.lines, s.last = append(s.lines, "    "+name+" = "+expression), name
}

// then adds a step that passes the last one to a function.
func (s *steps) then(name, function, arguments string) {
	s.add(name, fmt.Sprintf("%s(%s, %s)", function, s.last, arguments))
}

func powerQuery(v view) string {
	var query steps
	if v.Table != "" {
		query.readTable(v)
	} else {
		query.readFiles(v)
	}
	if v.hasCaptions() {
		var pairs []string
		for _, c := range v.Columns {
			if c.Caption != c.Name {
				pairs = append(pairs, fmt.Sprintf("{%s, %s}", mText(c.Name), mText(c.Caption)))
			}
		}
		missing := ""
		if v.mayNameAbsentColumns() {
			missing = ", MissingField.UseNull"
		}
		query.then("Captions", "Table.RenameColumns", "{\n        "+strings.Join(pairs, ",\n        ")+"}"+missing)
	}
	return fmt.Sprintf("// %s\nlet\n%s\nin\n    %s", v.name, strings.Join(query.lines, ",\n"), query.last)
}

func (s *steps) readTable(v view) {
	if v.lake.Host == "" {
		s.add("Folder", fmt.Sprintf("Folder.Contents(%s)", mText(v.lake.join(v.Table))))
	} else {
		v.lake.Host = strings.Replace(v.lake.Host, ".blob.", ".dfs.", 1) // only this connector lists folders
		s.add("Folder", fmt.Sprintf("AzureStorage.DataLake(%s, [HierarchicalNavigation = true])", mText(httpsPlace(v.lake, v.Table))))
	}
	s.add("Source", "DeltaLake.Table(Folder)")
	if v.side != "" {
		s.then("Side", "Table.SelectRows", fmt.Sprintf("each [%s] = %s", table.SideColumn, mText(v.side)))
	}
	s.then("Rows", "Table.RemoveColumns", mText(table.SideColumn))
}

// readFiles picks the data files itself, since the file view also lists staged
// files and notes.
func (s *steps) readFiles(v view) {
	if v.isEmpty() {
		fields := make([]string, len(v.Columns))
		for i, c := range v.Columns {
			fields[i] = "#" + mText(c.Name) + " = nullable " + mType(c.Kind)
		}
		s.lines = append(s.lines, "    /* The entity has no files yet. Print this query again once it has. */\n"+
			"    Rows = #table(type table [\n        "+strings.Join(fields, ",\n        ")+"], {})")
		s.last = "Rows"
		return
	}
	fullName, folder := `[Folder Path] & [Name]`, v.lake.join(v.folder())
	switch {
	case v.lake.Host == "":
		s.add("Source", fmt.Sprintf("Folder.Files(%s)", mText(folder)))
	case v.lake.isBlob():
		fullName = "[Name]"
		s.add("Container", fmt.Sprintf("AzureStorage.Blobs(%s)", mText("https://"+v.lake.Host+"/"+v.lake.Container)))
		s.then("Source", "Table.SelectRows", fmt.Sprintf("each Text.StartsWith([Name], %s)", mText(folder+"/")))
	default:
		s.add("Source", fmt.Sprintf("AzureStorage.DataLake(%s)", mText(httpsPlace(v.lake, v.folder()))))
	}
	s.then("Paths", "Table.AddColumn", fmt.Sprintf(`"Parts", each List.Reverse(Text.SplitAny(%s, "/\"))`, fullName))
	isData := `not List.Contains({"_", "."}, Text.Start([Parts]{0}, 1))`
	if !v.OtherNames {
		isData = `[Extension] = ".parquet" and ` + isData
	}
	if v.HasProducer && v.Split {
		isData += fmt.Sprintf(` and List.Contains({"data", "archive"}, [Parts]{%d})`, len(v.Keys)+1)
	} else if v.HasProducer {
		isData += ` and not List.Contains([Parts], "_temporary")`
	} else {
		isData += fmt.Sprintf(` and List.Contains({"data", "archive", %s}, [Parts]{1})`, mText(path.Base(v.Root)))
	}
	s.then("Files", "Table.SelectRows", "each "+isData)
	rows := "Parquet.Document(file[Content])"
	for _, c := range v.Columns {
		if position, isKey := v.key(c); isKey {
			rows = fmt.Sprintf("Table.AddColumn(%s,\n        %s, each %s, type nullable %s)", rows, mText(c.Name), mKey(c.Kind, len(v.Keys)-position), mType(c.Kind))
		}
	}
	for _, c := range v.Columns {
		for _, earlier := range c.Earlier {
			rows = fmt.Sprintf("Table.RenameColumns(%s,\n        {%s, %s}, MissingField.Ignore)", rows, mText(earlier), mText(c.Name))
		}
	}
	s.add("Rows", fmt.Sprintf("Table.Combine(Table.TransformRows(Files, (file) => %s))", rows))
}

// mKey reads a partition key from the folder that lies so many above the file.
func mKey(kind deltalog.Kind, up int) string {
	value := `Uri.Parts("http://host/?v=" & Text.Replace(text, "+", "%2B"))[Query][v]` // M's way to undo escapes
	switch kind {
	case deltalog.Integer, deltalog.Long:
		value = "Int64.From(text)"
	case deltalog.Date:
		value = `Date.FromText(text, [Format = "yyyy-MM-dd"])`
	}
	return fmt.Sprintf(`let text = Text.AfterDelimiter(file[Parts]{%d}, "=") in if text = "" or text = %s then null else %s`,
		up, mText(partition.NullValue), value)
}

func mType(kind deltalog.Kind) string {
	switch kind {
	case deltalog.String:
		return "text"
	case deltalog.Boolean:
		return "logical"
	case deltalog.Date:
		return "date"
	case deltalog.Timestamp:
		return "datetime"
	}
	return "number"
}
