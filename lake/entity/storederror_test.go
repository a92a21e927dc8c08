package entity

import (
	"errors"
	"testing"
)

func TestStoredErrorsNameNoPartitionValueOrFileOfAJob(t *testing.T) {
	s := &Snapshot{
		Layout:  Layout{name: "s", root: "s"},
		Files:   []File{{Name: "s/who=Berg, Anna/for Anna (1).parquet", Partition: "who=Berg, Anna"}},
		refused: []string{"s/Anna Berg/to Anna.csv"},
	}
	const own = "_lakearchive/s/state.json, deltas/s/1.csv and s/archive/part-20250101T000000-000001-00ab-00001.parquet; see sums/x?a=b"
	for text, want := range map[string]string{
		"s/email=anna.berg/anna.parquet was written again; all rows of s/data/email=anna.berg, run split": "s/email=…/… was written again; all rows of s/data/email=…, run split",
		"open /lake/s/who=Berg, Anna/for Anna (1).parquet: denied":                                        "open /lake/s/who=…/…: denied",
		"GET https://host/lake/s/who%3DAnna%20Berg/anna.parquet failed":                                   "GET https://host/lake/s/who%3D…/… failed",
		"s/Anna Berg holds data (to Anna.csv) but is not a partition folder":                              "s/… holds data but is not a partition folder",
		`the partition "who=Anna Berg" gives no date`:                                                     `the partition "who=…" gives no date`,
		"read _lakearchive/s/removed/1/who=anna/x":                                                        "read _lakearchive/s/removed/1/who=…/x",
		"who=47.0 may be who=Berg, Anna (who=7 beside who=07); give --lookalikes who=same":                "who=… may be who=… (who=… beside who=…); give --lookalikes who=same",
		`give --backdated "North=summaries" for "who=Anna"`:                                               `give --backdated "North=summaries" for "who=…"`,
		own: own,
	} {
		if got := s.storedText(errors.New(text)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
