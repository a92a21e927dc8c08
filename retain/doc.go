// Package retain ends the life of rows, and finds them until then. [Find] only
// reads. [Expire] and [Erase] destroy rows, and [Upkeep] prunes and rolls up
// removed/. Nothing else in the lake destroys a row.
//
// # Order of writes
//
// Each of the three is one commit through [entity.Update]. For Expire and Erase:
//
//  1. Finish an earlier commit, if one is pending.
//  2. Without the lock, find the rows. Refuse bad input, and rows that a merge or a repair still needs.
//  3. Under the lock, stage each data file that holds some of them anew.
//  4. Do the same for the files of removed/, with the older versions of those rows.
//  5. Stage the rows' keys and aliases, so that no export brings them back.
//  6. Take quoted values out of the errors in history.
//  7. Commit, with the entry in the account. The commit deletes the old files, and
//     the Delta table's older versions.
//  8. After an erasure in a dataset, delete its producer's summaries and checksums
//     of files that are gone.
//
// # Invariants
//
//   - Before the commit point no row is destroyed. After it, any run finishes the job.
//   - Nothing that a run stores, its errors included, holds a value that was erased, but for
//     the guards of a split's rule, which the result names.
//   - An entity on hold loses no row.
package retain
