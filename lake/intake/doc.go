// Package intake judges the files that a dataset's producer has written since
// the last run, so that none of them stores a row a second time, or brings back
// one that was destroyed.
//
// A producer replaces a file by writing it again, or a partition by emptying its
// folder first. Once a run has moved or renamed the stored files, it can do neither,
// and what it writes looks like new rows. A register remembers the names of the files
// that were taken in, and rows are compared whole. No key is guessed.
//
//   - A file that only repeats the earlier one of its name is deleted. Files under new
//     names that only repeat their whole partition are set aside in removed/.
//     If only a part of a partition comes again, the user is asked as below.
//   - A new version of a file that is still whole and live takes its place, and
//     the earlier version is set aside.
//   - Any other file that has a known name, or repeats stored rows, stops the run
//     until the user says what it means.
//   - The rest is added if the producer can still see its partition's stored files,
//     or if its rows are later than theirs. Otherwise only the user knows whether the
//     producer adds or replaces, and is asked. The answer [Add] is remembered, and
//     from then on a file under a new name is added or stops the run.
//
// Whatever the answer, erased.go stops a file with a row that equals an erased one,
// destroyed.go one that may hold expired rows or new versions of erased ones,
// putback.go one that no producer has written, and lookalikes.go one whose partition
// may be another in a new spelling.
//
// Once the user has said that it is, spelling.go has such a file judged and stored as one of
// the stored partition. Its producer could not touch the files there, so the run does what
// it would have done: a name meets its namesake, and under [ReplaceLive] the live files go.
//
// [NewPlan] only reads. [Plan.Stage] adds to the caller's commit.
package intake
