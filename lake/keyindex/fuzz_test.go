package keyindex

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/spill"
)

// The index, the tombstones and the destroyed keys share one form of table. A table
// gives back what was written, and with any damage it gives the same or an error.
func FuzzTables(f *testing.F) {
	f.Add(uint16(0), uint32(0), []byte{})
	f.Add(uint16(3), uint32(9), []byte{1})
	f.Add(uint16(2100), uint32(42_100), []byte("LAKT"))
	f.Fuzz(func(t *testing.T, entries uint16, at uint32, patch []byte) {
		checkTable(t, destroyedKind(), int(entries%2500), at, patch)
		checkTable(t, tombstoneKind(), int(entries%2500), at, patch)
		checkTable(t, partKind(), int(entries%2500), at, patch)
	})
}

func checkTable[T comparable](t *testing.T, k kind[T], entries int, at uint32, patch []byte) {
	t.Helper()
	space := spill.NewSpace(1 << 20)
	defer space.Close()
	want, items := map[uint64]T{}, spill.NewSorter[T](space)
	for i := range entries {
		value := bytes.Repeat([]byte{byte(i), byte(i >> 8), byte(at)}, k.valueBytes)
		item := spill.Item[T]{Hash: xxh3.Hash(value), Value: k.decode(value)}
		want[item.Hash] = item.Value
		must(t, items.Add([]spill.Item[T]{item}))
	}
	var sound bytes.Buffer
	must(t, k.write(t.Context(), &sound, space, items))
	damaged := bytes.Clone(sound.Bytes())
	copy(damaged[int(at)%len(damaged):], patch)
	place := int(at) % len(damaged)

	for _, data := range [][]byte{sound.Bytes(), damaged, slices.Concat(sound.Bytes()[:place], patch, sound.Bytes()[place:]), damaged[:place]} {
		st := laketest.NewMemory(laketest.Renaming)
		file, err := lake.WriteFile(t.Context(), st, lake.Target{Name: "table"}, data)
		must(t, err)
		got := map[uint64]T{}
		table, err := k.open(t.Context(), st, file)
		if err == nil {
			err = table.find(t.Context(), slices.Sorted(maps.Keys(want)), func(item spill.Item[T]) error {
				got[item.Hash] = item.Value
				return nil
			})
		}
		if errors.Is(err, ErrDamaged) && !bytes.Equal(data, sound.Bytes()) {
			continue
		}
		if err != nil || !maps.Equal(got, want) {
			t.Fatalf("%s: found %d entries of %d, or other values: %v", k.magic, len(got), len(want), err)
		}
	}
}
