package intake

import (
	"maps"
	"slices"
	"testing"

	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
)

func TestSpellingsAreOnePartitionOnlyIfTheTableReadsOneValue(t *testing.T) {
	for pair, want := range map[[2]partition.Path]int{
		{"month=04", "month=4"}: 1, {"city=a%20b", "city=a b"}: 1,
		{"acct=01", "acct=1"}: 2, {"acct=001", "acct=01"}: 2, {"month=004", "month=4"}: 2, {"phone=+49", "phone=49"}: 2,
	} {
		files := []entity.File{{Partition: pair[0]}, {Partition: pair[1]}}
		s := newSpellings(files, nil)
		if got := len(slices.Compact([]partition.Path{s.meant(pair[0]), s.meant(pair[1])})); got != want {
			t.Errorf("%q are %d partitions, want %d", pair, got, want)
		}
	}
}

func TestAnswersAboutLookalikesAreReadAsTyped(t *testing.T) {
	answers, err := ParseLookalikes([]string{"year=Same", "different"})
	if want := (Lookalikes{"": Different, "year": Same}); err != nil || !maps.Equal(answers, want) {
		t.Errorf("got %v, %v", answers, err)
	}
	for _, values := range [][]string{{"yes"}, {"=same"}, {"k=same", "k=different"}} {
		if _, err := ParseLookalikes(values); err == nil {
			t.Errorf("%q passes", values)
		}
	}
}
