package retain_test

import (
	"errors"
	"testing"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/consolidate"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// loseArchive deletes the archived files and accepts that. It returns a function that puts them back.
func loseArchive(t *testing.T, st lake.Store) (putBack func()) {
	t.Helper()
	archive, lost := entity.LayoutOf(name).Folder(entity.Archive)+"/", map[string][]byte{}
	for _, e := range laketest.List(t, st, archive) {
		lost[e.Name] = laketest.Read(t, st, e.Name)
	}
	laketest.Delete(t, st, archive)
	acceptLoss(t, st)
	return func() {
		for file, data := range lost {
			laketest.Write(t, st, file, data)
		}
	}
}

func TestAFileThatWasLostDuringADestructionIsNotTakenInUnasked(t *testing.T) {
	for label, d := range everyDestruction(t) {
		t.Run(label, func(t *testing.T) {
			rows := entries(1, 8)
			st := exported(t, rows)
			putBack := loseArchive(t, st)
			_, err := d.do(t.Context(), st)
			must(t, err)
			putBack()

			if _, err := consolidate.Run(t.Context(), st, name, consolidate.Options{}); !errors.Is(err, entity.ErrUnsearched) {
				t.Fatalf("the run ended with %v", err)
			}
			v, err := audit.Verify(t.Context(), st, name, audit.Options{})
			must(t, err)
			if len(v.Problems) == 0 || v.Problems[0].Kind != audit.DestroyedRows {
				t.Errorf("verify found %+v", v.Problems)
			}

			_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{AllowDestroyed: true})
			must(t, err)
			_, err = d.do(t.Context(), st)
			must(t, err)
			wantStored(t, st, d.leaves(rows))
			wantNowhere(t, st, secret)
		})
	}
}

func TestAFileThatWasLostAfterADestructionIsTakenIn(t *testing.T) {
	rows := entries(1, 8)
	st := exported(t, rows)
	_, err := eraseCustomer(t.Context(), st)
	must(t, err)
	loseArchive(t, st)()
	_, err = consolidate.Run(t.Context(), st, name, consolidate.Options{})
	must(t, err)
	wantStored(t, st, where(rows, isOthers))
}
