package keyindex

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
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

// Whatever a catalog says, and whether or not its checksum agrees, the index loads and
// can be searched. Saving it leaves a sound index, which finds the file that was added.
func FuzzCatalog(f *testing.F) {
	f.Add([]byte(`{"key_columns":["id"],"layouts":[[]],"companies":[[1,2]],"parts":[{"name":"a.keys","files":[{"id":"old","layout":0,"slot":0}]}]}`), true)
	f.Add([]byte(`{"key_columns":["id"],"parts":[{"table":"TEFLSQ==","files":[{"id":"old","layout":-1}]}]}`), true)
	f.Add([]byte(`{"format":3,"catalog":null}`), false)
	f.Add(soundCatalog(f), true)
	f.Fuzz(func(t *testing.T, data []byte, withChecksum bool) {
		if withChecksum {
			data = fmt.Appendf(nil, `{"format":%d,"checksum":%q,"catalog":%s}`, catalogFormat, checksum(data), data)
		}
		st := laketest.NewMemory(laketest.Renaming)
		_, err := lake.WriteFile(t.Context(), st, lake.Target{Name: "index/" + catalogName}, data)
		must(t, err)
		space := spill.NewSpace(1 << 20)
		defer space.Close()
		load := func() *Index {
			x, err := Load(t.Context(), st, "index", []string{"id"}, []string{"old", "new"}, space)
			must(t, err)
			return x
		}

		const hash = 7
		x := load()
		if _, err := holders(t, x, hash); errors.Is(err, ErrDamaged) {
			x.Clear()
		} else {
			must(t, err)
		}
		x.Forget("new")
		must(t, x.AddKeys([]spill.Item[Slot]{{Hash: hash, Value: x.Add(File{ID: "new", Rows: 1})}}))
		must(t, x.Save(t.Context(), st))
		found := false
		must(t, load().Holders(t.Context(), []uint64{hash}, func(_ uint64, id string) { found = found || id == "new" }))
		if !found {
			t.Error("the saved index lacks the file that was added")
		}
	})
}

// soundCatalog returns the body of a catalog that holds a small part.
func soundCatalog(f *testing.F) []byte {
	space := spill.NewSpace(1 << 20)
	defer space.Close()
	keys := spill.NewSorter[Slot](space)
	var table bytes.Buffer
	if err := errors.Join(keys.Add([]spill.Item[Slot]{{Hash: 3}}), partKind().write(f.Context(), &table, space, keys)); err != nil {
		f.Fatal(err)
	}
	return fmt.Appendf(nil, `{"key_columns":["id"],"layouts":[[]],"parts":[{"table":%q,"files":[{"id":"old","rows":1,"entries":1}]}]}`,
		base64.StdEncoding.EncodeToString(table.Bytes()))
}
