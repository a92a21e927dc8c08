//go:build !race

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/local"
	"github.com/lakearchive/lakearchive/manifest"
)

// claimRows returns a real file whose footer now claims so many row groups of so many rows.
func claimRows(t *testing.T, file []byte, groups int, rows int64) []byte {
	t.Helper()
	start := len(file) - 8 - int(binary.LittleEndian.Uint32(file[len(file)-8:]))
	var footer format.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), file[start:len(file)-8], &footer); err != nil {
		t.Fatal(err)
	}
	group := footer.RowGroups[0]
	group.NumRows = rows
	for i := range group.Columns {
		group.Columns[i].MetaData.NumValues = rows
	}
	footer.RowGroups, footer.NumRows = slices.Repeat([]format.RowGroup{group}, groups), int64(groups)*rows
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(file[:start], encoded, binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), []byte("PAR1"))
}

// claimPageBytes returns a real file whose first page now claims to unpack to so many bytes.
func claimPageBytes(t *testing.T, file []byte, size int32) []byte {
	t.Helper()
	const start = len("PAR1")
	var header format.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(bytes.NewReader(file[start:]))).Decode(&header); err != nil {
		t.Fatal(err)
	}
	header.UncompressedPageSize = size
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		t.Fatal(err)
	}
	file = bytes.Clone(file)
	copy(file[start:], encoded)
	return file
}

// An oversizedFile is put into a small lake, in which every command must then refuse it.
type oversizedFile struct {
	name string
	// The file is content, then holeBytes zeros that take no room on the disk, and then tail.
	content, tail []byte
	holeBytes     int64
	// prepare is run before the file is written.
	prepare  string
	commands []string
}

