// Package entity keeps one entity of a lake: its layout, rule, state,
// account and history, and the one commit through which every command changes its files.
//
// Read with [Load]. Change with [Update].
//
// # Order of writes
//
// The method write in update.go takes these steps.
//
//  1. Take the lock. Raise the epoch in state.json by a conditional write.
//  2. Finish a pending commit, record the attempts that died, and discard what
//     they staged.
//  3. Take the entity out of the deltas manifest, then stage files in split/.
//  4. Check that the account adds up, and that the data files are as they were
//     listed. Delete each _metadata above a file that comes or goes. Write the
//     marker in data/, if asked. Write the new state with its pending commit,
//     conditionally. This is the commit point. Write the state's copy.
//  5. Publish the staged files, then move the files that change folder.
//  6. Edit the manifests.
//  7. Delete staging and sources. Hand the entity back to Synapse, if asked.
//  8. Bring the Delta table level, if there is one; see package table.
//  9. Record the run in history, and clear the pending commit. Now and then,
//     roll history up.
//
// # Invariants
//
//   - Before the commit point no data file changes. After it, every step can be
//     repeated, by anyone, from state.json or its copy alone.
//   - The rows of the state's files equal the closing rows of its account. A file
//     leaves the state only with a booking.
//   - Nothing is deleted until every file of the commit is published at its
//     recorded size.
//   - A name is never used twice, and every move and delete names a version.
//     So a stalled holder that wakes up can only repeat a step that its
//     successor has already taken, and finds the source gone. The one
//     exception is [Run.KeepName], which overwrites only the version that was read.
//   - A holder acts on something that it has read only after confirming, later
//     than that read, that state.json is still at its own version. The write is
//     then conditional on what was read.
//   - Versions are a shortcut, not an identity. Where one differs, as in a lake
//     that was copied, size and footer fingerprint decide.
package entity
