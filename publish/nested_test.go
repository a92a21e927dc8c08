package publish_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/lakearchive/lakearchive/audit"
	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/table"
	"github.com/lakearchive/lakearchive/publish"
)

func TestVerifyNamesAWayOnWhenANestedFileCannotBePublished(t *testing.T) {
	type event struct {
		At   time.Time `parquet:"at,timestamp(nanosecond)"`
		Tags []string  `parquet:"tags,list"`
	}
	var data bytes.Buffer
	if err := parquet.Write(&data, []event{{time.Unix(1, 1), []string{"a"}}}); err != nil {
		t.Fatal(err)
	}
	st := laketest.NewMemory(laketest.Renaming)
	var plain bytes.Buffer
	must(t, parquet.Write(&plain, []struct{ ID int64 }{{1}}))
	laketest.Write(t, st, "data/events/plain.parquet", plain.Bytes())
	// turn switches publishing on or off, and returns what verify then finds.
	turn := func(on bool, want error) []audit.Problem {
		plan, err := publish.NewPlan(t.Context(), st, "events", publish.Options{Options: entity.Options{Table: entity.TableOptions{Publish: &on}}})
		if err == nil {
			_, err = plan.Apply(t.Context(), st)
		}
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		v, err := audit.Verify(t.Context(), st, "events", audit.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return v.Problems
	}
	turn(true, nil)
	laketest.Write(t, st, "data/events/a.parquet", data.Bytes())
	if problems := turn(true, table.ErrStopped); len(problems) != 1 || !strings.Contains(problems[0].Remedy, "publish --off") {
		t.Errorf("got the problems %+v", problems)
	}
	if problems := turn(false, nil); len(problems) > 0 {
		t.Errorf("got the problems %+v", problems)
	}
}
