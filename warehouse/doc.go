// Package warehouse retires old rows of SQL tables. The rules stand here once;
// postgres and sqlserver supply the SQL of each engine, internal/conn talks to a
// database, and internal/books keeps our own tables in it.
//
// An archive, in this package, is any table that holds retired rows: an archive
// table of mode archive, or a period table of mode move. A copy is a row of an
// archive table, and is sealed once its row has been purged from the source.
//
// # Where to start
//
// Warehouse.Run makes a job, which plans and then calls the function of its mode:
// job.archive, job.move, job.offload, job.mark or job.delete. Each lists its writes in order.
// A walk cuts a table into stretches, and a worker deals with one stretch in one
// batch. batch.retire takes rows to a destination, and batch.commit is the
// only place where a batch commits.
//
// # Invariants
//
//  1. A row leaves the source only while it is locked, and only after its
//     destination has taken and verified it. Only mode delete keeps no copy.
//  2. No row leaves unseen. Rows that a cascade would reach are locked and
//     removed by us first. Tables with delete triggers or hidden rows are refused.
//  3. A batch that removes rows reads the catalogue again before it commits, and
//     rolls back if a column, key, reference or trigger has changed.
//  4. The source's account says what each archive must hold. A batch adds its
//     entries and its counts in the transaction that takes or returns its rows.
//  5. A write to another database commits before the source does, together with
//     a pending note. The account then says whether it stands or is undone.
//  6. A sealed copy may be the only one, and is never replaced. A copy that is
//     not sealed stands for no row of its own, and is never restored. Accepting
//     a source from a backup unseals the copies that equal its live rows.
//  7. Marks are all that we write to live rows, and they change nothing else.
//  8. Rows that are joined by shared children form a group, which leaves, is marked,
//     un-marked or restored whole in one transaction, and has one period in the lake.
//
// # Order of writes in one batch
//
//	move     source: lock, insert into the period tables, delete, account, commit
//	mark     source: lock | target: insert, read back | source: mark | target: commit | source: commit
//	purge    source: lock | target: insert sealed, read back | source: delete, account | target: commit | source: commit
//	delete   source: lock, delete, commit; there is no copy, so the history has the count and the account nothing
//	restore  target: lock | source: insert, read back, account | target: tag, commit | source: commit | target: delete
//
// Mode offload copies before it locks, so its rows go in rounds; package offload has their order of writes.
//
// Within one database each is one transaction. Running a rule again is the
// recovery from any failure.
package warehouse
