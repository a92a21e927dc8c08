package table

import (
	"bytes"
	"runtime/metrics"
	"testing"

	"github.com/lakearchive/lakearchive/fixtures/laketest"
	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

func soundCheckpoint(t testing.TB) []byte {
	t.Helper()
	var file bytes.Buffer
	s := deltalog.Snapshot{
		Metadata: deltalog.Metadata{ID: "id", Format: deltalog.Parquet(), Schema: "{}", PartitionColumns: []string{"region"}},
		Files:    []deltalog.Add{{Path: "a.parquet", PartitionValues: map[string]*string{"region": new("EU")}, Size: 7}, {Path: "b.parquet"}},
	}
	if err := s.WriteCheckpoint(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// checkDamagedCheckpoint demands that a checkpoint with patch written over it takes
// little memory, and that it names the same files if it is accepted.
func checkDamagedCheckpoint(t *testing.T, sound []byte, at int, patch []byte) {
	t.Helper()
	data, st := bytes.Clone(sound), laketest.NewMemory(laketest.Renaming)
	copy(data[at:], patch)
	r := reader{st: st, folder: "tables/E", entity: "E"}
	laketest.Write(t, st, r.path(deltalog.CheckpointName(10)), data)
	before := allocatedBytes()
	s, err := r.readCheckpoint(t.Context(), 10)
	if taken := allocatedBytes() - before; taken > 64<<20 {
		t.Fatalf("with %x at %d of %d bytes, it took %d MiB (%v)", patch, at, len(data), taken>>20, err)
	}
	if err != nil && !bytes.Equal(data, sound) {
		return
	}
	if err != nil || len(s.Files) != 2 || s.Files[0].Path != "a.parquet" || s.Files[1].Path != "b.parquet" {
		t.Fatalf("with %x at %d of %d bytes, it holds %+v, %v", patch, at, len(data), s.Files, err)
	}
}

func TestNoSizeInACheckpointIsTakenOnTrust(t *testing.T) {
	sound := soundCheckpoint(t)
	for at := 0; at < len(sound); at++ {
		// In Thrift, this is a huge number, or the head of a huge list.
		checkDamagedCheckpoint(t, sound, at, []byte{0xfc, 0xff, 0xff, 0xff, 0x01})
	}
}

func FuzzCheckpoint(f *testing.F) {
	sound := soundCheckpoint(f)
	f.Add(uint16(0), []byte{})
	f.Add(uint16(len(sound)-8), []byte{0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		checkDamagedCheckpoint(t, sound, int(at)%len(sound), patch)
	})
}
