// Package intake judges the files that a dataset's producer has written since
// the last run, so that none of them stores a row a second time.
//
// A producer replaces a file by writing it again. Once a split has moved the first
// version away, the second no longer replaces anything, and looks like new rows.
// Two things give it away: its name, which a register of the files that were taken
// in remembers, and its rows, which are compared with those of its partition.
//
//   - A file that only repeats what was taken in leaves again. It is deleted if it
//     has the earlier name, and otherwise set aside in removed/.
//   - A new version of a file that is still whole and live takes its place, and
//     the earlier version is set aside.
//   - Any other file that has a known name, or repeats stored rows or their
//     likely keys, stops the run until the user says what it means. So does one
//     that has no likely key to show that its rows are new.
//
// [NewPlan] only reads. [Plan.Stage] adds to the caller's commit.
package intake