func (f oversizedFile) write(dir string) error {
	path := filepath.Join(dir, f.name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	end := int64(len(f.content)) + f.holeBytes
	_, contentErr := file.Write(f.content)
	_, tailErr := file.WriteAt(f.tail, end)
	return errors.Join(contentErr, tailErr, file.Truncate(end+int64(len(f.tail))), file.Close())
}

func oversizedFiles(t *testing.T, table fixtures.Entity, rows []fixtures.Row) map[string]oversizedFile {
	t.Helper()
	file, err := table.Parquet(rows, fixtures.Format{})
	if err != nil {
		t.Fatal(err)
	}
	list := func(before, item string, n int, after string) []byte {
		return slices.Concat([]byte(before), bytes.Repeat([]byte(item+","), n), []byte(item+after))
	}
	aliases := "entities:\n  T: &a {where: [" + strings.Repeat("A = 1,", 10_000) + "]}\n"
	for i := range 10_000 {
		aliases += fmt.Sprintf("  e%d: *a\n", i)
	}
	const (
		huge                     = 8 << 30
		data, delta, state       = "data/T-1/a.parquet", "deltas/T-1/b.csv", "_lakearchive/T-1/state.json"
		history, log             = "_lakearchive/T-1/history/", "tables/T_1/_delta_log/"
		split                    = "split --entity T --date-column Day --before 2025-01-01"
		hugeFooter         int64 = 2<<30 - 1
	)
	merge, publish, audit := []string{"consolidate"}, []string{"publish"}, []string{"verify", "history"}
	readers, header := []string{"consolidate", "compact", "verify", "report", split}, table.CSV(nil)
	longValue := maps.Clone(rows[0])
	longValue[fixtures.Company] = strings.Repeat("x", 2<<20)
	return map[string]oversizedFile{
		"manifest's size":     {name: manifest.DataName, holeBytes: huge, commands: merge},
		"manifest's list":     {name: manifest.DataName, content: list(`{"entities":[`, "{}", 6<<20, "]}"), commands: merge},
		"manifest's entities": {name: manifest.DeltasName, content: list(`{"entities":[`, `{"entityName":"A"}`, 800_000, "]}"), commands: merge},
		"manifest's patterns": {name: manifest.DataName, content: list(`{"entities":[{"entityName":"T-1","dataPartitionPatterns":[`, "0", 7<<20, "]}]}"), commands: merge},
		"definition's size":   {name: "T-1.cdm.json", content: list(`{"definitions":[{"hasAttributes":[`, "0", 3<<20, "]}]}"), commands: merge},

		"config's size":    {name: "lakearchive.yaml", holeBytes: huge, commands: merge},
		"config's aliases": {name: "lakearchive.yaml", content: []byte(aliases), commands: merge},

		"state's size":    {name: state, holeBytes: huge, commands: readers},
		"state's files":   {name: state, content: list(`{"format":2,"commit":1,"files":[`, "{}", 8<<20, "]}"), commands: readers},
		"paths' size":     {name: "_lakearchive/paths.json", holeBytes: huge, commands: merge},
		"record's size":   {name: history + "20250101T000000-000001-abcd.json", holeBytes: huge, prepare: split, commands: audit},
		"roll-up's lines": {name: history + "until-20250101T000000-000001-abcd.jsonl", content: bytes.Repeat([]byte("{}\n"), 8<<20), prepare: split, commands: audit},

		"delta's value":   {name: delta, content: table.CSV([]fixtures.Row{longValue}), commands: merge},
		"delta's row":     {name: delta, content: append(header, '"'), holeBytes: huge, commands: merge},
		"delta's header":  {name: delta, content: list("", "a", 8<<20, "\r\n"), commands: merge},
		"delta's columns": {name: delta, content: list("", "a", 5000, "\r\n"), commands: merge},

		"one huge row group":    {name: data, content: claimRows(t, file, 1, 1<<28), commands: readers},
		"many large row groups": {name: data, content: claimRows(t, file, 500, 1<<20), commands: readers},
		"one huge page":         {name: data, content: claimPageBytes(t, file, math.MaxInt32), commands: []string{"verify", "report"}},
		"footer's size": {
			name: data, content: []byte("PAR1"), holeBytes: huge,
			tail: append(binary.LittleEndian.AppendUint32(nil, uint32(hugeFooter)), "PAR1"...), commands: readers,
		},

		"Delta commit's size":    {name: log + "00000000000000000001.json", holeBytes: huge, prepare: "publish", commands: publish},
		"Delta commit's actions": {name: log + "00000000000000000001.json", content: bytes.Repeat([]byte(`{"add":{}}`+"\n"), 4<<20), prepare: "publish", commands: publish},
	}
}

func TestOversizedInputIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	// Most of the cap is address space that the Go runtime reserves and never uses.
	const capKiB, mostMB = 3 << 20, 256
	table := fixtures.NewEntity("T-1", fixtures.Column{Name: "Day-2", Type: fixtures.Date})
	rows := []fixtures.Row{{
		"Day-2": "2020-01-01", fixtures.Timestamp: "1", fixtures.CreatedAt: "2020-01-01T00:00:00Z",
		fixtures.SystemID: "{00000000-0000-4000-8000-000000000001}",
	}}
	namesALimit := regexp.MustCompile("the limit|at most|far above|far more")
	for name, file := range oversizedFiles(t, table, rows) {
		t.Run(name, func(t *testing.T) {
			dir, status := t.TempDir(), filepath.Join(t.TempDir(), "status")
			st := local.New(dir)
			capped := func(command string) (shown string, err error) {
				run := newChild(t, []string{"PROCESS_STATUS=" + status})
				script := fmt.Sprintf("ulimit -v %d && exec %q %s --lake .", capKiB, run.Path, command)
				run.Path, run.Args, run.Dir = "/bin/sh", []string{"sh", "-c", script}, dir
				err = run.Run()
				return run.stdout.String() + run.stderr.String(), err
			}
			err := errors.Join(
				fixtures.WriteSchema(t.Context(), st, table),
				table.WriteData(t.Context(), st, "a.parquet", rows),
				table.WriteDelta(t.Context(), st, "a.csv", rows))
			if err == nil && file.prepare != "" {
				_, err = capped(file.prepare)
			}
			if err := errors.Join(err, file.write(dir)); err != nil {
				t.Fatal(err)
			}
			rowFiles := func() []lake.Entry {
				return slices.Concat(laketest.List(t, st, "data/"), laketest.List(t, st, "deltas/"), laketest.List(t, st, "tables/"))
			}
			before := rowFiles()
			for _, command := range file.commands {
				shown, err := capped(command)
				if err == nil || strings.Contains(shown, "out of memory") || !namesALimit.MatchString(shown) {
					t.Errorf("%s: %v\n%.500s", command, err, shown)
				} else if peak := peakMB(t, status); peak > mostMB {
					t.Errorf("%s took %d MB", command, peak)
				}
				if after := rowFiles(); !slices.Equal(after, before) {
					t.Fatalf("%s changed the files from %v to %v", command, before, after)
				}
			}
		})
	}
}
