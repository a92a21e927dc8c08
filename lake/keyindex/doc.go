// Package keyindex says which data files may hold a key, and which keys were
// deleted.
//
// The index is a cache, and only ever a hint: it stores 64 bits of each key, and
// whoever follows a hint reads the file's own key columns. A false hint costs a
// read, so a file that merely lost rows inherits the entries of its source.
//
// Invariants:
//
//   - Every key of a file that the catalog lists is in the part that lists the
//     file, under the file's slot.
//   - The listed files share no key, and none holds a key twice.
//   - Parts are immutable. Save writes parts, then the catalog, then deletes
//     the parts that it no longer names. A crash leaves files unlisted, and they
//     are indexed again.
//   - The newest part is stored inside the catalog while it is small.
//
// Tombstones are not a cache. They hold whole keys, and change only in a commit.
//
// Parts and tombstones are tables, stored format version 1, all little-endian:
//
//	entries   hash u64, value; in ascending order of hash
//	pages     first entry u64, entries u32, XXH3 of those entries u64,
//	          192 Bloom filter words u64, XXH3 of the page seeded with its number u64
//	trailer   magic [4]byte, version u32, entries u64, pages u64, unused i64, XXH3 u64
//
// A hash belongs to page floor(hash * pages / 2^64). A look-up reads the pages
// of its hashes, and then the entries of the few pages whose filter matches.
package keyindex
