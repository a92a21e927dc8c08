// Package offload keeps the rows of a database table as an entity of the lake.
// It sends no SQL. Rows come and go as lines in the text format of PostgreSQL's
// COPY, which every engine exports and loads, and package warehouse decides
// which rows those are.
//
// # Transfers
//
// A database and a lake cannot commit together, so rows change places in a
// transfer, during which they are in both. The entity notes the files that take
// part, and numbers their rows from 0. Each transaction that then deletes rows
// from the table, or inserts them, stores their numbers in the database as an
// [Outcome]. [Entity.Settle] ends the transfer from those outcomes alone.
//
//	offload  spool the rows | lake: commit with the note | read back, find repeated keys | database: delete | lake: settle
//	restore  lake: commit the note | database: insert | lake: settle
//
// # Invariants
//
//   - While the note stands, no other command writes to the entity, so the
//     numbers of the rows hold.
//   - Settle takes a row out of the lake only if the table still has it, has it
//     again, or the application has changed or deleted it there, or if an equal
//     row with the same key stays in the lake.
//   - A value is stored in a type only if that gives it back as it came. All
//     files of an entity have the same columns and types.
package offload
