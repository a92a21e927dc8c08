package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/local"
)

// smallLakeCmds are the transcripts' commands around a lake that is small
// enough to check by eye. DIR is a lake's folder.
func smallLakeCmds() map[string]func(*testscript.TestScript, bool, []string) {
	cmds := map[string]func(*testscript.TestScript, bool, []string){}
	for usage, run := range map[string]func(*testscript.TestScript, []string){
		"small-lake DIR":                   writeSmallLake,
		"export DIR ENTITY FILE CHANGE...": writeSmallDelta,
		"store DIR ENTITY FILE CHANGE...":  writeSmallData,
		"entries DIR FOLDER NUMBER...":     wantEntries,
		"sales DIR FOLDER FILE":            writeSales,
		"sales-before DIR FOLDER DAY":      wantSalesBefore,
		"remember DIR":                     func(ts *testscript.TestScript, args []string) { ts.Setenv("REMEMBERED", digestTree(ts, args[0])) },
		"unchanged DIR":                    wantUnchangedTree,
		"spoil HOW PATTERN":                spoilFile,
		"hold-lock DIR ENTITY":             holdEntityLock,
		"field PATH VALUE":                 wantField,
		"field-to VARIABLE PATH":           func(ts *testscript.TestScript, args []string) { ts.Setenv(args[0], jsonField(ts, args[1])) },
	} {
		words := strings.Fields(usage)
		cmds[words[0]] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < len(words)-1-strings.Count(usage, "...") {
				ts.Fatalf("usage: %s", usage)
			}
			run(ts, args)
		}
	}
	return cmds
}

func smallEntity(name string) fixtures.Entity {
	return fixtures.NewEntity(name,
		fixtures.Column{Name: "EntryNo-1", Type: fixtures.Int32, PrimaryKey: true},
		fixtures.Column{Name: "DocumentDate-2", Type: fixtures.Date},
		fixtures.Column{Name: fixtures.PostingDate, Type: fixtures.Date, DisplayName: "Posting Date"},
		fixtures.Column{Name: "Description-7", Type: fixtures.Text},
		fixtures.Column{Name: "Amount-17", Type: fixtures.Decimal},
		fixtures.Column{Name: fixtures.Open, Type: fixtures.Boolean})
}

// smallRow returns entry number n. Even ones are of the company UK and odd
// ones of DK; only entry 2 is open. It was created at 23:30 UTC on its day.
func smallRow(n int, date string, timestamp int) fixtures.Row {
	row := fixtures.Row{
		"EntryNo-1": strconv.Itoa(n), "Description-7": "Invoice", "Amount-17": fmt.Sprintf("%d.25", n), fixtures.Open: strconv.FormatBool(n == 2),
		fixtures.Timestamp: strconv.Itoa(timestamp), fixtures.SystemID: fmt.Sprintf("{00000000-0000-4000-8000-%012d}", n),
		fixtures.CreatedAt: "2020-01-01T00:00:00Z", fixtures.Company: []string{"UK", "DK"}[n%2],
	}
	if date != "" {
		row[fixtures.PostingDate], row[fixtures.CreatedAt] = date, date+"T23:30:00Z"
	}
	return row
}

// writeSmallLake gives each of three entities the entries 1 to 7.
func writeSmallLake(ts *testscript.TestScript, args []string) {
	ctx, st := context.Background(), local.New(ts.MkAbs(args[0]))
	var rows []fixtures.Row
	for i, date := range []string{"2023-03-01", "2024-02-01", "2024-12-31", "2024-12-31", "2025-01-01", "2026-02-01", ""} {
		rows = append(rows, smallRow(i+1, date, 100))
	}
	entities := []fixtures.Entity{smallEntity(fixtures.GLEntry), smallEntity(fixtures.CustLedgerEntry), smallEntity("SalesLine-37")}
	ts.Check(fixtures.WriteSchema(ctx, st, entities...))
	for _, e := range entities {
		ts.Check(e.WriteData(ctx, st, "a.parquet", rows[:2]))
		ts.Check(e.WriteData(ctx, st, "b.parquet", rows[2:]))
	}
}

// writeSmallDelta takes changes such as 8@2026-03-01, which posts or updates
// entry 8, and -1@2023-03-01, which deletes entry 1.
func writeSmallDelta(ts *testscript.TestScript, args []string) {
	e := smallEntity(args[1])
	ts.Check(e.WriteDelta(context.Background(), local.New(ts.MkAbs(args[0])), args[2], smallChanges(ts, e, args[3:], 200)))
}

