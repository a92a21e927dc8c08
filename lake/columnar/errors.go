package columnar

import (
	"errors"
	"fmt"
)

var (
	// ErrCorrupt matches errors about a file that is damaged, truncated, past
	// a limit, or not Parquet.
	ErrCorrupt = errors.New("not a readable Parquet file")
	// ErrEncrypted matches errors about a file with Parquet's own encryption.
	ErrEncrypted = errors.New("encrypted Parquet files are not supported")
	// ErrVerification matches errors about output that differs from its source.
	ErrVerification = errors.New("the rows written differ from the rows read")
)

// corrupt marks cause as a fault in the file, as opposed to one in the store.
func corrupt(cause error) error {
	return fmt.Errorf("%w: %w; restore it from a backup or export the table again", ErrCorrupt, cause)
}

// unfinished is [corrupt] for a file without a footer, which a writer adds last.
func unfinished(cause error) error {
	return fmt.Errorf("%w: %w; if a job is still writing it, run again when that has finished; "+
		"otherwise have it written again, or put back a good copy", ErrCorrupt, cause)
}
