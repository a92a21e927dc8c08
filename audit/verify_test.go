package audit_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
	"github.com/lakearchive/lakearchive/split"
)

func TestASoundEntityPassesAndIsLeftAlone(t *testing.T) {
	// Another company may use the same entry number and even the same systemId, but not its timestamp.
	south := with(with(entries(2, 1)[0], fixtures.Company, "South"), fixtures.Timestamp, "9000")
	st := splitLake(t, entries(1, 20), append(entries(21, 20), south))
	for _, st := range []lake.Store{st, laketest.Copy(t, st, laketest.Renaming)} {
		counted := laketest.Count(st)
		v := verify(t, counted)
		wantProblems(t, v)
		if v.Live.Rows != 20 || v.Archive.Rows != 21 || len(v.Notes) > 0 {
			t.Errorf("got %+v, want 20 live and 21 archived rows and no notes", v)
		}
		if writes := counted.Writes(""); len(writes) > 0 {
			t.Errorf("verify wrote: %v", writes)
		}
	}
}

func TestEachKindOfDamageIsFound(t *testing.T) {
	rows := entries(1, 40)
	sound := splitLake(t, rows[:20], rows[20:])
	archived, live := firstFile(t, sound, "archive"), firstFile(t, sound, "data")
	unsplit := flatLake(t, smallEntity())

	type damage func(t *testing.T, st lake.Store)
	remove := func(file string) damage { return func(t *testing.T, st lake.Store) { laketest.Delete(t, st, file) } }
	write := func(file string, data []byte) damage {
		return func(t *testing.T, st lake.Store) { laketest.Write(t, st, file, data) }
	}
	add := func(file string, rows ...row) damage {
		return func(t *testing.T, st lake.Store) { must(t, smallEntity().WriteData(t.Context(), st, file, rows)) }
	}
	revert := func(file string) damage { return write(file, laketest.Read(t, unsplit, file)) }
	whole := laketest.Read(t, sound, archived)
	oldRow, newRow := entries(100, 1)[0], entries(101, 1)[0]

	for label, c := range map[string]struct {
		damage damage
		want   audit.Kind
		rows   int64
		says   string
	}{
		"missing archive file":      {remove(archived), audit.MissingFile, 10, "backup"},
		"missing live file":         {remove(live), audit.MissingFile, 10, live},
		"truncated file":            {write(archived, whole[:len(whole)/2]), audit.ChangedFile, 10, archived},
		"emptied file":              {write(live, nil), audit.ChangedFile, 10, live},
		"doubled file":              {write(root+"/archive/a copy.parquet", whole), audit.DoubledFile, 10, "a copy.parquet is a copy of " + archived},
		"copy on the other side":    {write(root+"/data/a.parquet", whole), audit.DoubledFile, 10, "move the copy"},
		"foreign truncated file":    {write(root+"/data/a.parquet", whole[:100]), audit.UnreadableFile, 0, "truncated"},
		"damaged removed rows":      {write("_lakearchive/"+name+"/removed/run/live-1.parquet", whole[:100]), audit.UnreadableFile, 0, "live-1"},
		"old row among the live":    {add("data/a.parquet", newRow, oldRow), audit.WrongSide, 1, "EntryNo-1 = 100, North"},
		"new row in the archive":    {add("archive/a.parquet", oldRow, newRow), audit.WrongSide, 1, "--unarchive"},
		"blank date in the archive": {add("archive/a.parquet", with(oldRow, fixtures.PostingDate, "1753-01-01")), audit.WrongSide, 1, "row 1 of"},
		"file on neither side":      {add("a.parquet", newRow), audit.WrongSide, 1, "neither"},
		"row on both sides":         {add("data/a.parquet", with(rows[1], fixtures.PostingDate, "2026-01-01")), audit.DoubledKey, 1, guid(2)},
		"key in another spelling": {
			add("data/a.parquet", with(newRow, fixtures.SystemID, strings.ToLower(strings.Trim(guid(27), "{}")))), audit.DoubledKey, 1, guid(27),
		},
		"key twice in one file":   {add("data/a.parquet", newRow, newRow, newRow), audit.DoubledKey, 2, "1 systemId stored"},
		"primary key twice":       {add("data/a.parquet", with(newRow, entryNo, "2")), audit.DoubledPrimaryKey, 1, "--repair"},
		"reverted data manifest":  {revert(manifest.DataName), audit.WrongManifest, 0, "points at " + root + ","},
		"listed for Synapse":      {revert(manifest.DeltasName), audit.WrongManifest, 0, "would delete its archive"},
		"missing manifest of all": {remove(manifest.AllName), audit.WrongManifest, 0, manifest.AllName},
		"stranger in staging":     {write(root+"/split/a.parquet", whole), audit.ForeignFile, 0, "only copy"},
	} {
		t.Run(label, func(t *testing.T) {
			st := laketest.Copy(t, sound, laketest.Copying)
			c.damage(t, st)
			v := verify(t, st)
			wantProblems(t, v, c.want)
			p := v.Problems[0]
			text := p.Detail + "; " + p.Remedy
			for _, example := range p.Examples {
				text += "; " + example.String()
			}
			if p.Rows != c.rows || !strings.Contains(text, c.says) {
				t.Errorf("got %d rows and %q, want %d and %q", p.Rows, text, c.rows, c.says)
			}
		})
	}
}

