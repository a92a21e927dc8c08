package entity_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

const fuzzedEntity = "E"

// stateBody is a state up to its checksum, with a pending commit.
const stateBody = `{"format":2,"commit":3,"epoch":4,"rule":{"date_column":"d","before":"2025-01-01","where":["Open = false"]},` +
	`"publish":{"name":"E","on":true},"account":{"before":{"live":1,"archive":0},"in":{"inserted":{"live":1}},"after":{"live":2,"archive":0}},` +
	`"attempts":[{"run":"20260101T000000-000004-abcd"}],"pending":{"run":"20260101T000000-000004-abcd","split":true,` +
	`"publish":[{"from":{"name":"data/E/split/_a.staged"},"to":"data/E/data/a.parquet"}],"delete":[{"name":"data/E/b.parquet"}]},` +
	`"files":[{"name":"data/E/data/a.parquet","size":9,"rows":2}]`

func withChecksum(body string) []byte {
	return fmt.Appendf(nil, `%s,"checksum":"%s"}`, body, entity.HashOf([]byte(body)))
}

// Whatever a state says, even with a right checksum, its commit stays inside the entity.
func FuzzState(f *testing.F) {
	f.Add(stateBody)
	f.Add(strings.Replace(stateBody, `"format":2`, `"format":1`, 1))
	f.Add(strings.Replace(stateBody, `data/E/b`, `data/E/../F/b`, 1))
	f.Add(strings.ReplaceAll(strings.Replace(stateBody, `"epoch":4`, `"path":"raw/e"`, 1), "data/E", "raw/e"))
	f.Fuzz(func(t *testing.T, body string) {
		st, l := laketest.NewMemory(laketest.Renaming), entity.LayoutOf(fuzzedEntity)
		laketest.Write(t, st, l.State(), withChecksum(body))
		s, err := entity.Load(t.Context(), st, fuzzedEntity)
		if err != nil || s.State.Pending == nil {
			return
		}
		var names []string
		for _, transfer := range slices.Concat(s.State.Pending.Publish, s.State.Pending.Move) {
			names = append(names, transfer.From.Name, transfer.To)
		}
		for _, file := range slices.Concat(s.State.Pending.Delete, s.State.Pending.Deltas) {
			names = append(names, file.Name)
		}
		for _, name := range names {
			isInside := func(folder string) bool { return strings.HasPrefix(name, folder+"/") }
			if !fs.ValidPath(name) || !slices.ContainsFunc([]string{s.Layout.Root(), l.Home(), l.Deltas()}, isInside) {
				t.Fatalf("the commit would touch %q", name)
			}
		}
	})
}

// overwritten returns data with patch written over it at some place, and then perhaps cut short.
func overwritten(data []byte, at, keep uint16, patch []byte) []byte {
	data = bytes.Clone(data)
	copy(data[int(at)%len(data):], patch)
	return data[:min(int(keep), len(data))]
}

// Any damage to one of the state and its copy leaves the entity as it was, or stops it.
func FuzzStateAndItsCopy(f *testing.F) {
	for _, inCopy := range []bool{false, true} {
		f.Add(inCopy, uint16(21), uint16(9999), []byte("9"))
		f.Add(inCopy, uint16(10), uint16(9999), []byte("1"))
		f.Add(inCopy, uint16(0), uint16(300), []byte{})
	}
	f.Fuzz(func(t *testing.T, inCopy bool, at, keep uint16, patch []byte) {
		st, l, sound := laketest.NewMemory(laketest.Renaming), entity.LayoutOf(fuzzedEntity), withChecksum(stateBody)
		load := func() (string, error) {
			s, err := entity.Load(t.Context(), st, fuzzedEntity)
			if err != nil {
				return "", err
			}
			return fmt.Sprint(s.State.Commit, s.State.Rule, s.State.Account, s.State.Files, s.State.Unproven), nil
		}
		laketest.Write(t, st, l.State(), sound)
		laketest.Write(t, st, l.StateCopy(), sound)
		want, err := load()
		if err != nil {
			t.Fatal(err)
		}
		name := l.State()
		if inCopy {
			name = l.StateCopy()
		}
		laketest.Write(t, st, name, overwritten(sound, at, keep, patch))
		got, err := load()
		if err != nil && strings.Contains(err.Error(), "upgrade lakearchive") {
			return // a higher format number is taken at its word
		}
		if got != want || err != nil {
			t.Fatalf("got %s, %v\nwant %s", got, err, want)
		}
	})
}

// A roll-up of history gives each run that its lines name, or is reported as damaged.
func FuzzHistory(f *testing.F) {
	f.Add(`{"run":"20260101T000000-000001-abcd","command":"split","status":"done","start":"2026-01-01T00:00:00Z","commit":1}` + "\n" +
		`{"run":"20260102T000000-000002-abcd","status":"failed","counts":{"a":1},"account":{"in":{"moved":{"live":1}}}}` + "\n")
	f.Fuzz(func(t *testing.T, lines string) {
		st := laketest.NewMemory(laketest.Renaming)
		laketest.Write(t, st, entity.LayoutOf(fuzzedEntity).History()+"/until-20260102T000000-000002-abcd.jsonl", []byte(lines))
		records, err := entity.History(t.Context(), st, fuzzedEntity, 0)
		if errors.Is(err, entity.ErrDamaged) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(strings.TrimSpace(strings.TrimPrefix(lines, "\ufeff"))) {
			var want struct{ Run string }
			if err := json.Unmarshal([]byte(line), &want); err != nil {
				t.Fatalf("accepted the line %q: %v", line, err)
			}
			if !slices.ContainsFunc(records, func(r entity.Record) bool { return r.Run == want.Run }) {
				t.Fatalf("the run %q is missing from %+v", want.Run, records)
			}
		}
	})
}

// No path, typed or found in paths.json, leads out of the lake or into its own folders.
func FuzzPaths(f *testing.F) {
	for _, typed := range []string{"raw/erp/sales", `.\raw\a\`, "../x", "Tables/x", "C:/x", "a/year=1", "./ a /"} {
		f.Add(typed, `{"sales":"raw/erp/sales","b":"data/x/y"}`)
	}
	f.Fuzz(func(t *testing.T, typed, document string) {
		isSafe := func(folder string) bool {
			first, _, _ := strings.Cut(strings.ToLower(folder), "/")
			return fs.ValidPath(folder) && !slices.Contains([]string{".", "_lakearchive", "deltas", "tables"}, first) && !strings.Contains(folder, `\`)
		}
		if folder, err := entity.CleanPath(typed); err == nil {
			// The state keeps the path as JSON, and counts as damaged unless that is clean.
			var stored string
			data, _ := json.Marshal(folder) // text always encodes
			_ = json.Unmarshal(data, &stored)
			if again, err := entity.CleanPath(stored); !isSafe(folder) || again != folder {
				t.Fatalf("%q gives %q, and then %q, %v", typed, folder, again, err)
			}
		} else if !errors.Is(err, lake.ErrInvalid) {
			t.Fatal(err)
		}
		st := laketest.NewMemory(laketest.Renaming)
		laketest.Write(t, st, "_lakearchive/paths.json", []byte(document))
		catalog, err := entity.ReadCatalog(t.Context(), st)
		if err != nil {
			return
		}
		for _, name := range catalog.Names {
			if l := catalog.Layout(name); !isSafe(l.Root()) || !fs.ValidPath(l.Home()) {
				t.Fatalf("%q lies in %q", name, l.Root())
			}
		}
	})
}
