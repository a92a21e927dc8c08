// Package consolidate merges an entity's deltas into its data, and brings back
// rows that a run set aside.
//
// [NewPlan] lists the entity and its deltas, and says whether there is anything
// to do. [Plan.Apply] then takes these steps, which mergeDeltas holds in order.
// Except in a first load, the first five only read the lake.
//
//  1. Parse the deltas into scratch Parquet files, in order of export. Only a
//     small record of each row, its version, is sorted by key. Rows that look sent
//     again get a digest, and are parsed a second time only if they prove new.
//  2. In a rebuild, decide which companies are replaced, and mark their rows.
//  3. Ask the key index which files may hold those keys, and read the stored
//     versions and the tombstones.
//  4. Pick the winner of each key, which gives every row an action.
//  5. Spare stored rows that were sent again unchanged, and fetch the values of
//     columns that a winner's delta lacks.
//  6. Stage the files that change, the rows that are set aside and the new
//     tombstones. A first load stages its files already in step 1.
//  7. Commit through [entity.Update], which also deletes the settled deltas.
//
// A new delete window is committed first and by itself, so that it holds even if
// the merge then fails.
//
// # Invariants
//
//   - A stored row is dropped only for a version of the same whole key, read
//     from the file itself. The index merely says where to look.
//   - A row that is deleted, and the old version of an archived row, go to
//     removed/ in the commit that takes them out.
//   - Rows, tombstones and the record of the deltas change in one commit, and a
//     delta is deleted only by a commit that includes or follows its rows.
//   - Where the export does not say whether a new row stands for an old or a
//     destroyed one, the run stops and asks a [Question].
//   - A rename that the deltas prove is refused or followed before any question about
//     lookalikes is asked, since the answer to that would let it pass.
//   - Applying a delta twice, or deltas in any order, gives the same rows.
package consolidate
