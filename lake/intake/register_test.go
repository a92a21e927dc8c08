package intake

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
)

// A register knows the last line of each partition and name, or is reported as damaged.
func FuzzRegister(f *testing.F) {
	f.Add(`{"partition":"a1","name":"ff","fingerprint":"x","rows":3}` + "\n" + `{"partition":"a1","name":"ff","fingerprint":"y","rows":4}` + "\r\n" +
		`{"partition":"2","name":"0","fingerprint":"z","rows":0}`)
	f.Fuzz(func(t *testing.T, lines string) {
		st, l := laketest.NewMemory(laketest.Renaming), entity.LayoutOf("E")
		laketest.Write(t, st, l.Home()+"/taken/20260101T000000-000001-abcd.jsonl", []byte(lines))
		reg, err := readRegister(t.Context(), st, l)
		if errors.Is(err, lake.ErrDamaged) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		want := map[[2]hash]takenFile{}
		for line := range strings.Lines(lines) {
			var file takenFile
			if err := json.Unmarshal([]byte(line), &file); err != nil {
				t.Fatalf("accepted the line %q: %v", line, err)
			}
			want[[2]hash{file.Partition, file.Name}] = file
		}
		for i, file := range reg.taken {
			if file != want[[2]hash{file.Partition, file.Name}] || i > 0 && byPlace(reg.taken[i-1], file) >= 0 {
				t.Fatalf("%+v is not the last of its name, or is out of order", file)
			}
		}
		if len(reg.taken) != len(want) {
			t.Fatalf("it knows %d files of %d", len(reg.taken), len(want))
		}
	})
}