// writeSmallData writes such entries as a Parquet file of another tool, in their version of $TIMESTAMP.
// If $MIGRATED is set, they have other systemIds. $RENAMED is the new name of company DK.
func writeSmallData(ts *testscript.TestScript, args []string) {
	e := smallEntity(args[1])
	timestamp, err := strconv.Atoi(ts.Getenv("TIMESTAMP"))
	ts.Check(err)
	ts.Check(e.WriteData(context.Background(), local.New(ts.MkAbs(args[0])), args[2], smallChanges(ts, e, args[3:], timestamp)))
}

func smallChanges(ts *testscript.TestScript, e fixtures.Entity, changes []string, timestamp int) []fixtures.Row {
	var rows []fixtures.Row
	for _, change := range changes {
		number, date, _ := strings.Cut(change, "@")
		n, err := strconv.Atoi(number)
		ts.Check(err)
		if n < 0 {
			rows = append(rows, e.Deletion(smallRow(-n, date, timestamp)))
		} else {
			rows = append(rows, smallRow(n, date, timestamp))
		}
		if row := rows[len(rows)-1]; ts.Getenv("MIGRATED") != "" {
			row[fixtures.SystemID] = strings.Replace(row[fixtures.SystemID], "{0", "{A", 1)
		}
		if row := rows[len(rows)-1]; ts.Getenv("RENAMED") != "" && row[fixtures.Company] == "DK" {
			row[fixtures.Company] = ts.Getenv("RENAMED")
		}
	}
	return rows
}

// wantEntries reads the files directly in data/FOLDER with the independent reader.
func wantEntries(ts *testscript.TestScript, args []string) {
	rows, err := readback.ReadFolder(context.Background(), local.New(ts.MkAbs(args[0])), "data/"+args[1])
	ts.Check(err)
	var got []string
	for _, row := range rows {
		got = append(got, row["EntryNo-1"])
	}
	if slices.Sort(got); !slices.Equal(got, args[2:]) {
		ts.Fatalf("%s holds the entries %v", args[1], got)
	}
}

func digestTree(ts *testscript.TestScript, dir string) string {
	digest := sha256.New()
	ts.Check(filepath.WalkDir(ts.MkAbs(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintf(digest, "%s %q\n", path, ts.ReadFile(path))
		}
		return err
	}))
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func wantUnchangedTree(ts *testscript.TestScript, args []string) {
	if digestTree(ts, args[0]) != ts.Getenv("REMEMBERED") {
		ts.Fatalf("%s has changed", args[0])
	}
}

// spoilFile cuts the first matching file in half, or flips a bit of the word Invoice in its first page.
func spoilFile(ts *testscript.TestScript, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[1]))
	ts.Check(err)
	data := []byte(ts.ReadFile(paths[0]))
	if args[0] == "cut" {
		data = data[:len(data)/2]
	} else {
		data[strings.Index(string(data), "Invoice")] ^= 1
	}
	ts.Check(os.WriteFile(paths[0], data, 0o600))
}

func holdEntityLock(ts *testscript.TestScript, args []string) {
	lock, err := local.New(ts.MkAbs(args[0])).Lock(context.Background(), entity.LayoutOf(args[1]).Lock(), 0)
	ts.Check(err)
	ts.Defer(func() { ts.Check(lock.Release(context.Background())) })
}

// jsonField reads a gjson path from the last stdout, which must be JSON and nothing else.
func jsonField(ts *testscript.TestScript, path string) string {
	stdout := ts.ReadFile("stdout")
	if !gjson.Valid(stdout) {
		ts.Fatalf("stdout is not JSON")
	}
	return gjson.Get(stdout, path).String()
}

func wantField(ts *testscript.TestScript, args []string) {
	if got := jsonField(ts, args[0]); got != args[1] {
		ts.Fatalf("%s is %s", args[0], got)
	}
}

// writeSales writes [fixtures.Sales] into a folder of the lake, in files of one name.
func writeSales(ts *testscript.TestScript, args []string) {
	d, rows := fixtures.Sales(args[1], fixtures.Writers()[1])
	d.Writer.File = args[2]
	ts.Check(d.Write(context.Background(), local.New(ts.MkAbs(args[0])), rows))
}

// wantSalesBefore checks that the sides hold each of those rows once, divided at a day.
func wantSalesBefore(ts *testscript.TestScript, args []string) {
	d, rows := fixtures.Sales(args[1], fixtures.Writers()[1])
	for _, row := range rows {
		for _, key := range d.Keys {
			delete(row, key)
		}
	}
	live, archive := readback.Partition(rows, readback.Before("sold", args[2]))
	for folder, want := range map[string][]fixtures.Row{"/data": live, "/archive": archive, "": rows} {
		got, err := readback.ReadTree(context.Background(), local.New(ts.MkAbs(args[0])), d.Root+folder)
		ts.Check(err)
		if diff := readback.Diff(got, want); diff != "" {
			ts.Fatalf("%s%s: %s", d.Root, folder, diff)
		}
	}
}
