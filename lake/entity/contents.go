package entity

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakearchive/lakearchive/internal/work"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/columnar"
	"github.com/lakearchive/lakearchive/lake/partition"
)

// stagedName matches what we stage, and captures the run.
var stagedName = regexp.MustCompile(`^_(\d{8}T\d{6}-\d{6,}-[0-9a-f]{4})-\d{5,}\.staged$`)

// parquetName matches the names that writers give to Parquet files besides
// *.parquet: Hive and Trino give no extension, Impala .parq, Spark's Hive tables
// .c000, and the Pandas manual .parquet.gzip. A copy such as *.bak is not one.
var parquetName = regexp.MustCompile(`(?i)^[^.]*$|\.(parq|pq|c\d{3}|parquet\.(gz|gzip|snappy|zstd?))$`)

// ErrTable matches the problem of a folder that is a table, such as a Delta table.
// Only its log says which of its files hold its rows.
var ErrTable = errors.New("the folder is a table")

// contents is one listing of an entity's folder, sorted by what each file is.
type contents struct {
	data       []File
	staged     []lake.Entry
	summaries  []lake.Entry // see [summaryName], with their checksums
	problems   []error      // what stops a run from writing
	refused    []string     // the files that are neither data nor hidden
	workFolder string       // see [Snapshot.WorkFolder]
	hasMarker  bool
}

func (l Layout) classify(entries []lake.Entry) contents {
	c := contents{data: make([]File, 0, len(entries))}
	seen := map[string]bool{}
	refuse := func(kind string, err error) {
		if !seen[kind] {
			seen[kind] = true
			c.problems = append(c.problems, err)
		}
	}
	for _, e := range entries {
		base := path.Base(e.Name)
		segments := strings.Split(strings.TrimPrefix(e.Name, l.Root()+"/"), "/")
		switch table := tableKind(segments); {
		case table != "":
			refuse("table", tableError(l.Root(), table))
		case path.Dir(e.Name) == l.Staging() && stagedName.MatchString(base):
			c.staged = append(c.staged, e)
		case e.Name == l.Marker():
			c.hasMarker = true
		case base == summaryChecksumName:
			c.summaries = append(c.summaries, e)
		case e.IsClutter():
		case strings.HasPrefix(e.Name, l.Staging()+"/"):
			c.refused = append(c.refused, e.Name)
			refuse("staging", fmt.Errorf("%s was not staged by lakearchive and may be the only copy of its rows; "+
				"move it into %s if they are missing there, or else out of the entity's folder", e.Name, l.Root()))
		case slices.ContainsFunc(segments, isHidden):
			if base == summaryName {
				c.summaries = append(c.summaries, e)
			}
			if at := slices.IndexFunc(segments, isWorkFolder); at >= 0 {
				c.workFolder = path.Join(l.Root(), path.Join(segments[:at+1]...))
			}
		default:
			f, kind, err := l.dataFile(e)
			if err != nil {
				refuse(kind, err)
				c.refused = append(c.refused, e.Name)
				continue
			}
			c.data = append(c.data, f)
		}
	}
	if err := checkKeys(c.data); err != nil {
		refuse("keys", err)
	}
	return c
}

// dataFile describes a file that readers would take for data, or says what kind
// of problem it is.
func (l Layout) dataFile(e lake.Entry) (f File, problem string, err error) {
	f = File{Name: e.Name, Size: e.Size, Version: e.Version}
	top := l.Root()
	for _, side := range []Side{Live, Archive} {
		if within(e.Name, l.Folder(side)) {
			f.Side, top = side, l.Folder(side)
		}
	}
	folders, base := path.Split(e.Name[len(top)+1:])
	if f.Partition, err = partition.Parse(strings.TrimSuffix(folders, "/")); err != nil {
		return f, "subfolder", fmt.Errorf("%s holds data (%s) but is not a partition folder, since %w; "+
			"if the folders' names say something about the rows, rename them to the form year=2023; "+
			"if they hold another dataset, name that one with --path", path.Dir(e.Name), base, err)
	}
	switch {
	case extension(base) == ".csv":
		return f, "format", fmt.Errorf("%s is CSV, and only Parquet data is supported; "+
			"have it written as Parquet, or move it out of the entity's folder", e.Name)
	case extension(base) != ".parquet" && !parquetName.MatchString(base):
		return f, "format", fmt.Errorf("%s may hold rows but is not named *.parquet; "+
			"rename it if it is Parquet and no copy of another file, or else move it out of the entity's folder", e.Name)
	}
	return f, "", nil
}

