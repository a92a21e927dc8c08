package entity

// DistinctSetting is the key under which the state keeps [Snapshot.DistinctCompanies].
const DistinctSetting = "distinct_companies"

// A CompanyPair holds two values of $Company, the lower first.
type CompanyPair [2]string

// PairOf returns the same pair for either order of the names.
func PairOf(a, b string) CompanyPair { return CompanyPair{min(a, b), max(a, b)} }

// DistinctCompanies returns the pairs that have rows with one systemId and timestamp, as after a
// rename, and that the user has called two companies.
func (s *Snapshot) DistinctCompanies() ([]CompanyPair, error) {
	return Setting[[]CompanyPair](s, DistinctSetting)
}
