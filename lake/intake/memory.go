package intake

import (
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// memorySetting is the key of a memory in the entity's state.
const memorySetting = "intake"

// memory is what a dataset remembers for judging new files, besides its register.
type memory struct {
	// Adds says that the user has chosen Add, and neither Replace nor ReplaceLive since. Those are not
	// remembered: after a single correction, they would make every later addition displace its partition.
	Adds bool `json:"adds,omitempty"`
	// LiveOnly says that the user's last choice was ReplaceLive. It refuses guards and the return
	// of archived rows, and decides nothing about new files.
	LiveOnly bool `json:"live_only,omitempty"`
	// Lookalikes holds the last answer about each partition key that has had one.
	Lookalikes Lookalikes `json:"lookalikes,omitempty"`
	// Expired holds rules that accept the rows which expiries have destroyed.
	Expired []rule.Rule `json:"expired,omitempty"`
	// ErasedColumns holds each list of columns by which erased rows were hashed.
	ErasedColumns [][]string `json:"erased_columns,omitempty"`
	// ErasedCodes holds each list of partition keys that held codes when such rows were hashed.
	ErasedCodes [][]string `json:"erased_codes,omitempty"`
	// ErasedEnumValues holds hashes of the values that erasures have taken out of the types of enums.
	ErasedEnumValues []hash `json:"erased_enum_values,omitempty"`
	// AllowedEnumValues holds those of them that the user has allowed back since. They stop no run,
	// because each later file of the job lists them too.
	AllowedEnumValues []hash `json:"allowed_enum_values,omitempty"`
}

func recall(s *entity.Snapshot) (memory, error) { return entity.Setting[memory](s, memorySetting) }

// OnlyAdds reports whether the user has said that a dataset's files hold rows of their own, even equal ones.
func OnlyAdds(s *entity.Snapshot) (bool, error) {
	m, err := recall(s)
	return m.Adds, err
}

// adds reports whether the producer is known only to add files, given this run's choice.
func (m memory) adds(choice Choice) bool { return choice == Add || !choice.EmptiesFolders() && m.Adds }

// liveOnly reports whether the producer is known to write only live rows, given this run's choice.
func (m memory) liveOnly(choice Choice) bool {
	return choice == ReplaceLive || choice == "" && m.LiveOnly
}

// hasErasures reports whether files from outside must be searched for what was erased.
func (m memory) hasErasures() bool { return len(m.ErasedColumns)+len(m.ErasedEnumValues) > 0 }
