package deltalog_test

import (
	"reflect"
	"testing"

	"github.com/lakearchive/lakearchive/manifest/deltalog"
)

// The pointer to a checkpoint, the names in the log and the table's schema read back as they were written.
func FuzzPointerNamesAndSchema(f *testing.F) {
	f.Add(`{"version":10,"size":4,"parts":2}`)
	f.Add(deltalog.CheckpointName(10))
	f.Add("region=Zürich + a%2Fb/part 1.parquet")
	f.Add(`{"type":"struct","fields":[{"name":"a","type":{"type":"map","keyType":"string","valueType":{"type":"array","elementType":"long"}}}]}`)
	f.Add(`{"type":"struct","fields":[{"name":"a","type":"array"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if pointer, err := deltalog.ParseLastCheckpoint([]byte(text)); err == nil {
			data, err := pointer.Encode()
			must(t, err)
			if again, err := deltalog.ParseLastCheckpoint(data); err != nil || again != pointer {
				t.Fatalf("%+v became %+v, %v", pointer, again, err)
			}
		}
		if version, ok := deltalog.VersionOf(text); ok {
			if stem := deltalog.CommitName(version); version < 0 || text[:len(stem)-len(".json")]+".json" != stem {
				t.Fatalf("%q is of version %d", text, version)
			}
		}
		if name, err := deltalog.DecodePath(deltalog.EncodePath(text)); err != nil || name != text {
			t.Fatalf("%q became %q, %v", text, name, err)
		}
		if columns, err := deltalog.ParseSchema(text); err == nil {
			schema, err := deltalog.EncodeSchema(columns)
			must(t, err)
			if again, err := deltalog.ParseSchema(schema); err != nil || !reflect.DeepEqual(again, columns) {
				t.Fatalf("%+v became %+v, %v", columns, again, err)
			}
		}
	})
}