// checkKeys refuses files whose folders differ in their keys or their order.
func checkKeys(files []File) error {
	if len(files) == 0 {
		return nil
	}
	first, keys := files[0], files[0].Partition.Keys()
	for _, f := range files {
		if f.Partition != first.Partition && !slices.Equal(f.Partition.Keys(), keys) {
			return fmt.Errorf("%s is %s, but %s is %s; every file of a dataset must lie under the same keys, in the same order; "+
				"have their writer store one of them again in the other's layout, or move it, with its folders, out of the dataset",
				first.Name, describeKeys(keys), f.Name, describeKeys(f.Partition.Keys()))
		}
	}
	return nil
}

func describeKeys(keys []string) string {
	if len(keys) == 0 {
		return "in no partition"
	}
	return "partitioned by " + strings.Join(keys, ", ")
}

// tableKind names the table format that a file's path gives away, if any.
func tableKind(segments []string) string {
	switch {
	case slices.Contains(segments, "_delta_log"):
		return "a Delta"
	case slices.Contains(segments, "metadata") && strings.HasSuffix(segments[len(segments)-1], ".metadata.json"):
		return "an Iceberg"
	case slices.Contains(segments, ".hoodie"):
		return "a Hudi"
	case slices.Contains(segments, "_spark_metadata"):
		return "a Spark streaming"
	}
	return ""
}

func tableError(folder, kind string) error {
	return lake.Mark(fmt.Errorf("%s is %s table, whose log would not follow its files; "+
		"only plain Parquet folders are supported, so use the table's own partitioning", folder, kind), ErrTable)
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// isWorkFolder reports whether Spark or Hadoop keeps a job's files in such a folder until they are complete.
func isWorkFolder(name string) bool {
	return name == "_temporary" || strings.HasPrefix(name, ".spark-staging-")
}

// isHidden reports whether Spark skips a file or folder. It reads _source=erp.
func isHidden(name string) bool {
	return strings.HasPrefix(name, "_") && !partition.IsFolder(name) || strings.HasPrefix(name, ".")
}

// checkContent reads the footers of the new files whose names do not promise
// Parquet. One that is something else becomes a problem.
func (s *Snapshot) checkContent(ctx context.Context, st lake.Reader) error {
	var doubtful []*File
	for i, f := range s.Files {
		if f.Fingerprint == "" && extension(f.Name) != ".parquet" {
			doubtful = append(doubtful, &s.Files[i])
		}
	}
	err := work.Requests(ctx, len(doubtful), func(ctx context.Context, i int) error {
		opened, err := doubtful[i].Open(ctx, st)
		if err == nil {
			*doubtful[i] = doubtful[i].Identified(opened)
		}
		if errors.Is(err, columnar.ErrCorrupt) {
			return nil
		}
		return err
	})
	isOther := func(f File) bool { return f.Fingerprint == "" && extension(f.Name) != ".parquet" }
	if i := slices.IndexFunc(s.Files, isOther); i >= 0 && err == nil {
		s.Problems = append(s.Problems, fmt.Errorf("%s is not a whole Parquet file, and readers may take it for one; "+
			"let its writer finish, or move it out of the entity's folder", s.Files[i].Name))
		s.Files = slices.DeleteFunc(s.Files, isOther)
	}
	return err
}

// Keys returns the entity's partition keys, outermost first.
func (s *Snapshot) Keys() []string {
	if len(s.Files) == 0 {
		return nil
	}
	return s.Files[0].Partition.Keys()
}
