package rule

import (
	"testing"

	"github.com/lakearchive/lakearchive/lake/partition"
)

// Lakes store hashes of these forms. With other ones, erased rows would no longer be recognised.
func TestTheCanonicalSpellingOfAPartition(t *testing.T) {
	for want, spellings := range map[partition.Path][]partition.Path{
		"2023":                     {"2023.0", "02023", "+2023", "2.023E3", "2.023e%2B03"},
		"0.00001":                  {"1e-05", "0.000010"},
		"0e1":                      nil,
		"NA":                       nil,
		"true":                     {"True", "TRUE"},
		"a%20b":                    {"a b", "a b "},
		partition.NullValue:        {"", "NULL", "None", "nan", "NaT", "%3CNA%3E"},
		"2023-04-05":               {"20230405", "20230405.0", "2023-4-5", "2023-04-05 00%3A00%3A00.000000000", "2023-04-05T02:00:00+02:00"},
		"2023-04-05T10%3A30%3A00Z": {"2023-04-05 10:30:00.000", "2023-04-05 10:30:00+00", "2023-04-05 12:30:00.000000+0200"},
		"2023-04-01..2023-04-30":   {"2023-04", "202304", "2023-4"},
		"2023-04-01..2023-06-30":   {"2023-Q2", "2023q2"},
	} {
		for _, spelling := range append(spellings, want) {
			if got := Canonical("k=" + spelling); got != "k="+want {
				t.Errorf("%s became %s, want %s", spelling, got, want)
			}
		}
	}
}
