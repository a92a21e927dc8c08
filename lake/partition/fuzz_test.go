package partition_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/lakearchive/lakearchive/lake/partition"
)

// Folder names are unescaped as net/url does it, and any fields come back from their folders.
func FuzzFolders(f *testing.F) {
	for _, folders := range []string{"year=2023/month=04", "a=Z%C3%BCrich + b/k=" + partition.NullValue, "a=5%", "a=%2", "a%3D=b=c", "a=x=" + partition.NullValue} {
		f.Add(folders)
	}
	f.Fuzz(func(t *testing.T, folders string) {
		path, err := partition.Parse(folders)
		if err != nil || folders == "" {
			return
		}
		fields := path.Fields()
		for i, folder := range strings.Split(folders, "/") {
			_, escaped, _ := strings.Cut(folder, "=")
			if want, err := url.PathUnescape(escaped); err == nil && escaped != partition.NullValue && fields[i].Value != want {
				t.Fatalf("%q has the value %q, want %q", folder, fields[i].Value, want)
			}
		}
		if path.HasNull() != slices.ContainsFunc(fields, func(f partition.Field) bool { return f.Null }) {
			t.Fatalf("%q has a null: %t, but its fields are %+v", folders, path.HasNull(), fields)
		}
		if slices.ContainsFunc(fields, func(f partition.Field) bool { return f.Value == partition.NullValue }) {
			return // no writer can spell that text
		}
		if again, err := partition.Parse(string(partition.Of(fields...))); err != nil || !slices.Equal(again.Fields(), fields) {
			t.Fatalf("%+v came back as %+v, %v", fields, again.Fields(), err)
		}
	})
}