func TestEveryFlippedBitOfOurOwnFileIsFound(t *testing.T) {
	t.Parallel()
	st := splitLake(t, entries(1, 4))
	file := firstFile(t, st, "archive")
	sound := laketest.Read(t, st, file)
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for at := 0; at < len(sound); at += stride {
		flipped := bytes.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		laketest.Write(t, st, file, flipped)
		if v := verify(t, st); len(v.Problems) != 1 || v.Problems[0].File != file {
			t.Fatalf("a flip in byte %d of %d gave %+v", at, len(sound), v.Problems)
		}
	}
}

// No hash is recorded of a file that another tool wrote, so its checksums must tell.
// A large file is hashed as it streams, and not from memory.
func TestAFlippedBitOutsideThePagesOfALargeFileIsFound(t *testing.T) {
	t.Parallel()
	st := splitLake(t, entries(1, 8000))
	wantProblems(t, verify(t, st))
	file := firstFile(t, st, "archive")
	flipped := laketest.Read(t, st, file)
	flipped[0] ^= 1
	laketest.Write(t, st, file, flipped)
	wantProblems(t, verify(t, st), audit.ChangedFile)
}

func TestAFlippedValueInAnyColumnOfAForeignFileIsFound(t *testing.T) {
	e := fixtures.NewEntity(name, fixtures.Column{Name: "Description-7", Type: fixtures.Text})
	st := flatLake(t, e, []row{{"Description-7": "Qzx7Wk"}})
	data := laketest.Read(t, st, root+"/part-0.parquet")
	data[bytes.Index(data, []byte("Qzx7Wk"))] ^= 1
	laketest.Write(t, st, root+"/part-0.parquet", data)
	wantProblems(t, verify(t, st), audit.UnreadableFile)
}

func TestWhatCannotBeCheckedIsSaid(t *testing.T) {
	e := fixtures.Entity{Name: name, Columns: []fixtures.Column{{Name: "Note", Type: fixtures.Text}}}
	st := laketest.NewMemory(laketest.Copying)
	must(t, e.WriteData(t.Context(), st, "archive/a.parquet", []row{{"Note": "a"}, {"Note": "a"}}))
	laketest.Write(t, st, name+".cdm.json", laketest.Read(t, flatLake(t, e), name+".cdm.json"))
	v := verify(t, st)
	wantProblems(t, v)
	for _, want := range []string{"no rule", "no record of 1 file", "2 rows without a systemId", "primary key of 2 rows"} {
		if !slices.ContainsFunc(v.Notes, func(note string) bool { return strings.Contains(note, want) }) {
			t.Errorf("no note says %q: %q", want, v.Notes)
		}
	}
}

func TestAPrimaryKeyOfSeveralColumnsCountsWhole(t *testing.T) {
	e := fixtures.NewEntity(name,
		fixtures.Column{Name: "A-1", Type: fixtures.Text, PrimaryKey: true}, fixtures.Column{Name: "B-2", Type: fixtures.Text, PrimaryKey: true})
	line := func(n int, a, b string) row { return with(entries(n, 1)[0], "A-1", a, "B-2", b) }
	distinct := []row{line(1, "ab", "c"), line(2, "a", "bc"), line(3, "", "abc"), line(4, "abc", ""), line(5, "ab", "d")}
	wantProblems(t, verify(t, flatLake(t, e, distinct)))
	wantProblems(t, verify(t, flatLake(t, e, distinct, []row{line(6, "", "abc")})), audit.DoubledPrimaryKey)
}

