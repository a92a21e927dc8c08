package split_test

import (
	"errors"
	"maps"
	"strings"
	"syscall"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/fixtures/readback"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

// wantRefusal checks that a split fails, says why, and changes nothing outside
// our own folder.
func wantRefusal(t *testing.T, st lake.Store, opts split.Options, usersFault bool, parts ...string) {
	t.Helper()
	visible := func() readback.Snapshot {
		files := readback.Take(t, st, "")
		maps.DeleteFunc(files, func(name string, _ [32]byte) bool { return strings.HasPrefix(name, "_lakearchive/") })
		return files
	}
	was := visible()
	_, err := split.Run(t.Context(), st, name, opts)
	if err == nil || errors.Is(err, lake.ErrInvalid) != usersFault {
		t.Fatalf("got %v, want an error that is the user's: %v", err, usersFault)
	}
	wantText(t, err.Error(), append(parts, "; nothing was c")...)
	if !maps.Equal(visible(), was) {
		t.Fatalf("the lake changed, after %v", err)
	}
}

func TestBadRulesAreRefusedBeforeAnyWrite(t *testing.T) {
	for want, rule := range map[string]rule.Rule{
		"--date-column and --before": {Before: cutoff},
		"did you mean PostingDate-4": {Column: "PostDate", Before: cutoff},
		"int32, which is no date":    {Column: "EntryNo", Before: cutoff},
		`the text "B"`:               {Column: "Company", Before: cutoff},
		"IANA":                       {Column: date, Before: cutoff, TimeZone: "W. Europe Standard Time"},
		`unknown column "Closed"`:    {Column: date, Before: cutoff, Where: guards(t, "Closed = true")},
		"write $Company != B":        {Column: date, Before: cutoff, Where: guards(t, "Company != b")},
		"write $Company = B":         {Column: date, Before: cutoff, Where: guards(t, "Company = b")},
		`some have "B"`:              {Column: date, Before: cutoff, Where: guards(t, "Company != X, B")},
		"each further value":         {Column: date, Before: cutoff, Where: guards(t, "Company != ('B')")},
		"true or false":              {Column: date, Before: cutoff, Where: guards(t, "Open = closed")},
	} {
		t.Run(want, func(t *testing.T) {
			counter := laketest.Count(newLedger(t, []string{"2020-01-01"}))
			wantRefusal(t, counter, split.Options{Rule: rule}, true, want)
			if writes := counter.Writes(""); len(writes) > 0 {
				t.Errorf("it wrote %v", writes)
			}
		})
	}

	l, opts := newLedger(t), before(cutoff)
	must(t, fixtures.Entity{Name: name, Columns: entries.Columns[:2]}.WriteData(t.Context(), l, "a.parquet", []row{{date: cutoff}}))
	opts.Rule.CompanyBefore = map[string]calendar.Day{"A": cutoff}
	wantRefusal(t, l, opts, true, "no $Company column")
}

func TestBadLakesAreRefusedBeforeAnyWrite(t *testing.T) {
	whole := string(laketest.Read(t, usualLedger(t), root+"/part-0.parquet"))
	for file, c := range map[string]struct{ content, want string }{
		root + "/_delta_log/0.json":         {"{}", "Delta table"},
		root + "/metadata/v1.metadata.json": {"{}", "Iceberg table"},
		root + "/part-9.csv":                {"a,b", "is CSV"},
		root + "/000000_0":                  {"text", "not a whole Parquet file"},
		root + "/year=2020/a.parquet":       {whole, "is partitioned by year"},
		root + "/archive/2020/a.parquet":    {whole, "is not a partition folder"},
		root + "/split/a.parquet":           {whole, "only copy"},
		root + "/split/_a":                  {whole, "only copy"},
		root + "/cut.parquet":               {whole[:len(whole)/2], "truncated"},
		root + "/empty.parquet":             {"", "0 bytes"},
		root + "/huge.parquet":              {whole[:len(whole)-8] + "\xff\xff\xff\x7fPAR1", "footer claims"},
		root + "/secret.parquet":            {whole[:len(whole)-4] + "PARE", "encrypted"},
		"staging/" + name + "/a.parquet":    {whole, "Synapse consolidation is running"},
		manifest.DataName:                   {`{"entities":[`, "data.manifest.cdm.json is malformed"},
		manifest.DeltasName:                 {`{}`, "deltas.manifest.cdm.json is malformed"},
	} {
		t.Run(file, func(t *testing.T) {
			l := usualLedger(t)
			laketest.Write(t, l, file, []byte(c.content))
			wantRefusal(t, l, before(cutoff), false, c.want)
			if own := laketest.List(t, l, "_lakearchive/"); len(own) > 0 {
				t.Errorf("it wrote %v", own)
			}
		})
	}
}

// These show only once the entity has been taken over and files are staged.
func TestFailuresWhileStagingAreUndone(t *testing.T) {
	t.Run("flipped bit", func(t *testing.T) {
		l := usualLedger(t)
		l.add(t, "z.parquet", "2020-01-01", "2030-01-01")
		data := laketest.Read(t, l, root+"/z.parquet")
		data[strings.Index(string(data), "\x0a\x00\x00\x00\x0b\x00\x00\x00")] ^= 4 // the entry numbers
		laketest.Write(t, l, root+"/z.parquet", data)
		wantRefusal(t, l, before(cutoff), false, "z.parquet", "EntryNo-1", "checksum")
	})
	t.Run("full disk", func(t *testing.T) {
		l := usualLedger(t)
		full := laketest.Intercept(l, func(c laketest.Call) (_, _ error) {
			if c.Method == laketest.OpPut && strings.HasSuffix(c.Name, "1.staged") {
				return nil, syscall.ENOSPC
			}
			return nil, nil
		})
		wantRefusal(t, full, before(cutoff), false, syscall.ENOSPC.Error())
		records, err := entity.History(t.Context(), l, name, 0)
		if must(t, err); len(records) != 1 || records[0].Status != entity.Failed || records[0].Rule.Before != cutoff {
			t.Errorf("history is %+v", records)
		}
	})
}

func TestALostArchiveFileStopsEveryRun(t *testing.T) {
	l := usualLedger(t)
	st := l.splitCopy(t)
	archive := laketest.List(t, st, root+"/archive/")
	file, backup := archive[0].Name, laketest.Read(t, st, archive[0].Name)

	laketest.Delete(t, st, file)
	wantRefusal(t, st, before("2026-01-01"), false, file, "has vanished", "--accept-loss")
	if err := restoring(t.Context(), st); err == nil {
		t.Error("restore went ahead")
	}
	laketest.Write(t, st, file, laketest.Read(t, st, archive[1].Name))
	wantRefusal(t, st, before("2026-01-01"), false, file, "overwritten")

	laketest.Write(t, st, file, backup)
	mustSplit(t, st, before("2026-01-01"))
	wantSplit(t, st, l.rows, readback.Before(date, "2026-01-01"))
	records, err := entity.History(t.Context(), st, name, 0)
	if must(t, err); len(records) != 4 || !strings.Contains(records[1].Error, "has vanished") {
		t.Errorf("history is %+v", records)
	}
}
