package manifest_test

import (
	"maps"
	"testing"

	"github.com/lakearchive/lakearchive/manifest"
)

func TestPresentNames(t *testing.T) {
	d := &manifest.Definition{Attributes: []manifest.Attribute{{Name: "New-17"}, {Name: "$Company"}}}
	for label, c := range map[string]struct {
		files [][]string
		want  map[string]string
	}{
		"two captions":          {[][]string{{"Old-17", "Other-1"}, {"New-17"}}, map[string]string{"Old-17": "New-17"}},
		"two earlier ones":      {[][]string{{"Old-17"}, {"Older-17"}}, map[string]string{"Old-17": "New-17", "Older-17": "New-17"}},
		"only the earlier one":  {[][]string{{"Old-17"}, {"Old-17"}}, nil},
		"both in one file":      {[][]string{{"Old-17"}, {"Old-17", "New-17"}}, nil},
		"not in the definition": {[][]string{{"week-1"}, {"month-1"}}, nil},
	} {
		if got := d.PresentNames(c.files); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", label, got, c.want)
		}
	}
}