func TestFilesThatSynapseRewroteAreNotMissing(t *testing.T) {
	st := flatLake(t, smallEntity(), entries(1, 4))
	_, err := split.Run(t.Context(), st, name, split.Options{Rule: usualRule(), Options: entity.Options{KeepSynapse: new(true)}})
	must(t, err)
	laketest.Delete(t, st, root+"/data/")
	wantProblems(t, verify(t, st), audit.MissingFile)
	must(t, smallEntity().WriteData(t.Context(), st, "data/new.parquet", entries(1, 1)))
	wantProblems(t, verify(t, st))
}

func TestAnInterruptedSplitShowsNoDamageButItsCommit(t *testing.T) {
	start := flatLake(t, smallEntity(), entries(1, 10), entries(12, 1))
	unfinished := 0
	for step := 0; ; step++ {
		st := laketest.Copy(t, start, laketest.Copying)
		crashing := laketest.Crash(st, laketest.After, step)
		if _, err := split.Run(t.Context(), crashing, name, split.Options{Rule: usualRule()}); err == nil {
			break
		}
		v := verify(t, st)
		if len(v.Problems) > 0 {
			unfinished++
			wantProblems(t, v, audit.UnfinishedCommit)
		}
		if rows := v.Live.Rows + v.Archive.Rows; rows != 11 {
			t.Fatalf("step %d: counted %d rows, want 11", step, rows)
		}
		repaired, err := audit.Repair(t.Context(), st, name, audit.Options{}, entity.Options{})
		must(t, err)
		wantProblems(t, repaired.Verdict)
	}
	if unfinished == 0 {
		t.Error("no crash left a commit unfinished")
	}
}

func TestARunInTheMiddleOfVerifyIsNoDamage(t *testing.T) {
	start := flatLake(t, smallEntity(), entries(1, 10), entries(11, 10))
	counted := laketest.Count(start)
	verify(t, counted)
	for step := range counted.Calls("") {
		st := laketest.Copy(t, start, laketest.Renaming)
		var mu sync.Mutex
		calls := 0
		v := verify(t, laketest.Intercept(st, func(laketest.Call) (reply, err error) {
			mu.Lock()
			defer mu.Unlock()
			if calls++; calls == step+1 {
				_, err = split.Run(t.Context(), st, name, split.Options{Rule: usualRule()})
			}
			return nil, err
		}))
		wantProblems(t, v)
		if rows := v.Live.Rows + v.Archive.Rows; rows != 20 {
			t.Fatalf("step %d: counted %d rows, want 20", step, rows)
		}
	}
}

func TestVerifyInTheMiddleOfARunPassesOrWaits(t *testing.T) {
	st := flatLake(t, smallEntity(), entries(1, 10))
	var mu sync.Mutex
	passed, waited := 0, 0
	mustSplit(t, laketest.Intercept(st, func(call laketest.Call) (reply, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch v, err := audit.Verify(t.Context(), st, name, audit.Options{}); {
		case errors.Is(err, lake.ErrLocked):
			waited++
		case err == nil && len(v.Problems) == 0:
			passed++
		default:
			t.Errorf("before %v: %+v, %v", call, v, err)
		}
		return nil, nil
	}), usualRule())
	if passed == 0 || waited == 0 {
		t.Errorf("passed %d times and waited %d; want both", passed, waited)
	}
}

func TestAFailedReadIsAnErrorAndNoVerdict(t *testing.T) {
	st := splitLake(t, entries(1, 4))
	file := firstFile(t, st, "archive")
	_, err := audit.Verify(t.Context(), laketest.Intercept(st, func(call laketest.Call) (reply, err error) {
		if call.Name == file {
			err = laketest.ErrFault
		}
		return nil, err
	}), name, audit.Options{})
	if !errors.Is(err, laketest.ErrFault) {
		t.Errorf("got %v, want the store's error", err)
	}
}

func TestARestoreWithoutTheDataManifestLeavesTheOtherToMend(t *testing.T) {
	st := flatLake(t, smallEntity(), entries(1, 4))
	exported := laketest.Read(t, st, manifest.DataName)
	mustSplit(t, st, usualRule())
	laketest.Delete(t, st, manifest.DataName)
	_, err := split.Restore(t.Context(), st, name, split.Options{NewNames: true})
	must(t, err)
	laketest.Write(t, st, manifest.DataName, exported)
	wantProblems(t, verify(t, st), audit.WrongManifest)
	_, err = split.Restore(t.Context(), st, name, split.Options{})
	must(t, err)
	wantProblems(t, verify(t, st))
}
