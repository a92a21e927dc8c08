package intake

import (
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
		if got := len(groupsOf(files, func(entity.File) bool { return true })); got != want {
			t.Errorf("%q are %d partitions, want %d", pair, got, want)
		}
	}
}
