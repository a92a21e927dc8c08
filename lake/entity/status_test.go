package entity_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/internal/calendar"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/manifest"
)

func statusOf(t *testing.T, st lake.Reader) entity.Status {
	t.Helper()
	catalog, err := entity.ReadCatalog(t.Context(), st)
	must(t, err)
	status, err := catalog.Status(t.Context(), st, name)
	must(t, err)
	return status
}

func TestStatusFollowsTheEntity(t *testing.T) {
	st := flatLake(t)
	for i, file := range []string{"b.csv", "a.CSV", "notes.txt"} {
		st.Now = func() time.Time { return time.Unix(int64(i), 0) }
		laketest.Write(t, st, layout.Deltas()+"/"+file, []byte("rows"))
	}
	s := statusOf(t, st)
	if s.Split || s.Live.Rows != 7 || s.Live.Files != 3 || !s.SynapseListed || s.Location != manifest.Flat ||
		s.Deltas != (entity.Waiting{Files: 2, Bytes: 8, Oldest: time.Unix(0, 0), Newest: time.Unix(1, 0)}) {
		t.Errorf("flat: %+v", s)
	}

	_ = dieAt(t, st, sortRows, laketest.OpDelete, "")
	if s = statusOf(t, st); s.Unfinished == "" || s.Locked || s.Live.Rows != 3 || s.Archive.Rows != 4 {
		t.Errorf("with every row stored twice: %+v", s)
	}

	mustUpdate(t, st, func(ctx context.Context, _ lake.Store, r *entity.Run) error {
		if s := statusOf(t, st); !s.Locked || s.Holder.Run != r.ID {
			t.Errorf("locked: %+v", s)
		}
		_, err := update(ctx, st, idle)
		if wantError(t, err, "test on "); !errors.Is(err, lake.ErrLocked) {
			t.Errorf("a second run got %v", err)
		}
		return nil
	})
	s = statusOf(t, st)
	if s.Unfinished != "" || s.SynapseListed || s.Location != manifest.Live || !s.Rule.Equal(&byYear) || len(s.Problems) > 0 ||
		s.Archive.Dates != (calendar.Range{Known: true, First: "2021-06-01", Last: "2024-06-01"}) ||
		s.Live.Dates != (calendar.Range{Known: true, First: "2025-06-01", Last: "2027-06-01"}) {
		t.Errorf("split: %+v", s)
	}

	laketest.Delete(t, st, s.Snapshot.On(entity.Archive)[0].Name)
	laketest.Write(t, st, layout.Folder(entity.Live)+"/cut.parquet", []byte("PAR1"))
	if s = statusOf(t, st); len(s.Problems) != 2 || s.Live.Rows != 3 {
		t.Errorf("damaged: %+v", s)
	}
}

func TestCatalogFindsAndResolvesEntities(t *testing.T) {
	st := flatLake(t)
	for _, file := range []string{"data/Folder-1/a.parquet", "deltas/Item-27/a.csv", "deltas/Item-5027/a.csv", "data/.git/x", "_lakearchive/schedule.json"} {
		laketest.Write(t, st, file, nil)
	}
	definition := laketest.Read(t, st, manifest.DefinitionName(name))
	laketest.Write(t, st, manifest.DefinitionName("Folder-1"), bytes.Replace(definition, []byte(`"displayName":"`), []byte(`"displayName":"Map `), 1))
	d, err := entity.ReadDefinition(t.Context(), st, "Folder-1")
	must(t, err)

	catalog, err := entity.ReadCatalog(t.Context(), st)
	must(t, err)
	if !slices.Equal(catalog.Names, []string{name, "Folder-1", "Item-27", "Item-5027"}) || !slices.Equal(catalog.WithDeltas, catalog.Names[2:]) {
		t.Fatalf("found %+v", catalog)
	}
	for typed, want := range map[string]string{"entry": name, "ITEM-27": "Item-27", d.DisplayName: "Folder-1"} {
		if got, err := catalog.Resolve(t.Context(), st, typed); got != want {
			t.Errorf("%q is %q (%v), want %q", typed, got, err, want)
		}
	}
	for typed, want := range map[string]string{"item": "Item-27, Item-5027", "Entri": "did you mean " + name, "../x": "unknown"} {
		_, err := catalog.Resolve(t.Context(), st, typed)
		wantInvalid(t, err, want)
	}
}

// The lock is looked at just before the run takes it, and the state just after.
func TestStatusDoesNotTakeARunThatHasJustBegunForADeadOne(t *testing.T) {
	st := splitLake(t)
	catalog, err := entity.ReadCatalog(t.Context(), st)
	must(t, err)
	mustUpdate(t, st, func(ctx context.Context, _ lake.Store, _ *entity.Run) error {
		status, err := catalog.Status(ctx, &lateLock{Reader: st}, name)
		if status.Failing || !status.Locked {
			t.Errorf("the status is %+v", status)
		}
		return err
	})
}

// lateLock misses the lock the first time that it is asked.
type lateLock struct {
	lake.Reader
	asked atomic.Bool
}

func (l *lateLock) Locked(ctx context.Context, name string) (bool, error) {
	if !l.asked.Swap(true) {
		return false, nil
	}
	return l.Reader.Locked(ctx, name)
}
